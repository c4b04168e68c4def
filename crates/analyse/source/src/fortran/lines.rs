//! The Fortran lexer: it joins continuation lines, and splits statements into lower-case tokens.

use crate::SourceError;
use crate::c::preprocess::Preprocessor;
use crate::c::tokens;
use crate::syntax::{MAX_NESTING, Name};

/// One statement, or one directive such as `!$omp parallel do`.
pub struct LexedStatement {
    pub label: Option<u32>,
    pub tokens: Vec<String>,
    pub directive: Option<String>,
    pub line: u32,
    pub last_line: u32,
}

const FIXED_COLUMNS: usize = 72;

pub struct Lexer<'a, 'b> {
    pub preprocessor: &'a mut Preprocessor<'b>,
    pub is_fixed: bool,
    pub statements: Vec<LexedStatement>,
}

/// A statement to which continuation lines may still be added.
struct PendingStatement {
    text: String,
    line: u32,
    last_line: u32,
}

fn without_comment(line: &str) -> &str {
    let mut quote = None;
    let end = line.find(|letter| {
        match (quote, letter) {
            (None, '"' | '\'') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            _ => {}
        }
        quote.is_none() && letter == '!'
    });
    &line[..end.unwrap_or(line.len())]
}

impl Lexer<'_, '_> {
    pub fn read(&mut self, file: &Name, text: &str, depth: usize) -> Result<(), SourceError> {
        let (mut open, mut continues): (Option<PendingStatement>, bool) = (None, false);
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let trimmed = line.trim_start();
            let is_marked = self.is_fixed && line.find(|it: char| it != ' ') == Some(5);
            if trimmed.starts_with('#') && !is_marked {
                let mut whole = trimmed.to_owned();
                while let Some((next, _)) = whole.ends_with('\\').then(|| lines.next()).flatten() {
                    whole.extend(["\n", next]);
                }
                if let Some((header, text)) = self
                    .preprocessor
                    .directive(&tokens::lines(file, &whole, number).concat()[1..], depth)?
                {
                    self.close(file, open.take(), depth)?;
                    self.read(&header, &text, depth + 1)?;
                }
                continue;
            }
            let is_comment = self.is_fixed && line.starts_with(['c', 'C', '*', 'd', 'D'])
                || trimmed.starts_with('!') && !is_marked;
            if !self.preprocessor.is_active() || trimmed.is_empty() {
                continue;
            }
            if is_comment {
                if let Some(directive) =
                    trimmed[1..].to_lowercase().strip_prefix("$omp").filter(|_| !continues)
                {
                    self.close(file, open.take(), depth)?;
                    let directive = Some(format!("omp {}", directive.trim_matches([' ', '&'])));
                    self.statements.push(LexedStatement {
                        label: None,
                        tokens: Vec::new(),
                        directive,
                        line: number,
                        last_line: number,
                    });
                }
                continue;
            }
            let (is_continuation, code) = match self.is_fixed {
                true => fixed_form(line),
                false => {
                    let code = without_comment(line).trim_end();
                    let was_open = std::mem::replace(&mut continues, code.ends_with('&'));
                    let code = code.trim_start().strip_prefix('&').unwrap_or(code);
                    (was_open, code.trim_end_matches('&').to_owned())
                }
            };
            match &mut open {
                Some(pending) if is_continuation => {
                    pending.text.push_str(&code);
                    pending.last_line = number;
                }
                _ => self.close(
                    file,
                    open.replace(PendingStatement { text: code, line: number, last_line: number }),
                    depth,
                )?,
            }
        }
        self.close(file, open, depth)
    }

    fn close(
        &mut self,
        file: &Name,
        open: Option<PendingStatement>,
        depth: usize,
    ) -> Result<(), SourceError> {
        let Some(PendingStatement { mut text, line, last_line }) = open else { return Ok(()) };
        let macros = &mut self.preprocessor.macros;
        if text
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .any(|token| macros.defined.contains_key(token))
        {
            // The C tokeniser would read Fortran's `//` as the start of a comment.
            text = tokens::spelling(
                &macros.expand(tokens::lines(file, &text.replace("//", "+"), line).concat())?,
            );
        }
        if let Some(named) = text
            .trim()
            .get(..7)
            .filter(|it| it.eq_ignore_ascii_case("include"))
            .map(|_| text.trim()[7..].trim())
            && named.starts_with(['"', '\''])
            && let Some(at) = tokens::lines(file, "include", line).concat().first()
        {
            let included = self.preprocessor.include(at, named, depth)?;
            return included.map_or(Ok(()), |(header, text)| self.read(&header, &text, depth + 1));
        }
        for mut tokens in tokenise(&text.to_lowercase())
            .split(|token| token == ";")
            .map(<[String]>::to_vec)
            .filter(|it| !it.is_empty())
        {
            if depth_of(&tokens) > MAX_NESTING {
                let problem = format!("brackets nest more than {MAX_NESTING} deep");
                return Err(SourceError::new(file, line, problem));
            }
            let label = tokens[0].parse().ok().inspect(|_| _ = tokens.remove(0));
            self.statements.push(LexedStatement {
                label,
                tokens,
                directive: None,
                line,
                last_line,
            });
        }
        Ok(())
    }
}

/// Splits a fixed-form line into whether it is a continuation line, and its code.
fn fixed_form(line: &str) -> (bool, String) {
    let line = match line.split_once('\t').filter(|(label, _)| label.len() < 6) {
        Some((label, rest)) if rest.starts_with(|it| ('1'..='9').contains(&it)) => {
            format!("{label:5}{rest}")
        }
        Some((label, rest)) => format!("{label:6}{rest}"),
        None => line.to_owned(),
    };
    let columns: Vec<char> = line.chars().collect();
    // The columns after 72 hold sequence numbers, or code if the file is meant for long lines.
    let is_numbered = columns.len() <= 80
        && columns.get(FIXED_COLUMNS..).is_some_and(|rest| {
            rest.iter().all(|it| it.is_ascii_alphanumeric() || *it == ' ')
                && rest.iter().filter(|it| it.is_ascii_digit()).count() >= 3
        });
    let code: String =
        columns.iter().take(if is_numbered { FIXED_COLUMNS } else { usize::MAX }).skip(6).collect();
    let is_continuation = columns.get(5).is_some_and(|mark| !matches!(mark, ' ' | '0'));
    let label: String = columns.iter().take(if is_continuation { 0 } else { 5 }).collect();
    (is_continuation, format!("{label} {}", without_comment(&code)))
}

fn tokenise(text: &str) -> Vec<String> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    let dotted = |text: &str| {
        let end = text
            .strip_prefix('.')?
            .find(|it: char| !it.is_ascii_alphabetic())
            .filter(|&end| end > 0)?;
        text[end + 1..].starts_with('.').then_some(end + 2)
    };
    while let Some(first) = rest.chars().next() {
        let until = |from: usize, ends: &dyn Fn(char) -> bool| {
            rest[from..].find(ends).map_or(rest.len(), |at| from + at)
        };
        let name_end = |from| until(from, &|it| !it.is_alphanumeric() && it != '_');
        let length = match first {
            '"' | '\'' => (until(1, &|it| it == first) + 1).min(rest.len()),
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|it: char| it.is_ascii_digit()) => {
                let digits_end = |from| until(from, &|it| !it.is_ascii_digit());
                let mut end = digits_end(0);
                if rest[end..].starts_with('.') && dotted(&rest[end..]).is_none() {
                    end = digits_end(end + 1);
                }
                if let Some(exponent) = rest[end..].strip_prefix(['e', 'd']).map(|it| it.strip_prefix(['+', '-']).unwrap_or(it))
                    && exponent.starts_with(|it: char| it.is_ascii_digit())
                {
                    end = digits_end(rest.len() - exponent.len());
                }
                if rest[end..].starts_with('_') { name_end(end) } else { end }
            }
            _ if first.is_alphanumeric() || first == '_' => name_end(0),
            _ if ["**", "==", "/=", "<=", ">=", "::", "=>", "//"].iter().any(|symbol| rest.starts_with(symbol)) => 2,
            _ => dotted(rest).unwrap_or(first.len_utf8()),
        };
        tokens.push(rest[..length].to_owned());
        rest = rest[length..].trim_start();
    }
    tokens
}

fn depth_of(tokens: &[String]) -> usize {
    let depths = tokens.iter().scan(0usize, |depth, token| {
        *depth = (*depth + usize::from(token == "(")).saturating_sub(usize::from(token == ")"));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// Splits the tokens at each `symbol` that is outside all brackets.
pub fn split<'a>(tokens: &'a [String], symbol: &str) -> Vec<&'a [String]> {
    let mut depth = 0;
    let parts = tokens.split(|token| {
        depth += i32::from(token == "(" || token == "[") - i32::from(token == ")" || token == "]");
        depth == 0 && token == symbol
    });
    parts.collect()
}

/// The tokens inside the leading parentheses, and the tokens after them.
pub fn parenthesised(tokens: &[String]) -> Option<(&[String], &[String])> {
    let mut depth = 0;
    tokens.first().filter(|first| *first == "(")?;
    let end = tokens.iter().position(|token| {
        depth += i32::from(token == "(") - i32::from(token == ")");
        depth == 0
    })?;
    Some((&tokens[1..end], &tokens[end + 1..]))
}
