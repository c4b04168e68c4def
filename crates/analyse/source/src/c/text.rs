//! Preprocessed tokens as the text that the parser reads, and the way back to their lines.

use std::collections::{HashMap, HashSet};

use super::tokens::{self, Token};
use crate::SourceError;
use crate::syntax::{MAX_NESTING, Name};

#[derive(Default)]
pub struct Text {
    pub text: String,
    /// The offset of each token, with its file and line.
    places: Vec<(usize, Name, u32)>,
    /// By the offset of the token that follows them.
    pub pragmas: HashMap<usize, Vec<String>>,
    /// The offsets at which an attribute changed an alignment.
    pub realigned: Vec<usize>,
    /// Those at which one made a vector of a type, or gave it another width.
    pub retyped: Vec<usize>,
    /// The spelling of each number. The grammar lacks some suffixes, so the text has a 0 for each.
    pub numbers: HashMap<usize, Name>,
    /// The offsets of the types that were marked `_Complex`, a word that the grammar lacks.
    pub complex: Vec<usize>,
    /// Where a `*` stands for GNU C's `__real__` or `__imag__`, the member that Fortran has for it.
    pub parts: HashMap<usize, &'static str>,
    /// Where `#pragma pack` first stood.
    pub packed_from: Option<usize>,
}

const RETYPING: [&str; 5] =
    ["vector_size", "ext_vector_type", "neon_vector_type", "matrix_type", "mode"];

const TYPE_WORDS: [&str; 8] =
    ["int", "long", "short", "char", "float", "double", "unsigned", "signed"];

impl Text {
    pub fn new(tokens: &[Token]) -> Result<Self, SourceError> {
        let (mut new, types) = (Self::default(), type_names(tokens));
        let (mut rest, mut depth, mut after_callee) = (tokens, 0usize, false);
        while let Some(mut token) = rest.split_off_first() {
            let mut spelt = &*token.text;
            match (spelt, rest) {
                (
                    "__attribute__" | "__attribute" | "__declspec" | "_Alignas" | "alignas"
                    | "_Pragma",
                    _,
                ) => {
                    let unclosed =
                        || SourceError::at(token, format!("{spelt} lacks its parentheses"));
                    let end = tokens::closing(rest).ok_or_else(unclosed)?;
                    let within = rest.split_off(..=end).unwrap_or_default();
                    if spelt == "_Pragma" {
                        new.add_pragma(within[1].text.trim_matches('"'));
                    } else if within.iter().any(|it| RETYPING.contains(&it.text.trim_matches('_')))
                    {
                        new.retyped.push(new.text.len());
                    } else if spelt.ends_with("lignas")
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
                    if spelt != "complex" || new.is_beside_floating_type(rest) =>
                {
                    // The mark stands on the word `float` or `double`.
                    let is_before =
                        rest.first().is_some_and(|next| TYPE_WORDS.contains(&&*next.text));
                    let last = new.places.last().map_or(0, |place| place.0);
                    new.complex.push(if is_before { new.text.len() } else { last });
                    continue;
                }
                ("__real__" | "__real" | "__imag__" | "__imag", _) => {
                    new.parts
                        .insert(new.text.len(), if spelt.contains("real") { "re" } else { "im" });
                    spelt = "*";
                }
                _ if token.is_number() => {
                    new.numbers.insert(new.text.len(), token.text.clone());
                    spelt = "0";
                }
                ("__restrict" | "__restrict__", _) => spelt = "restrict",
                // Knowing no types, the parser might take the `(i) * n` of a macro for a cast.
                ("(", [name, close, after @ ..])
                    if close.is(")")
                        && name.is_word()
                        && !after_callee
                        && !is_type(&name.text, &types)
                        && after.first().is_some_and(|next| {
                            ["*", "-", "+", "&", "&&"].contains(&&*next.text)
                        }) =>
                {
                    (token, spelt, rest) = (name, &name.text, after);
                }
                ("(" | "[" | "{", _) if depth == MAX_NESTING => {
                    return Err(SourceError::at(
                        token,
                        format!("brackets nest more than {MAX_NESTING} deep"),
                    ));
                }
                ("(" | "[" | "{", _) => depth += 1,
                (")" | "]" | "}", _) => depth = depth.saturating_sub(1),
                _ if spelt.starts_with('#') => {
                    new.add_pragma(&spelt[1..]);
                    continue;
                }
                _ => {}
            }
            after_callee = token.is_word() && spelt != "return" || spelt == "]";
            new.places.push((new.text.len(), token.file.clone(), token.line));
            new.text.extend([spelt, if matches!(spelt, ";" | "{" | "}") { "\n" } else { " " }]);
        }
        Ok(new)
    }

    /// For a file that gets `complex.h` through a header that is not read.
    fn is_beside_floating_type(&self, rest: &[Token]) -> bool {
        let is_floating = |word: &str| matches!(word, "float" | "double");
        let last = self.text.split_ascii_whitespace().next_back();
        rest.first().is_some_and(|next| {
            is_floating(&next.text)
                || last.is_some_and(is_floating) && (next.is_word() || next.is("*"))
        })
    }

    fn add_pragma(&mut self, pragma: &str) {
        if pragma.starts_with("pack") {
            self.packed_from.get_or_insert(self.text.len());
        }
        self.pragmas.entry(self.text.len()).or_default().push(pragma.to_owned());
    }

    pub fn place(&self, offset: usize) -> (Name, u32) {
        let after = self.places.partition_point(|place| place.0 <= offset);
        self.places
            .get(after.saturating_sub(1))
            .map_or(("".into(), 1), |(_, file, line)| (file.clone(), *line))
    }
}

fn is_type(name: &str, declared: &HashSet<&str>) -> bool {
    TYPE_WORDS.contains(&name) || name.ends_with("_t") || declared.contains(name)
}

/// The words that end a `typedef`.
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
