//! What can be wrong with an expression, and the message that points at it.

use std::fmt;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::eval::LENGTH_LIMIT;
use crate::{Domain, IdSet};

/// Characters of the expression that are shown on each side of the mistake.
const CONTEXT: usize = 40;
/// Of a kind with more domains than this, only the first and the last are shown.
const DOMAINS_SHOWN: usize = 4;

#[derive(Debug)]
pub struct Mistake {
    pub span: Range<usize>,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("expected nothing more here; @ joins expressions")]
    Surplus,
    #[error("it selects more than {LENGTH_LIMIT} CPUs")]
    TooLong,
    #[error("there is no CPU {0}; choose from {1}")]
    NoSuchCpu(u32, IdSet),
    #[error("CPU {0} is offline; choose from {1}")]
    Offline(u32, IdSet),
    #[error(
        "CPU {0} is outside this job's cpuset; choose from {1}, or count within them, as in N:0"
    )]
    OutsideCpuset(u32, IdSet),
    #[error(
        "CPU {0} is outside this process's affinity mask; choose from {1}, or count within them, as in N:0"
    )]
    OutsideMask(u32, IdSet),
    #[error("CPU {0} is isolated; ask for such CPUs by name, as in isolated or isolated:0")]
    Isolated(u32),
    #[error("there is no such domain{}", nearest.map(|word| format!("; did you mean {word}?")).unwrap_or_default())]
    NoSuchDomain { nearest: Option<&'static str> },
    #[error("{0} needs a number, as in {0}0, or write {0}:scatter")]
    Unnumbered(String),
    #[error("there is no such GPU or network card; this machine has {}", if .0.is_empty() { "none".into() } else { .0.join(", ") })]
    NoSuchDevice(Vec<String>),
    #[error("this machine has no {0}")]
    NoneHere(&'static str),
    #[error("this process may use none of the CPUs of {0}")]
    EmptyDomain(String),
    #[error("the allowed CPUs of {name} count from 0 to {}", size - 1)]
    BeyondDomain { name: String, size: usize },
    #[error("{name} has only {size} allowed CPU{}", if *size == 1 { "" } else { "s" })]
    TooFew { name: String, size: usize },
    #[error("the {what} of CPU {cpu} is unknown (eaves topo says why); list the CPUs by number")]
    UnknownPlace { what: &'static str, cpu: u32 },
}

#[derive(Debug)]
pub struct ExprError {
    expression: String,
    mistake: Mistake,
    domains: Vec<Domain>,
}

impl ExprError {
    pub(super) fn new(expression: &str, mistake: Mistake, domains: &[Domain]) -> Self {
        Self { expression: expression.to_owned(), mistake, domains: domains.to_vec() }
    }

    fn culprit(&self) -> &str {
        &self.expression[self.mistake.span.clone()]
    }
}

impl std::error::Error for ExprError {}

impl fmt::Display for ExprError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.mistake.span;
        let before: String = shown(self.expression[..start].chars().rev()).chars().rev().collect();
        let (wrong, after) = (shown(self.culprit().chars()), shown(self.expression[end..].chars()));
        writeln!(f, "bad CPU expression: {}", self.mistake.problem)?;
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

/// The first few characters, with none that would move the cursor.
fn shown(mut text: impl Iterator<Item = char>) -> String {
    let visible = |c: char| if eaves_text::is_unprintable(c) { ' ' } else { c };
    let mut shown: String = text.by_ref().take(CONTEXT).map(visible).collect();
    if text.next().is_some() {
        shown += "...";
    }
    shown
}
