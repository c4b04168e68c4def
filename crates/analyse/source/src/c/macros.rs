//! Macro definitions and macro expansion.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::literals;
use super::tokens::{self, Token};
use crate::SourceError;
use crate::constant::Constant;
use crate::syntax::{MAX_NESTING, Name};

/// The maximum number of tokens that all expansions together may process.
const MAX_TOKENS: usize = 1_000_000;

pub struct Macro {
    pub parameters: Option<Vec<Name>>,
    pub is_variadic: bool,
    pub body: Vec<Token>,
    /// The value, if the macro is an integer. Such a macro is not expanded, so that its value can
    /// be varied.
    pub size: Option<Constant>,
}

#[derive(Default)]
pub struct Macros {
    pub defined: HashMap<Name, Rc<Macro>>,
    /// The macros that were expanded or tested.
    pub used: HashSet<Name>,
    handled: usize,
}

impl Macro {
    /// Parses the tokens that follow the name in a `#define`.
    pub fn new(rest: &[Token]) -> Self {
        let list_end = tokens::closing(rest).filter(|_| !rest[0].follows_space);
        let Some(end) = list_end else {
            let size = match rest {
                [value] => literals::integer(&value.text),
                [open, value, close] if open.is("(") && close.is(")") => {
                    literals::integer(&value.text)
                }
                _ => None,
            };
            return Self { parameters: None, is_variadic: false, body: rest.to_vec(), size };
        };
        let name = |part: &[Token]| {
            part.first().map(|it| if it.is("...") { "__VA_ARGS__".into() } else { it.text.clone() })
        };
        let parameters = rest[1..end].split(|token| token.is(",")).filter_map(name).collect();
        Self {
            parameters: Some(parameters),
            is_variadic: rest[end - 1].is("..."),
            body: rest[end + 1..].to_vec(),
            size: None,
        }
    }
}

impl Macros {
    pub fn expand(&mut self, tokens: Vec<Token>) -> Result<Vec<Token>, SourceError> {
        self.expand_at(tokens, 0)
    }

    fn expand_at(
        &mut self,
        mut pending: Vec<Token>,
        depth: usize,
    ) -> Result<Vec<Token>, SourceError> {
        let mut done = Vec::new();
        pending.reverse();
        while let Some(token) = pending.pop() {
            let hide_set = token.hide_set.as_deref().unwrap_or_default();
            let called = self.defined.get(&token.text).filter(|it| {
                !hide_set.contains(&token.text)
                    && (it.parameters.is_none() || pending.last().is_some_and(|next| next.is("(")))
            });
            let Some(called) = called.cloned() else {
                done.push(token);
                continue;
            };
            self.used.insert(token.text.clone());
            if called.size.is_some() {
                done.push(token);
                continue;
            }
            if depth + hide_set.len() > MAX_NESTING {
                return Err(SourceError::at(
                    &token,
                    format!("macros nest more than {MAX_NESTING} deep"),
                ));
            }
            let arguments = match &called.parameters {
                Some(_) => take_arguments(&token, &called, &mut pending)?,
                None => Vec::new(),
            };
            let mut result = self.replace(&token, &called, &arguments, depth)?;
            if let Some(first) = result.first_mut() {
                first.follows_space = token.follows_space;
            }
            pending.extend(result.into_iter().rev());
        }
        Ok(done)
    }

    fn replace(
        &mut self,
        call: &Token,
        called: &Macro,
        arguments: &[Vec<Token>],
        depth: usize,
    ) -> Result<Vec<Token>, SourceError> {
        let hide_set: Rc<[Name]> =
            call.hide_set.iter().flat_map(|it| it.iter()).chain([&call.text]).cloned().collect();
        let argument = |token: &Token| {
            let position =
                called.parameters.as_ref()?.iter().position(|name| *name == token.text)?;
            Some(arguments.get(position).map_or(&[][..], Vec::as_slice))
        };
        let lookups = called.body.len() * called.parameters.as_ref().map_or(0, Vec::len);
        self.count_tokens(call, 1 + lookups / 64 + arguments.iter().map(Vec::len).sum::<usize>())?;
        let (mut result, mut body, mut pastes) =
            (Vec::<Token>::new(), called.body.iter().peekable(), false);
        let mut was_empty = true;
        while let Some(token) = body.next() {
            let is_pasted = pastes || body.peek().is_some_and(|next| next.is("##"));
            let mut replacement = match (&*token.text, argument(token)) {
                ("##", _) => {
                    pastes = true;
                    continue;
                }
                ("#", _) if body.peek().is_some_and(|next| argument(next).is_some()) => {
                    let quoted =
                        tokens::spelling(body.next().and_then(argument).unwrap_or_default());
                    vec![call.with_text(&format!("{quoted:?}"))]
                }
                (_, Some(raw)) if is_pasted => raw.to_vec(),
                (_, Some(raw)) => self.expand_at(raw.to_vec(), depth + 1)?,
                (_, None) => vec![Token {
                    text: token.text.clone(),
                    follows_space: token.follows_space,
                    ..call.clone()
                }],
            };
            let is_empty = replacement.is_empty();
            match result.last_mut().filter(|_| pastes && !was_empty) {
                // GNU C drops the comma of `, ## __VA_ARGS__` if there are no variadic arguments.
                Some(left) if left.is(",") && is_empty => _ = result.pop(),
                Some(left) if !left.is(",") && !is_empty => {
                    left.text = format!("{}{}", left.text, replacement.remove(0).text).into()
                }
                _ => {}
            }
            self.count_tokens(
                call,
                replacement
                    .iter()
                    .chain(result.last())
                    .map(|token| 1 + token.text.len() / 16)
                    .sum(),
            )?;
            (was_empty, pastes) = (is_empty && (was_empty || !pastes), false);
            result.extend(replacement);
        }
        for token in &mut result {
            // A name that was not expanded inside its own expansion is never expanded later.
            let stays = token.hide_set.as_ref().is_some_and(|it| it.contains(&token.text));
            if !stays {
                token.hide_set = Some(hide_set.clone());
            }
        }
        Ok(result)
    }

    fn count_tokens(&mut self, call: &Token, tokens: usize) -> Result<(), SourceError> {
        self.handled += tokens;
        match self.handled > MAX_TOKENS {
            true => Err(SourceError::at(
                call,
                "macros expand to more than the limit of a million tokens",
            )),
            false => Ok(()),
        }
    }
}

/// Collects a macro call's arguments. `pending` is reversed, and ends with the opening parenthesis.
fn take_arguments(
    call: &Token,
    called: &Macro,
    pending: &mut Vec<Token>,
) -> Result<Vec<Vec<Token>>, SourceError> {
    let max_arguments =
        called.parameters.as_ref().filter(|_| called.is_variadic).map_or(usize::MAX, Vec::len);
    let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
    pending.pop();
    while let Some(token) = pending.pop() {
        match &*token.text {
            ")" if depth == 0 => {
                arguments.push(current);
                return Ok(arguments);
            }
            "," if depth == 0 && arguments.len() + 1 < max_arguments => {
                arguments.push(std::mem::take(&mut current))
            }
            text => {
                depth += i32::from(text == "(") - i32::from(text == ")");
                current.push(token);
            }
        }
    }
    Err(SourceError::at(
        call,
        format!("the arguments of the macro {} have no closing parenthesis", call.text),
    ))
}
