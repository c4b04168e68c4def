//! Words, numbers and signs.

use super::{Flaw, flaw};

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    /// In lower case.
    Word(String),
    Number(f64),
    Sign(char),
    End,
}

const MAX_TOKENS: usize = 20_000;

/// A line's code, and its comment.
pub fn split_comment(line: &str) -> (&str, &str) {
    let start = [line.find('#'), line.find("//")].into_iter().flatten().min();
    line.split_at(start.unwrap_or(line.len()))
}

/// Each token with its offset. Line breaks are blanks: the grammar shows where a statement ends.
pub fn split(text: &str) -> Result<Vec<(usize, Token)>, Flaw> {
    let (mut tokens, mut line_start, mut end) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        let code = split_comment(line).0;
        let mut rest = code.trim_start();
        while let Some(first) = rest.chars().next() {
            let at = line_start + code.len() - rest.len();
            let (token, length) = match first {
                '0'..='9' | '.' => number(rest).ok_or((at, "this is not a number".to_owned()))?,
                _ if is_in_word(first) => {
                    let length = rest.find(|next| !is_in_word(next)).unwrap_or(rest.len());
                    (Token::Word(rest[..length].to_lowercase()), length)
                }
                _ if "+-*/=()[]{},;".contains(first) => (Token::Sign(first), 1),
                _ => return flaw(at, format!("unexpected character {first:?}")),
            };
            if tokens.len() == MAX_TOKENS {
                return flaw(at, "a kernel has at most 20,000 words, numbers and signs");
            }
            tokens.push((at, token));
            (rest, end) = (rest[length..].trim_start(), at + length);
        }
        line_start += line.len();
    }
    tokens.push((end, Token::End));
    Ok(tokens)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// As in C, with or without the `f` of single precision.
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
