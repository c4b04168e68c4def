//! Parses the text of a kernel into a [`Kernel`], in three steps: `tokens`, `syntax` and
//! `semantics`.

mod error;
mod semantics;
mod settings;
mod subscript;
mod syntax;
mod tokens;

use eaves_text::Mistake;

use crate::kernel::Kernel;

pub use settings::Settings;

impl Kernel {
    /// Parses a kernel. `file` is only used in error messages.
    pub fn parse(name: &str, file: &str, text: &str, settings: &Settings) -> Result<Self, Mistake> {
        let kernel = tokens::split(text)
            .and_then(|tokens| syntax::parse(&tokens))
            .and_then(|statements| semantics::resolve(&statements, settings))
            .map_err(|error| Mistake::new(file, text, error.offset, error.message))?;
        let first_line = text.trim_start().lines().next().unwrap_or_default();
        let tokens::SplitLine { code, comment } = tokens::split_comment(first_line);
        let summary =
            if code.is_empty() { comment.trim_start_matches(['#', '/']).trim() } else { "" };
        let lines =
            text.lines().map(|line| tokens::split_comment(line).code.trim().trim_end_matches(';'));
        let source = lines.filter(|line| !line.is_empty()).fold(String::new(), |source, line| {
            let continues = source.ends_with(|last| "{(,=+-*/".contains(last))
                || line.starts_with(|first| "})+-*/".contains(first));
            let words: Vec<&str> = line.split_whitespace().collect();
            let separator = if source.is_empty() {
                ""
            } else if continues {
                " "
            } else {
                "; "
            };
            source + separator + &words.join(" ")
        });
        Ok(Self { name: name.into(), summary: summary.into(), source, ..kernel })
    }
}

#[cfg(test)]
mod tests;
