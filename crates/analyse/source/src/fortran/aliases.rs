//! Resolves the aliases that `associate` constructs and pointer assignments create.

use super::lines::{parenthesised, split};
use super::reader::{Alias, Reader};
use super::sections::{Tokens, Triplet, from_template};
use crate::syntax::MAX_NESTING;

/// This limit is needed because each alias of an alias can double a statement's length.
const MAX_TOKENS: usize = 20_000;

impl Reader {
    /// Records `name => target`. Returns whether the target is a variable and not an expression.
    pub(super) fn associate(&mut self, name: &str, target: &[String]) -> bool {
        let target = self.resolved(target, 0);
        let is_variable = self.designator_at(&target).is_some_and(|(_, rest)| rest.is_empty());
        let target =
            if is_variable || target.len() == 1 { target } else { from_template("$", &[&target]) };
        self.scope().aliases.push(Alias { name: name.to_owned(), target });
        is_variable
    }

    /// Records a pointer assignment. Returns `None` if the statement is not one.
    pub(super) fn pointer_assignment(&mut self, tokens: &[String]) -> Option<()> {
        let [pointer, target] = split(tokens, "=>")[..] else { return None };
        let (name, rest) = pointer.split_first()?;
        self.type_of(name)?;
        let is_followed = rest.is_empty() && self.associate(name, target);
        if !is_followed && rest.first().is_none_or(|it| it != "%") {
            self.dissociate(name);
        }
        Some(())
    }

    pub(super) fn dissociate(&mut self, name: &str) {
        self.scope().aliases.retain(|alias| alias.name != name);
    }

    /// Replaces each alias by its target.
    pub(super) fn resolved(&self, mut tokens: &[String], depth: usize) -> Tokens {
        let aliases = &self.scopes[self.scopes.len() - 1].aliases;
        let mut done = Tokens::new();
        while let Some(token) = tokens.split_off_first() {
            if done.len() > MAX_TOKENS || depth > MAX_NESTING / 8 {
                return from_template("?", &[]);
            }
            let is_member = done.last().is_some_and(|it| it == "%");
            let Some(Alias { target, .. }) =
                aliases.iter().rev().find(|it| it.name == *token && !is_member)
            else {
                done.push(token.clone());
                continue;
            };
            let section = self.designator_at(target).map(|(it, _)| it);
            let section = section.filter(|it| !it.is_whole && it.ranges().next().is_some());
            let Some((section, (within, after))) = section.zip(parenthesised(tokens)) else {
                done.extend_from_slice(target);
                continue;
            };
            let within = self.resolved(within, depth + 1);
            let subscripts = split(&within, ",");
            let composed = |index: usize, range: &Triplet| {
                let own = subscripts.get(index).copied().unwrap_or_default();
                let Some(part) = Triplet::read(own, || [from_template("1", &[]), range.length()])
                else {
                    return range.at(own);
                };
                let step = from_template("$ * $", &[&part.step, &range.step]);
                Triplet { first: range.at(&part.first), last: range.at(&part.last), step }.tokens()
            };
            done.extend(section.tokens(composed, <[String]>::to_vec));
            tokens = after;
        }
        done
    }
}
