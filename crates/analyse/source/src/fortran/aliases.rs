//! Names that stand for something else, through `associate` or a pointer assignment.

use super::Reader;
use super::lines::{parenthesised, split};
use super::sections::{Range, Words, spelt};
use crate::syntax::MAX_NESTING;

/// Aliases of aliases could double a statement again and again.
const MAX_WORDS: usize = 20_000;

impl Reader {
    /// Takes in `name => target`. Gives whether the name now stands for its target.
    pub(super) fn associate(&mut self, name: &str, target: &[String]) -> bool {
        let target = self.resolved(target, 0);
        let is_variable = self.designator_at(&target).is_some_and(|(_, rest)| rest.is_empty());
        let target = if is_variable || target.len() == 1 { target } else { spelt("$", &[&target]) };
        self.scope().aliases.push((name.to_owned(), target));
        is_variable
    }

    /// Takes in a pointer assignment, if this is one.
    pub(super) fn pointer_assignment(&mut self, words: &[String]) -> Option<()> {
        let [pointer, target] = split(words, "=>")[..] else { return None };
        let (name, rest) = pointer.split_first()?;
        self.type_of(name)?;
        let is_followed = rest.is_empty() && self.associate(name, target);
        if !is_followed && rest.first().is_none_or(|it| it != "%") {
            self.dissociate(name);
        }
        Some(())
    }

    pub(super) fn dissociate(&mut self, name: &str) {
        self.scope().aliases.retain(|(known, _)| known != name);
    }

    /// With each alias replaced by what it stands for.
    pub(super) fn resolved(&self, mut words: &[String], depth: usize) -> Words {
        let aliases = &self.scopes[self.scopes.len() - 1].aliases;
        let mut done = Words::new();
        while let Some(word) = words.split_off_first() {
            if done.len() > MAX_WORDS || depth > MAX_NESTING / 8 {
                return spelt("?", &[]);
            }
            let is_member = done.last().is_some_and(|it| it == "%");
            let Some((_, target)) = aliases.iter().rev().find(|it| it.0 == *word && !is_member)
            else {
                done.push(word.clone());
                continue;
            };
            let section = self.designator_at(target).map(|(it, _)| it);
            let section = section.filter(|it| !it.is_whole && it.ranges().next().is_some());
            let Some((section, (within, after))) = section.zip(parenthesised(words)) else {
                done.extend_from_slice(target);
                continue;
            };
            let within = self.resolved(within, depth + 1);
            let subscripts = split(&within, ",");
            let composed = |index: usize, range: &Range| {
                let own = subscripts.get(index).copied().unwrap_or_default();
                let Some(part) = Range::read(own, || [spelt("1", &[]), range.length()]) else {
                    return range.at(own);
                };
                let step = spelt("$ * $", &[&part.step, &range.step]);
                Range { first: range.at(&part.first), last: range.at(&part.last), step }.words()
            };
            done.extend(section.words(composed, <[String]>::to_vec));
            words = after;
        }
        done
    }
}
