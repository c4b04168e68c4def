//! CPU expressions: from text such as `S0:0-3@S1:0-3` to an ordered list of CPUs.

mod error;
mod eval;
mod parse;

use crate::{Limits, Machine, NoCpus, Root};
use error::Mistake;

pub use error::ExprError;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// In order, with repeats, and never empty.
    pub cpus: Vec<u32>,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error(transparent)]
    Expression(#[from] ExprError),
    #[error(transparent)]
    NoCpus(#[from] NoCpus),
}

/// Reads no more of the machine than the expression needs: a plain list needs only the limits.
pub fn select(expression: &str, root: &Root) -> Result<Selection, SelectError> {
    if let Ok(terms) = parse::terms(expression)
        && let Some(cpus) = eval::plain(&terms, &Limits::read(root)?)
    {
        return Ok(Selection { cpus, warnings: Vec::new() });
    }
    Ok(Machine::read(root)?.select(expression)?)
}

impl Machine {
    pub fn select(&self, expression: &str) -> Result<Selection, ExprError> {
        let domains = self.domains();
        parse::terms(expression)
            .and_then(|terms| eval::evaluate(&terms, self, &domains))
            .map_err(|mistake: Mistake| ExprError::new(expression, mistake, &domains))
    }
}
