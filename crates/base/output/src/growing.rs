//! A result that is written piece by piece, so that it can be read while it grows.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::destination::{Name, Sink};
use crate::rescue::{spare_directories, spare_file, tell};
use crate::stream::Open;
use crate::{Destination, Error, Stream, draft, hold_signals};

/// When a place takes no more, the rest goes to a temporary file, and in the end to standard error.
pub struct Growing {
    name: Name,
    place: Place,
    spare_directories: std::array::IntoIter<PathBuf, 2>,
    failure: Option<Error>,
    is_reader_gone: bool,
}

enum Place {
    /// A file that is there stays until the first piece comes.
    NotBegun(PathBuf),
    File(Begun),
    Open(Open),
    Nowhere,
}

/// Dropping it leaves the whole pieces, and puts the old file back.
struct Begun {
    file: File,
    path: PathBuf,
    whole_bytes: u64,
    /// Where the file that had the name waits for the new one to be complete.
    old: Option<PathBuf>,
}

impl Destination {
    pub fn growing(self) -> Growing {
        let place = match self.sink {
            Sink::Open(open) => Place::Open(open),
            Sink::Replace(target) => Place::NotBegun(target),
        };
        let spare_directories = spare_directories().into_iter();
        Growing { name: self.name, place, spare_directories, failure: None, is_reader_gone: false }
    }
}

impl Growing {
    /// False if nobody takes pieces any more, as after `| head`.
    pub fn append(&mut self, piece: &[u8]) -> bool {
        let _held = hold_signals();
        let mut moved = None;
        while let Err(cause) = self.place.append(piece) {
            let error = self.name.failed(cause);
            if error.is_reader_gone() {
                (self.place, self.is_reader_gone) = (Place::Nowhere, true);
                return false;
            }
            let start = std::mem::replace(&mut self.place, Place::Nowhere);
            let is_last = self.failure.is_some() && matches!(start, Place::Open(_));
            let start = start.give_up();
            self.place = if is_last { Place::Nowhere } else { self.next_place() };
            moved.get_or_insert(start);
            self.failure.get_or_insert(error);
        }
        if let Some(start) = moved {
            self.say_where(start);
        }
        !matches!(self.place, Place::Nowhere)
    }

    /// Adds the last piece, which is a measurement even if the reader has left.
    pub fn finish(mut self, piece: &[u8]) -> Result<(), Error> {
        let _held = hold_signals();
        self.append(piece);
        if let (true, false, Name::Stream(stream)) =
            (self.is_reader_gone, piece.is_empty(), &self.name)
        {
            Destination::stream(*stream)?.write(piece)?;
        }
        if let Place::File(begun) = &mut self.place
            && let Err(cause) = begun.complete()
        {
            return Err(self.name.failed(cause));
        }
        self.failure.map_or(Ok(()), Err)
    }

    fn next_place(&mut self) -> Place {
        let spare =
            |directory: PathBuf| spare_file(&directory, self.name.pattern()).ok()?.keep().ok();
        match self.spare_directories.find_map(spare) {
            Some((file, path)) => Place::File(Begun { file, path, whole_bytes: 0, old: None }),
            None => Stream::Stderr.open().map_or(Place::Nowhere, Place::Open),
        }
    }

    fn say_where(&mut self, start: Option<PathBuf>) {
        let rest = match &self.place {
            Place::File(begun) => format!("is in {}", begun.path.display()),
            Place::Open(_) => "goes to standard error".into(),
            Place::NotBegun(_) | Place::Nowhere => "has no other place either".into(),
        };
        let words = match start {
            Some(start) => {
                format!("{} has the start of the result; the rest {rest}", start.display())
            }
            None => format!("the result from here on {rest}"),
        };
        self.failure = self.failure.take().map(|failure| failure.told(&words));
    }
}

impl Place {
    fn append(&mut self, piece: &[u8]) -> io::Result<()> {
        match self {
            Self::NotBegun(target) => {
                *self = Self::File(Begun::in_place_of(target)?);
                self.append(piece)
            }
            Self::File(begun) => {
                begun.file.write_all(piece)?;
                begun.whole_bytes += piece.len() as u64;
                Ok(())
            }
            Self::Open(open) => open.write_all(piece),
            Self::Nowhere => Ok(()),
        }
    }

    /// Gives the file that has the pieces so far.
    fn give_up(self) -> Option<PathBuf> {
        let Self::File(mut begun) = self else { return None };
        begun.put_old_back();
        (begun.whole_bytes > 0).then(|| begun.path.clone())
    }
}

impl Begun {
    fn in_place_of(target: &Path) -> io::Result<Self> {
        let draft = draft::like(target)?;
        let old = target.exists().then(|| move_aside(target, "old")).transpose()?;
        let persisted = draft.persist(target).inspect_err(|_| {
            let _ = old.as_ref().map(|old| std::fs::rename(old, target));
        });
        Ok(Self { file: persisted?, path: target.to_owned(), whole_bytes: 0, old })
    }

    fn complete(&mut self) -> io::Result<()> {
        draft::close(self.file.try_clone()?)?;
        self.old.take().map_or(Ok(()), std::fs::remove_file)
    }

    fn put_old_back(&mut self) {
        let _ = self.file.set_len(self.whole_bytes);
        if self.whole_bytes == 0 {
            let _ = std::fs::remove_file(&self.path);
        }
        let Some(old) = self.old.take() else { return };
        let target = self.path.clone();
        let cleared = match self.whole_bytes {
            0 => Ok(()),
            _ => move_aside(&target, "partial").map(|aside| self.path = aside),
        };
        if cleared.and_then(|()| std::fs::rename(&old, &target)).is_err() {
            tell(&format!("what {} held is in {}", target.display(), old.display()), true);
        }
    }
}

impl Drop for Begun {
    fn drop(&mut self) {
        if self.old.is_some() {
            self.put_old_back();
            tell(&format!("the result so far is in {}", self.path.display()), true);
        }
    }
}

/// To a name like `FILE.old-a1B2c3`. It needs no room on the disk.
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
