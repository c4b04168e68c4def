//! A setting: one way to start a program differently, without rebuilding it.

use std::str::FromStr;

use eaves_text::ValueError;

/// The families of settings, as `--try` names them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Variables,
    Ranks,
    Allocator,
    Threads,
    Placement,
    HugePages,
    Numa,
    Blas,
    Schedule,
    WaitPolicy,
}

impl Kind {
    /// If the budget is short, the first are tried first.
    pub const NAMES: [(Self, &str); 10] = [
        (Self::Variables, "variables"),
        (Self::Ranks, "ranks"),
        (Self::Allocator, "allocator"),
        (Self::Threads, "threads"),
        (Self::Placement, "placement"),
        (Self::HugePages, "huge-pages"),
        (Self::Numa, "numa"),
        (Self::Blas, "blas"),
        (Self::Schedule, "schedule"),
        (Self::WaitPolicy, "wait-policy"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

impl FromStr for Kind {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let found =
            Self::NAMES.into_iter().find(|(_, name)| text.trim().eq_ignore_ascii_case(name));
        let known = || Self::NAMES.map(|(_, name)| name).join(", ");
        found
            .map(|(kind, _)| kind)
            .ok_or_else(|| ValueError::new(format!("expected one of {}", known())))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    pub kind: Kind,
    /// A few words for a table.
    pub label: String,
    pub variables: Vec<(String, String)>,
    /// The threads of each process.
    pub threads: Option<usize>,
    /// The CPUs to pin the threads to, in order.
    pub cpus: Vec<u32>,
    pub interleaves: bool,
    pub ranks: Option<usize>,
}

impl Setting {
    pub fn new(kind: Kind, label: impl Into<String>) -> Self {
        let (variables, cpus) = Default::default();
        Self {
            kind,
            label: label.into(),
            variables,
            threads: None,
            cpus,
            interleaves: false,
            ranks: None,
        }
    }

    /// A setting that is only one variable, which is also its label.
    pub fn variable(kind: Kind, name: &str, value: &str) -> Self {
        Self::new(kind, format!("{name}={value}")).with(name, value)
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Whether the two are alternatives, of which only one can apply.
    pub fn excludes(&self, other: &Self) -> bool {
        let has_name =
            |(name, _): &(String, String)| other.variables.iter().any(|(it, _)| it == name);
        self.threads.is_some() && other.threads.is_some()
            || self.kind == other.kind && self.kind != Kind::Variables
            || self.variables.iter().any(has_name)
    }
}

/// A variable of the user's, with the values to try. It is written `NAME=A,B,C`, with `\,` for a comma.
#[derive(Debug, Clone, PartialEq)]
pub struct Variable {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for Variable {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let is_name = |name: &str| {
            name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let (name, list) =
            text.split_once('=').filter(|(name, _)| is_name(name)).ok_or_else(|| {
                ValueError::new(
                    "expected a variable's name and its values, such as BLOCK=32,64,128",
                )
            })?;
        let mut values: Vec<String> = Vec::new();
        for part in list.split(',') {
            match values.last_mut().filter(|it| it.ends_with('\\')) {
                Some(open) => *open = format!("{},{part}", &open[..open.len() - 1]),
                None => values.push(part.into()),
            }
        }
        Ok(Self { name: name.into(), values })
    }
}
