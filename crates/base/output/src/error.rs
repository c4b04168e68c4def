//! A failed write, with the name of its destination.

use std::io;
use std::path::{Path, PathBuf};

use crate::rescue::announce;
use crate::stream::Stream;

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

    /// The file name on which the name of a rescued copy is based.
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
    /// Whether the error has already been printed, together with where the result is.
    pub fn is_told(&self) -> bool {
        self.is_told
    }

    /// Whether the reader closed the pipe, as `| head` does. That is not a failure.
    pub(crate) fn is_reader_gone(&self) -> bool {
        self.cause.kind() == io::ErrorKind::BrokenPipe && matches!(self.name, Name::Stream(_))
    }

    /// Prints the error at once, because a blocked signal may end eaves before the caller can.
    pub(crate) fn reported(self, location: &str) -> Self {
        announce(&format!("{self}\n  {location}"), !self.name.is_stderr());
        Self { is_told: true, ..self }
    }
}
