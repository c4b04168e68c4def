//! Records which facts about a machine could not be read, and why.

use std::fmt;

/// One kind of fact that is unknown, with the first file that failed to give it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct UnknownFact {
    /// The fact, such as "the memory of a node".
    pub what: &'static str,
    /// The file, relative to the root.
    pub path: String,
    /// What is wrong with the file.
    pub cause: String,
    /// The number of CPUs, caches or nodes that are affected.
    pub count: usize,
}

impl fmt::Display for UnknownFact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.what, self.path, self.cause)?;
        match self.count {
            1 => Ok(()),
            count => write!(f, " (and {} more)", count - 1),
        }
    }
}

/// The reason why a file gave no value.
#[derive(Debug)]
pub(crate) struct FileError {
    pub path: String,
    pub cause: FileErrorKind,
}

#[derive(Debug, PartialEq)]
pub(crate) enum FileErrorKind {
    Missing,
    Empty,
    Garbled,
    Zero,
    Contradictory,
    Unreadable(std::io::ErrorKind),
}

impl FileError {
    pub fn new(path: &str, cause: FileErrorKind) -> Self {
        Self { path: path.to_owned(), cause }
    }

    pub fn io(path: &str, error: &std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::NotFound => Self::new(path, FileErrorKind::Missing),
            kind => Self::new(path, FileErrorKind::Unreadable(kind)),
        }
    }
}

/// Collects the unknown facts while a machine is read.
#[derive(Default)]
pub(crate) struct Unknowns {
    pub facts: Vec<UnknownFact>,
}

impl Unknowns {
    pub fn add(&mut self, what: &'static str, failure: FileError) {
        if let Some(fact) = self.facts.iter_mut().find(|fact| fact.what == what) {
            fact.count += 1;
            return;
        }
        let cause = match failure.cause {
            FileErrorKind::Missing => "is missing".into(),
            FileErrorKind::Empty => "is empty".into(),
            FileErrorKind::Garbled => "is garbled".into(),
            FileErrorKind::Zero => "is 0".into(),
            FileErrorKind::Contradictory => "contradicts other files".into(),
            FileErrorKind::Unreadable(kind) => format!("cannot be read ({kind})"),
        };
        self.facts.push(UnknownFact { what, path: failure.path, cause, count: 1 });
    }

    /// Records any failure. It is for facts that every kernel provides.
    pub fn required<T>(&mut self, what: &'static str, value: Result<T, FileError>) -> Option<T> {
        value.map_err(|failure| self.add(what, failure)).ok()
    }

    /// Records any failure but a missing file. It is for files that only some kernels or machines
    /// have.
    pub fn optional<T>(&mut self, what: &'static str, value: Result<T, FileError>) -> Option<T> {
        match value {
            Err(failure) if failure.cause == FileErrorKind::Missing => None,
            value => self.required(what, value),
        }
    }
}
