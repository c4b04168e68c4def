//! The stream or file that a result is written to.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Name};
use crate::rescue::rescue;
use crate::stream::OpenStream;
use crate::{Fill, Stream, draft, hold_signals};

/// A stream, or a file that has been checked and is replaced only by a complete new one.
pub struct Destination {
    pub(crate) name: Name,
    pub(crate) sink: Sink,
}

pub(crate) enum Sink {
    Open(OpenStream),
    Replace(PathBuf),
}

/// Whether a result would take the place of a file. Devices, pipes and the aliases of open
/// descriptors are written in place.
pub fn is_replaced(path: &Path) -> bool {
    let aliases = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    !aliases.iter().any(|alias| path.starts_with(alias))
        && path.metadata().ok().is_none_or(|found| found.is_file())
}

/// Writes text that is not a measurement to standard output. No copy is kept if that fails.
pub fn print(text: &str) -> Result<(), Error> {
    Destination::stream(Stream::Stdout)?.write_or_drop(text.as_bytes())
}

impl Destination {
    pub fn stream(stream: Stream) -> Result<Self, Error> {
        let name = Name::Stream(stream);
        Ok(Self { sink: Sink::Open(stream.open().map_err(|cause| name.failed(cause))?), name })
    }

    /// Fails now if the file could not be written later.
    pub fn file(path: &Path) -> Result<Self, Error> {
        let name = Name::File(path.to_owned());
        Ok(Self { sink: Sink::for_file(path).map_err(|cause| name.failed(cause))?, name })
    }

    /// The path as the user gave it, or `None` if the destination is written in place.
    pub fn replaced_file(&self) -> Option<&Path> {
        matches!(self.sink, Sink::Replace(_)).then(|| self.name.pattern())
    }

    /// The open stream or device, or `None` for a file that will be replaced.
    pub fn open_file(&self) -> Option<&File> {
        match &self.sink {
            Sink::Open(open) => Some(&open.file),
            Sink::Replace(_) => None,
        }
    }

    /// Writes a measurement. If that fails, it is saved to a temporary file or shown instead.
    pub fn write(self, bytes: &[u8]) -> Result<(), Error> {
        self.write_with(&|file| file.write_all(bytes))
    }

    /// The same as [`Self::write`], for a result that is too large to be held in memory.
    pub fn write_with(mut self, fill: Fill) -> Result<(), Error> {
        let _held = hold_signals();
        let Err(error) = self.attempt(fill) else { return Ok(()) };
        let (is_gone, has_stderr) = (error.is_reader_gone(), !self.name.is_stderr());
        let error = error.reported(&rescue(self.name.pattern(), fill, !is_gone, has_stderr));
        if is_gone { Ok(()) } else { Err(error) }
    }

    /// Writes output that is cheap to produce again, or that a later result will replace. No copy is
    /// kept if that fails.
    pub fn write_or_drop(mut self, bytes: &[u8]) -> Result<(), Error> {
        // A signal cannot leave a stream half replaced, so it need not be blocked.
        let _held = self.open_file().is_none().then(hold_signals);
        match self.attempt(&|file| file.write_all(bytes)) {
            Err(error) if error.is_reader_gone() => Ok(()),
            written => written,
        }
    }

    fn attempt(&mut self, fill: Fill) -> Result<(), Error> {
        let written = match &mut self.sink {
            Sink::Open(open) => fill(open),
            Sink::Replace(target) => draft::replace(target, fill),
        };
        written.map_err(|cause| self.name.failed(cause))
    }
}

impl Sink {
    fn for_file(path: &Path) -> io::Result<Self> {
        let target = match File::options().append(true).open(path) {
            Ok(file) if !is_replaced(path) => return Ok(Self::Open(OpenStream::new(file))),
            Ok(_) => path.canonicalize()?,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(error) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => return Err(error),
            // A link to a file that is not there yet stays a link.
            Err(_) => std::path::absolute(match path.read_link() {
                Ok(link) => path.with_file_name("").join(link),
                Err(_) => path.to_owned(),
            })?,
        };
        let _held = hold_signals();
        draft::beside(&target, draft::USUAL_MODE)?;
        Ok(Self::Replace(target))
    }
}
