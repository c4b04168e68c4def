//! The errors in a CPU expression, and the message that underlines the wrong part.

use std::fmt;
use std::ops::Range;

use eaves_result::IdSet;
use unicode_width::UnicodeWidthStr;

use crate::domain::Domain;

/// The most CPUs that one expression selects. Repeats would otherwise let a short expression select
/// without bound.
pub const MAX_SELECTED_CPUS: usize = 1 << 18;

/// The number of characters of the expression that are shown on each side of the error.
const CONTEXT: usize = 40;
/// If a kind has more domains than this, only the first and the last are shown.
const DOMAINS_SHOWN: usize = 4;

/// An error with the byte range of the expression that caused it.
#[derive(Debug)]
pub struct LocatedError {
    pub span: Range<usize>,
    pub kind: ErrorKind,
}

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("expected nothing more here; @ joins expressions")]
    TrailingInput,
    #[error("it selects more than {MAX_SELECTED_CPUS} CPUs")]
    TooLong,
    #[error("there is no CPU {cpu}; choose from {allowed}")]
    NoSuchCpu { cpu: u32, allowed: IdSet },
    #[error("CPU {cpu} is offline; choose from {allowed}")]
    Offline { cpu: u32, allowed: IdSet },
    #[error(
        "CPU {cpu} is outside this job's cpuset; choose from {allowed}, or count within them, as in N:0"
    )]
    OutsideCpuset { cpu: u32, allowed: IdSet },
    #[error(
        "CPU {cpu} is outside this process's affinity mask; choose from {allowed}, or count within them, as in N:0"
    )]
    OutsideMask { cpu: u32, allowed: IdSet },
    #[error("CPU {0} is isolated; ask for such CPUs by name, as in isolated or isolated:0")]
    Isolated(u32),
    #[error("there is no such domain{}", nearest.map(|word| format!("; did you mean {word}?")).unwrap_or_default())]
    NoSuchDomain { nearest: Option<&'static str> },
    #[error("{0} needs a number, as in {0}0, or write {0}:scatter")]
    Unnumbered(String),
    #[error("there is no such GPU or network card; this machine has {}", if .0.is_empty() { "none".into() } else { .0.join(", ") })]
    NoSuchDevice(Vec<String>),
    #[error("this machine has no {0}")]
    NotOnThisMachine(&'static str),
    #[error("this process may use none of the CPUs of {0}")]
    EmptyDomain(String),
    #[error("the allowed CPUs of {name} count from 0 to {}", size - 1)]
    IndexOutOfRange { name: String, size: usize },
    #[error("{name} has only {size} allowed CPU{}", if *size == 1 { "" } else { "s" })]
    TooFew { name: String, size: usize },
    #[error("the {what} of CPU {cpu} is unknown (eaves topo says why); list the CPUs by number")]
    UnknownTopology { what: &'static str, cpu: u32 },
}

/// An invalid CPU expression. Its message underlines the wrong part and lists the domains.
#[derive(Debug)]
pub struct ExprError {
    expression: String,
    error: LocatedError,
    domains: Vec<Domain>,
}

impl ExprError {
    pub(super) fn new(expression: &str, error: LocatedError, domains: &[Domain]) -> Self {
        Self { expression: expression.to_owned(), error, domains: domains.to_vec() }
    }

    fn wrong_part(&self) -> &str {
        &self.expression[self.error.span.clone()]
    }
}

impl std::error::Error for ExprError {}

impl fmt::Display for ExprError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.error.span;
        let before: String = shown(self.expression[..start].chars().rev()).chars().rev().collect();
        let (wrong, after) =
            (shown(self.wrong_part().chars()), shown(self.expression[end..].chars()));
        writeln!(f, "bad CPU expression: {}", self.error.kind)?;
        writeln!(f, "    {before}{wrong}{after}")?;
        writeln!(f, "    {}{}", " ".repeat(before.width()), "^".repeat(wrong.width().max(1)))?;
        write!(f, "  domains, with their allowed CPUs:")?;
        for kind in self.domains.chunk_by(|a, b| a.kind == b.kind) {
            let describe = |domain: &Domain| match domain.cpus.to_string() {
                cpus if cpus.is_empty() => format!("{} none", domain.name),
                cpus => format!("{} {}", domain.name, shown(cpus.chars())),
            };
            let listed: Vec<String> = match kind {
                [first, .., last] if kind.len() > DOMAINS_SHOWN => {
                    vec![describe(first), "...".into(), describe(last)]
                }
                _ => kind.iter().map(describe).collect(),
            };
            write!(f, "\n    {}", listed.join("   "))?;
        }
        Ok(())
    }
}

/// Truncates the text, and blanks out characters that would move the cursor.
fn shown(mut text: impl Iterator<Item = char>) -> String {
    let visible = |c: char| if eaves_text::is_unprintable(c) { ' ' } else { c };
    let mut shown: String = text.by_ref().take(CONTEXT).map(visible).collect();
    if text.next().is_some() {
        shown += "...";
    }
    shown
}
