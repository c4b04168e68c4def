//! Splits a kernel's text into tokens: identifiers, numbers and punctuation.

use super::error::{ParseError, error_at};

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    /// An identifier or a keyword, in lower case.
    Word(String),
    Number(f64),
    Punctuation(char),
    End,
}

pub struct LocatedToken {
    /// The byte offset in the kernel's text.
    pub at: usize,
    pub token: Token,
}

const MAX_TOKENS: usize = 20_000;

pub struct SplitLine<'a> {
    pub code: &'a str,
    /// The comment with its `#` or `//`. It is empty if the line has none.
    pub comment: &'a str,
}

pub fn split_comment(line: &str) -> SplitLine<'_> {
    let start = [line.find('#'), line.find("//")].into_iter().flatten().min();
    let (code, comment) = line.split_at(start.unwrap_or(line.len()));
    SplitLine { code, comment }
}

/// Line breaks count as whitespace, because the grammar determines where a statement ends.
pub fn split(text: &str) -> Result<Vec<LocatedToken>, ParseError> {
    let (mut tokens, mut line_start, mut end) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        let code = split_comment(line).code;
        let mut rest = code.trim_start();
        while let Some(first) = rest.chars().next() {
            let at = line_start + code.len() - rest.len();
            let (token, length) = match first {
                '0'..='9' | '.' => match number(rest) {
                    Some(found) => found,
                    None => return error_at(at, "this is not a number"),
                },
                _ if is_in_word(first) => {
                    let length = rest.find(|next| !is_in_word(next)).unwrap_or(rest.len());
                    (Token::Word(rest[..length].to_lowercase()), length)
                }
                _ if "+-*/=()[]{},;".contains(first) => (Token::Punctuation(first), 1),
                _ => return error_at(at, format!("unexpected character {first:?}")),
            };
            if tokens.len() == MAX_TOKENS {
                return error_at(at, "a kernel has at most 20,000 tokens");
            }
            tokens.push(LocatedToken { at, token });
            (rest, end) = (rest[length..].trim_start(), at + length);
        }
        line_start += line.len();
    }
    tokens.push(LocatedToken { at: end, token: Token::End });
    Ok(tokens)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Reads a number as C writes it, with or without the suffix `f`, and returns its length too.
fn number(text: &str) -> Option<(Token, usize)> {
    let is_past = |&(at, next): &(usize, char)| {
        !(is_in_word(next)
            || next == '.'
            || "+-".contains(next) && text[..at].ends_with(['e', 'E']))
    };
    let length = text.char_indices().find(is_past).map_or(text.len(), |(at, _)| at);
    let digits = &text[..length];
    let value: f64 = digits.strip_suffix(['f', 'F']).unwrap_or(digits).parse().ok()?;
    value.is_finite().then_some((Token::Number(value), length))
}
