//! Splits C source into preprocessing tokens.

use std::rc::Rc;

use crate::syntax::Name;

#[derive(Debug, Clone)]
pub struct Token {
    pub text: Name,
    pub file: Name,
    pub line: u32,
    pub follows_space: bool,
    /// The macros whose expansion produced the token, and which it may not invoke again.
    pub hide_set: Option<Rc<[Name]>>,
}

const PUNCTUATORS: [&str; 23] = [
    "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##",
];

impl Token {
    pub fn is(&self, text: &str) -> bool {
        &*self.text == text
    }

    pub fn is_identifier(&self) -> bool {
        self.text.starts_with(|first: char| is_identifier_char(first) && !first.is_ascii_digit())
    }

    pub fn is_number(&self) -> bool {
        starts_number(&self.text)
    }

    /// A token with other text at the same source position.
    pub fn with_text(&self, text: &str) -> Self {
        Self { text: text.into(), ..self.clone() }
    }
}

fn starts_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|it: char| it.is_ascii_digit())
}

fn is_identifier_char(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

/// The tokens as text, without comments and with whitespace reduced to single spaces.
pub fn spelling(tokens: &[Token]) -> String {
    let spaced =
        tokens.iter().flat_map(|token| [if token.follows_space { " " } else { "" }, &token.text]);
    spaced.collect::<String>().trim_start().to_owned()
}

/// Tokenises `text` into its non-empty logical lines. It joins continued lines and drops comments.
pub fn lines(file: &Name, text: &str, first_line: u32) -> Vec<Vec<Token>> {
    let (mut lines, mut current) = (Vec::new(), Vec::new());
    let (mut rest, mut line, mut follows_space) = (text, first_line, false);
    while let Some(first) = rest.chars().next() {
        let (length, is_token) = match first {
            '\\' if rest[1..].trim_start_matches([' ', '\t']).starts_with('\n') => {
                (rest.find('\n').unwrap_or(0) + 1, false)
            }
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => {
                (rest[2..].find("*/").map_or(rest.len(), |at| at + 4), false)
            }
            _ if first.is_whitespace() || first.is_control() => (first.len_utf8(), false),
            _ => (token_length(rest, first), true),
        };
        let (lexeme, after) = rest.split_at(length);
        if is_token {
            current.push(Token {
                text: lexeme.into(),
                file: file.clone(),
                line,
                follows_space,
                hide_set: None,
            });
        } else if lexeme == "\n" && !current.is_empty() {
            lines.push(std::mem::take(&mut current));
        }
        line += lexeme.matches('\n').count() as u32;
        (rest, follows_space) = (after, !is_token);
    }
    lines.extend((!current.is_empty()).then_some(current));
    lines
}

fn token_length(text: &str, first: char) -> usize {
    let mut last = ' ';
    let end = match first {
        '"' | '\'' => {
            let mut letters = text.char_indices().skip(1);
            loop {
                match letters.next() {
                    Some((_, '\\')) => _ = letters.next(),
                    Some((at, letter)) if letter == first => return at + 1,
                    // An unmatched quote can occur in prose inside `#if 0`.
                    Some((_, '\n')) | None => return 1,
                    Some(_) => {}
                }
            }
        }
        // An escaped quote must not open a string: after an unmatched quote, each would rescan the
        // line.
        '\\' if text[1..].starts_with(['"', '\'']) => Some(2),
        _ if starts_number(text) => text.find(|letter| {
            let is_exponent = matches!(
                (std::mem::replace(&mut last, letter), letter),
                ('e' | 'E' | 'p' | 'P', '+' | '-')
            );
            !(is_identifier_char(letter) || letter == '.' || is_exponent)
        }),
        _ if is_identifier_char(first) => text.find(|letter| !is_identifier_char(letter)),
        _ => Some(
            PUNCTUATORS
                .iter()
                .find(|symbol| text.starts_with(**symbol))
                .map_or(first.len_utf8(), |symbol| symbol.len()),
        ),
    };
    end.unwrap_or(text.len())
}

/// The index of the `)` that matches the `(` at the start.
pub fn closing(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    tokens.first().filter(|first| first.is("("))?;
    tokens.iter().position(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    })
}
