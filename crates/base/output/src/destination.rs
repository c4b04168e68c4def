//! Where a result goes.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::rescue::{rescue, tell};
use crate::stream::Open;
use crate::{Fill, Stream, draft, hold_signals};

#[derive(Debug, thiserror::Error)]
#[error("cannot write {name}: {cause}")]
pub struct Error {
    name: Name,
    cause: io::Error,
    is_told: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Name {
    Stream(Stream),
    File(PathBuf),
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stream(Stream::Stdout) => f.write_str("to standard output"),
            Self::Stream(Stream::Stderr) => f.write_str("to standard error"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

impl Name {
    pub fn failed(&self, cause: io::Error) -> Error {
        Error { name: self.clone(), cause, is_told: false }
    }

    /// What a copy is named after.
    pub fn pattern(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Stream(_) => Path::new("result"),
        }
    }

    pub fn is_stderr(&self) -> bool {
        *self == Self::Stream(Stream::Stderr)
    }
}

impl Error {
    /// Whether the user has heard of it, along with where the result is.
    pub fn is_told(&self) -> bool {
        self.is_told
    }

    /// As after `| head`, which is no failure.
    pub(crate) fn is_reader_gone(&self) -> bool {
        self.cause.kind() == io::ErrorKind::BrokenPipe && matches!(self.name, Name::Stream(_))
    }

    /// At once, since a signal that is held may end eaves before the caller can.
    pub(crate) fn told(self, whereabouts: &str) -> Self {
        tell(&format!("{self}\n  {whereabouts}"), !self.name.is_stderr());
        Self { is_told: true, ..self }
    }
}

/// A stream, or a file that has been checked and is replaced only by a complete new one.
pub struct Destination {
    pub(crate) name: Name,
    pub(crate) sink: Sink,
}

pub(crate) enum Sink {
    Open(Open),
    Replace(PathBuf),
}

/// Whether a result would take the place of a file. Devices, pipes and the aliases of open
/// descriptors are written in place.
pub fn is_replaced(path: &Path) -> bool {
    let aliases = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    !aliases.iter().any(|alias| path.starts_with(alias))
        && path.metadata().ok().is_none_or(|found| found.is_file())
}

/// Writes to standard output what is no measurement.
pub fn print(text: &str) -> Result<(), Error> {
    Destination::stream(Stream::Stdout)?.write_or_drop(text.as_bytes())
}

impl Destination {
    pub fn stream(stream: Stream) -> Result<Self, Error> {
        let name = Name::Stream(stream);
        Ok(Self { sink: Sink::Open(stream.open().map_err(|cause| name.failed(cause))?), name })
    }

    /// Fails now if it could not be written later.
    pub fn file(path: &Path) -> Result<Self, Error> {
        let name = Name::File(path.to_owned());
        Ok(Self { sink: Sink::for_file(path).map_err(|cause| name.failed(cause))?, name })
    }

    /// As the user named it. `None` for what is written in place.
    pub fn replaced_file(&self) -> Option<&Path> {
        matches!(self.sink, Sink::Replace(_)).then(|| self.name.pattern())
    }

    /// `None` for a file that will be replaced.
    pub fn open_file(&self) -> Option<&File> {
        match &self.sink {
            Sink::Open(open) => Some(&open.0),
            Sink::Replace(_) => None,
        }
    }

    /// For a measurement. If it cannot be written, it reaches the user in another way.
    pub fn write(self, bytes: &[u8]) -> Result<(), Error> {
        self.write_with(&|file| file.write_all(bytes))
    }

    /// As [`Self::write`], for a result that is too large to be held in memory.
    pub fn write_with(mut self, fill: Fill) -> Result<(), Error> {
        let _held = hold_signals();
        let Err(error) = self.attempt(fill) else { return Ok(()) };
        let (is_gone, has_stderr) = (error.is_reader_gone(), !self.name.is_stderr());
        let error = error.told(&rescue(self.name.pattern(), fill, !is_gone, has_stderr));
        if is_gone { Ok(()) } else { Err(error) }
    }

    /// For what can be had again at no cost, or will be followed by a later result.
    pub fn write_or_drop(mut self, bytes: &[u8]) -> Result<(), Error> {
        // A stream keeps nothing that a signal could spoil.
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
            Ok(file) if !is_replaced(path) => return Ok(Self::Open(Open::new(file))),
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
