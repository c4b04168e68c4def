//! The Fortran front end, which converts free-form and fixed-form source to [`crate::syntax`].
//!
//! It parses statement by statement, so an unknown statement affects only the loop that contains
//! it.

mod aliases;
mod declarations;
mod expressions;
mod implied;
mod lines;
mod reader;
mod scopes;
mod sections;
mod statements;

use self::lines::Lexer;
use self::reader::{Reader, Scope};
use crate::c::preprocess::Preprocessor;
use crate::dialect::Dialect;
use crate::syntax::{MAX_NESTING, Name, TranslationUnit};
use crate::{Language, SourceError};

/// The maximum number of active aliases in one scope, and of its implicit typing rules.
const MAX_RULES: usize = 2000;

pub fn read(
    file: &Name,
    text: &str,
    language: Language,
    dialect: &Dialect,
    preprocessor: &mut Preprocessor,
) -> Result<TranslationUnit, SourceError> {
    let mut lines = Lexer {
        preprocessor,
        is_fixed: language == Language::FixedFormFortran,
        statements: Vec::new(),
    };
    lines.read(file, text, 0)?;
    let kinds = lines
        .preprocessor
        .sizes
        .iter()
        .filter_map(|(name, value)| Some((name.to_lowercase(), value.bits.try_into().ok()?)));
    let mut reader = Reader {
        unit: TranslationUnit::default(),
        file: file.clone(),
        scopes: vec![Scope::default()],
        open: Vec::new(),
        kinds: kinds.collect(),
        dialect: dialect.clone(),
        directives: Vec::new(),
        regions: Vec::new(),
        interfaces: 0,
        is_too_deep: false,
        line: 1,
        last_line: 1,
    };
    for lexed in &lines.statements {
        reader.statement(lexed);
        if reader.scope().aliases.len().max(reader.scope().implicit.len()) > MAX_RULES {
            let problem = format!(
                "a procedure may have at most {MAX_RULES} pointer assignments, and as many implicit rules"
            );
            return Err(SourceError::new(file, lexed.line, problem));
        }
        if reader.is_too_deep || reader.scopes.len() > MAX_NESTING / 4 {
            return Err(SourceError::new(
                file,
                lexed.line,
                format!("constructs nest more than {} deep", MAX_NESTING / 4),
            ));
        }
    }
    for _ in 0..reader.scopes.len() {
        reader.end_scope();
    }
    Ok(reader.unit)
}
