//! What could not be learnt about a machine, and why.

use std::fmt;

/// One kind of fact that is unknown, with the first file that is to blame.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Gap {
    pub what: &'static str,
    pub path: String,
    pub cause: String,
    /// How many CPUs, caches or nodes it concerns.
    pub count: usize,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.what, self.path, self.cause)?;
        match self.count {
            1 => Ok(()),
            count => write!(f, " (and {} more)", count - 1),
        }
    }
}

/// Why one file gave no value.
#[derive(Debug)]
pub(crate) struct Fault {
    pub path: String,
    pub cause: Cause,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Cause {
    Missing,
    Empty,
    Garbled,
    Zero,
    Contradictory,
    Unreadable(std::io::ErrorKind),
}

impl Fault {
    pub fn new(path: &str, cause: Cause) -> Self {
        Self { path: path.to_owned(), cause }
    }

    pub fn io(path: &str, error: &std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::NotFound => Self::new(path, Cause::Missing),
            kind => Self::new(path, Cause::Unreadable(kind)),
        }
    }
}

#[derive(Default)]
pub(crate) struct Gaps(pub Vec<Gap>);

impl Gaps {
    pub fn add(&mut self, what: &'static str, fault: Fault) {
        if let Some(gap) = self.0.iter_mut().find(|gap| gap.what == what) {
            gap.count += 1;
            return;
        }
        let cause = match fault.cause {
            Cause::Missing => "is missing".into(),
            Cause::Empty => "is empty".into(),
            Cause::Garbled => "is garbled".into(),
            Cause::Zero => "is 0".into(),
            Cause::Contradictory => "contradicts other files".into(),
            Cause::Unreadable(kind) => format!("cannot be read ({kind})"),
        };
        self.0.push(Gap { what, path: fault.path, cause, count: 1 });
    }

    /// For a fact that every kernel gives.
    pub fn required<T>(&mut self, what: &'static str, value: Result<T, Fault>) -> Option<T> {
        value.map_err(|fault| self.add(what, fault)).ok()
    }

    /// For a file that only some kernels or machines have.
    pub fn optional<T>(&mut self, what: &'static str, value: Result<T, Fault>) -> Option<T> {
        match value {
            Err(fault) if fault.cause == Cause::Missing => None,
            value => self.required(what, value),
        }
    }
}
