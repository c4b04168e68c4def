//! A result that is written piece by piece, so that it can be read while it grows.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::destination::Sink;
use crate::error::Name;
use crate::rescue::{announce, spare_directories, spare_file};
use crate::stream::OpenStream;
use crate::{Destination, Error, Stream, draft, hold_signals};

/// A destination to which pieces are appended. If a write fails, the rest goes to a temporary file,
/// and as a last resort to standard error.
pub struct Growing {
    name: Name,
    target: Target,
    spare_directories: std::array::IntoIter<PathBuf, 2>,
    failure: Option<Error>,
    is_reader_gone: bool,
}

enum Target {
    /// An existing file stays untouched until the first piece is written.
    Pending(PathBuf),
    File(PartialFile),
    Open(OpenStream),
    Nowhere,
}

/// A file that is still growing. Dropping it keeps the complete pieces, and restores the old file.
struct PartialFile {
    file: File,
    path: PathBuf,
    complete_bytes: u64,
    /// The backup of the file that had this name, kept until the new one is complete.
    old: Option<PathBuf>,
}

impl Destination {
    pub fn growing(self) -> Growing {
        let target = match self.sink {
            Sink::Open(open) => Target::Open(open),
            Sink::Replace(target) => Target::Pending(target),
        };
        let spare_directories = spare_directories().into_iter();
        Growing { name: self.name, target, spare_directories, failure: None, is_reader_gone: false }
    }
}

impl Growing {
    /// Returns false if no more pieces can be written, as after `| head`.
    pub fn append(&mut self, piece: &[u8]) -> bool {
        let _held = hold_signals();
        let mut moved = None;
        while let Err(cause) = self.target.append(piece) {
            let error = self.name.failed(cause);
            if error.is_reader_gone() {
                (self.target, self.is_reader_gone) = (Target::Nowhere, true);
                return false;
            }
            let start = std::mem::replace(&mut self.target, Target::Nowhere);
            let is_last = self.failure.is_some() && matches!(start, Target::Open(_));
            let start = start.give_up();
            self.target = if is_last { Target::Nowhere } else { self.next_target() };
            moved.get_or_insert(start);
            self.failure.get_or_insert(error);
        }
        if let Some(start) = moved {
            self.report_location(start);
        }
        !matches!(self.target, Target::Nowhere)
    }

    /// Adds the last piece. It is a measurement, so it is rescued if the reader has closed the pipe.
    pub fn finish(mut self, piece: &[u8]) -> Result<(), Error> {
        let _held = hold_signals();
        self.append(piece);
        if let (true, false, Name::Stream(stream)) =
            (self.is_reader_gone, piece.is_empty(), &self.name)
        {
            Destination::stream(*stream)?.write(piece)?;
        }
        if let Target::File(partial) = &mut self.target
            && let Err(cause) = partial.complete()
        {
            return Err(self.name.failed(cause));
        }
        self.failure.map_or(Ok(()), Err)
    }

    fn next_target(&mut self) -> Target {
        let spare =
            |directory: PathBuf| spare_file(&directory, self.name.pattern()).ok()?.keep().ok();
        match self.spare_directories.find_map(spare) {
            Some((file, path)) => {
                Target::File(PartialFile { file, path, complete_bytes: 0, old: None })
            }
            None => Stream::Stderr.open().map_or(Target::Nowhere, Target::Open),
        }
    }

    fn report_location(&mut self, start: Option<PathBuf>) {
        let rest = match &self.target {
            Target::File(partial) => format!("is in {}", partial.path.display()),
            Target::Open(_) => "goes to standard error".into(),
            Target::Pending(_) | Target::Nowhere => "could not be saved anywhere else".into(),
        };
        let words = match start {
            Some(start) => {
                format!("{} has the start of the result; the rest {rest}", start.display())
            }
            None => format!("the result from here on {rest}"),
        };
        self.failure = self.failure.take().map(|failure| failure.reported(&words));
    }
}

impl Target {
    fn append(&mut self, piece: &[u8]) -> io::Result<()> {
        match self {
            Self::Pending(target) => {
                *self = Self::File(PartialFile::in_place_of(target)?);
                self.append(piece)
            }
            Self::File(partial) => {
                partial.file.write_all(piece)?;
                partial.complete_bytes += piece.len() as u64;
                Ok(())
            }
            Self::Open(open) => open.write_all(piece),
            Self::Nowhere => Ok(()),
        }
    }

    /// Stops writing here, and returns the file that holds the pieces so far.
    fn give_up(self) -> Option<PathBuf> {
        let Self::File(mut partial) = self else { return None };
        partial.restore_old();
        (partial.complete_bytes > 0).then(|| partial.path.clone())
    }
}

impl PartialFile {
    fn in_place_of(target: &Path) -> io::Result<Self> {
        let draft = draft::like(target)?;
        let old = target.exists().then(|| move_aside(target, "old")).transpose()?;
        let persisted = draft.persist(target).inspect_err(|_| {
            let _ = old.as_ref().map(|old| std::fs::rename(old, target));
        });
        Ok(Self { file: persisted?, path: target.to_owned(), complete_bytes: 0, old })
    }

    fn complete(&mut self) -> io::Result<()> {
        draft::close(self.file.try_clone()?)?;
        self.old.take().map_or(Ok(()), std::fs::remove_file)
    }

    fn restore_old(&mut self) {
        let _ = self.file.set_len(self.complete_bytes);
        if self.complete_bytes == 0 {
            let _ = std::fs::remove_file(&self.path);
        }
        let Some(old) = self.old.take() else { return };
        let target = self.path.clone();
        let cleared = match self.complete_bytes {
            0 => Ok(()),
            _ => move_aside(&target, "partial").map(|aside| self.path = aside),
        };
        if cleared.and_then(|()| std::fs::rename(&old, &target)).is_err() {
            announce(&format!("what {} held is in {}", target.display(), old.display()), true);
        }
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        if self.old.is_some() {
            self.restore_old();
            announce(&format!("the result so far is in {}", self.path.display()), true);
        }
    }
}

/// Renames a file to a name like `FILE.old-a1B2c3`, which needs no room on the disk.
fn move_aside(path: &Path, tag: &str) -> io::Result<PathBuf> {
    let name: String =
        path.file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
    let rename = |aside: &Path| match aside.symlink_metadata() {
        Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Err(_) => std::fs::rename(path, aside),
    };
    let mut names = tempfile::Builder::new();
    let moved =
        names.prefix(&format!("{name}.{tag}-")).make_in(path.parent().unwrap_or(path), rename)?;
    Ok(moved.into_temp_path().keep()?)
}
