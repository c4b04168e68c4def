//! The errors that concern a source file as a whole.

use crate::c::tokens::Token;

/// An error that stops a source file from being parsed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct SourceError {
    pub file: String,
    pub line: u32,
    pub problem: String,
}

impl SourceError {
    pub(crate) fn new(file: &str, line: u32, problem: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line, problem: problem.into().chars().take(300).collect() }
    }

    pub(crate) fn at(token: &Token, problem: impl Into<String>) -> Self {
        Self::new(&token.file, token.line, problem)
    }
}

/// A header or a multi-line directive redefines a macro from `-D`, and cannot be removed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the source redefines {name} in a directive that cannot be removed")]
pub struct RedefinedMacro {
    pub name: String,
}
