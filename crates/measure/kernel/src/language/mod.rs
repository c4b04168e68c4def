//! From text to a [`Kernel`]: `tokens`, then `syntax`, then `meaning`.

mod meaning;
mod subscript;
mod syntax;
mod tokens;

use eaves_text::Mistake;

use crate::Kernel;
use eaves_result::Precision;

/// What a kernel's text leaves open.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub precision: Precision,
    pub line_bytes: usize,
    /// Values for constants and scalars.
    pub defines: Vec<(String, f64)>,
}

/// The byte offset of a mistake, and what it is.
type Flaw = (usize, String);

fn flaw<T>(at: usize, problem: impl Into<String>) -> Result<T, Flaw> {
    Err((at, problem.into()))
}

impl Kernel {
    /// `file` names the text in messages.
    pub fn parse(name: &str, file: &str, text: &str, settings: &Settings) -> Result<Self, Mistake> {
        let kernel = tokens::split(text)
            .and_then(|tokens| syntax::parse(&tokens))
            .and_then(|statements| meaning::resolve(&statements, settings))
            .map_err(|(at, problem)| Mistake::new(file, text, at, problem))?;
        let first_line = text.trim_start().lines().next().unwrap_or_default();
        let (code, comment) = tokens::split_comment(first_line);
        let summary =
            if code.is_empty() { comment.trim_start_matches(['#', '/']).trim() } else { "" };
        let lines =
            text.lines().map(|line| tokens::split_comment(line).0.trim().trim_end_matches(';'));
        let source = lines.filter(|line| !line.is_empty()).fold(String::new(), |source, line| {
            let goes_on = source.ends_with(|last| "{(,=+-*/".contains(last))
                || line.starts_with(|first| "})+-*/".contains(first));
            let words: Vec<&str> = line.split_whitespace().collect();
            let joint = if source.is_empty() {
                ""
            } else if goes_on {
                " "
            } else {
                "; "
            };
            source + joint + &words.join(" ")
        });
        Ok(Self { name: name.into(), summary: summary.into(), source, ..kernel })
    }
}

#[cfg(test)]
mod tests;
