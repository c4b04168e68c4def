//! Turns preprocessed tokens into the parser's input, and maps its offsets back to source lines.

use std::collections::{HashMap, HashSet};

use super::tokens::{self, Token};
use crate::SourceError;
use crate::syntax::{MAX_NESTING, Name};

#[derive(Default)]
pub struct ParserInput {
    pub text: String,
    /// The source position of each token, sorted by offset.
    positions: Vec<TokenPosition>,
    /// The pragmas, by the offset of the token that follows them.
    pub pragmas: HashMap<usize, Vec<String>>,
    /// The offsets at which an attribute changes an alignment.
    pub realigned: Vec<usize>,
    /// The offsets at which an attribute makes a vector type or changes a type's width.
    pub retyped: Vec<usize>,
    /// The spelling of each number, by offset. The grammar lacks some suffixes, so the text has a 0
    /// instead.
    pub numbers: HashMap<usize, Name>,
    /// The offsets of the types that are marked `_Complex`, a keyword that the grammar lacks.
    pub complex: Vec<usize>,
    /// The offsets at which a `*` replaces GNU C's `__real__` or `__imag__`, each with the part
    /// `re` or `im`.
    pub parts: HashMap<usize, &'static str>,
    /// The offset of the first `#pragma pack`.
    pub packed_from: Option<usize>,
}

struct TokenPosition {
    offset: usize,
    file: Name,
    line: u32,
}

const RETYPING: [&str; 5] =
    ["vector_size", "ext_vector_type", "neon_vector_type", "matrix_type", "mode"];

const TYPE_WORDS: [&str; 8] =
    ["int", "long", "short", "char", "float", "double", "unsigned", "signed"];

impl ParserInput {
    pub fn new(tokens: &[Token]) -> Result<Self, SourceError> {
        let (mut new, types) = (Self::default(), type_names(tokens));
        let (mut rest, mut depth, mut after_callee) = (tokens, 0usize, false);
        while let Some(mut token) = rest.split_off_first() {
            let mut spelling = &*token.text;
            match (spelling, rest) {
                (
                    "__attribute__" | "__attribute" | "__declspec" | "_Alignas" | "alignas"
                    | "_Pragma",
                    _,
                ) => {
                    let unclosed = || {
                        SourceError::at(
                            token,
                            format!("{spelling} has missing or unbalanced parentheses"),
                        )
                    };
                    let end = tokens::closing(rest).ok_or_else(unclosed)?;
                    let within = rest.split_off(..=end).unwrap_or_default();
                    if spelling == "_Pragma" {
                        new.add_pragma(within[1].text.trim_matches('"'));
                    } else if within.iter().any(|it| RETYPING.contains(&it.text.trim_matches('_')))
                    {
                        new.retyped.push(new.text.len());
                    } else if spelling.ends_with("lignas")
                        || within
                            .iter()
                            .any(|it| it.text.contains("align") || it.text.contains("packed"))
                    {
                        new.realigned.push(new.text.len());
                    }
                    continue;
                }
                ("__extension__" | "__inline" | "__inline__" | "register", _) => continue,
                ("_Complex" | "__complex__" | "complex", _)
                    if spelling != "complex" || new.is_beside_floating_type(rest) =>
                {
                    // The mark is recorded at the offset of `float` or `double`.
                    let is_before =
                        rest.first().is_some_and(|next| TYPE_WORDS.contains(&&*next.text));
                    let last = new.positions.last().map_or(0, |position| position.offset);
                    new.complex.push(if is_before { new.text.len() } else { last });
                    continue;
                }
                ("__real__" | "__real" | "__imag__" | "__imag", _) => {
                    new.parts.insert(
                        new.text.len(),
                        if spelling.contains("real") { "re" } else { "im" },
                    );
                    spelling = "*";
                }
                _ if token.is_number() => {
                    new.numbers.insert(new.text.len(), token.text.clone());
                    spelling = "0";
                }
                ("__restrict" | "__restrict__", _) => spelling = "restrict",
                // The parser knows no type names, so it might read a macro's `(i) * n` as a cast.
                ("(", [name, close, after @ ..])
                    if close.is(")")
                        && name.is_identifier()
                        && !after_callee
                        && !is_type(&name.text, &types)
                        && after.first().is_some_and(|next| {
                            ["*", "-", "+", "&", "&&"].contains(&&*next.text)
                        }) =>
                {
                    (token, spelling, rest) = (name, &name.text, after);
                }
                ("(" | "[" | "{", _) if depth == MAX_NESTING => {
                    return Err(SourceError::at(
                        token,
                        format!("brackets nest more than {MAX_NESTING} deep"),
                    ));
                }
                ("(" | "[" | "{", _) => depth += 1,
                (")" | "]" | "}", _) => depth = depth.saturating_sub(1),
                _ if spelling.starts_with('#') => {
                    new.add_pragma(&spelling[1..]);
                    continue;
                }
                _ => {}
            }
            after_callee = token.is_identifier() && spelling != "return" || spelling == "]";
            new.positions.push(TokenPosition {
                offset: new.text.len(),
                file: token.file.clone(),
                line: token.line,
            });
            new.text
                .extend([spelling, if matches!(spelling, ";" | "{" | "}") { "\n" } else { " " }]);
        }
        Ok(new)
    }

    /// Recognises `complex` in a file that includes `complex.h` through a header that is not read.
    fn is_beside_floating_type(&self, rest: &[Token]) -> bool {
        let is_floating = |word: &str| matches!(word, "float" | "double");
        let last = self.text.split_ascii_whitespace().next_back();
        rest.first().is_some_and(|next| {
            is_floating(&next.text)
                || last.is_some_and(is_floating) && (next.is_identifier() || next.is("*"))
        })
    }

    fn add_pragma(&mut self, pragma: &str) {
        if pragma.starts_with("pack") {
            self.packed_from.get_or_insert(self.text.len());
        }
        self.pragmas.entry(self.text.len()).or_default().push(pragma.to_owned());
    }

    fn position_at(&self, offset: usize) -> Option<&TokenPosition> {
        let after = self.positions.partition_point(|position| position.offset <= offset);
        self.positions.get(after.saturating_sub(1))
    }

    pub fn file_at(&self, offset: usize) -> Name {
        self.position_at(offset).map_or("".into(), |position| position.file.clone())
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        self.position_at(offset).map_or(1, |position| position.line)
    }
}

fn is_type(name: &str, declared: &HashSet<&str>) -> bool {
    TYPE_WORDS.contains(&name) || name.ends_with("_t") || declared.contains(name)
}

/// The names that `typedef` declarations introduce.
fn type_names(tokens: &[Token]) -> HashSet<&str> {
    let (mut names, mut depth, mut open_at) = (HashSet::new(), 0, None);
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0].is("{")) - i32::from(pair[0].is("}"));
        if pair[0].is("typedef") {
            open_at = Some(depth);
        }
        if pair[1].is(";") && open_at.take_if(|at| *at == depth).is_some() {
            names.insert(&*pair[0].text);
        }
    }
    names
}
