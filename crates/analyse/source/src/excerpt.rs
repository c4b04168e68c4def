//! A function reduced to one of its nests, so that trying many sizes does not pay for the others.

use std::ops::RangeInclusive;

use crate::syntax::Statement;
use crate::{Function, Nest, Sizes, Source, lower};

/// The part of a function that one nest needs.
pub struct Excerpt<'a> {
    source: &'a Source,
    function: usize,
    /// The reduced body, or `None` if the whole function is needed.
    body: Option<Vec<Statement>>,
    position: usize,
}

impl Source {
    /// Reduces a function to `nest`, which must be its nest at `position` for the given sizes.
    pub fn excerpt(&self, function: Function, position: usize, nest: &Nest) -> Excerpt<'_> {
        let (function, outer) = (function.index, &nest.loops[0]);
        let body =
            with_loops_at(&self.unit.functions[function].body, &(outer.line..=outer.last_line));
        // The nest may need a value that another loop computes, so check that it is unchanged.
        let is_same = |it: &Nest| {
            (&it.loops, &it.arrays, &it.accesses) == (&nest.loops, &nest.arrays, &nest.accesses)
        };
        let found = lower::nests(self, function, Some(&body), &self.given, None);
        match found.iter().position(|it| it.nest.as_ref().is_ok_and(is_same)) {
            Some(position) => Excerpt { source: self, function, body: Some(body), position },
            None => Excerpt { source: self, function, body: None, position },
        }
    }
}

impl Excerpt<'_> {
    /// Rebuilds the nest with one size changed.
    pub fn nest(&self, name: &str, value: i64) -> Option<Nest> {
        let mut sizes: Sizes = self.source.given.clone();
        sizes.insert(name.to_owned(), value);
        let body = self.body.as_deref();
        lower::nests(self.source, self.function, body, &sizes, Some(self.position)).pop()?.nest.ok()
    }
}

/// Removes the loops that lie entirely outside these lines.
fn with_loops_at(statements: &[Statement], lines: &RangeInclusive<u32>) -> Vec<Statement> {
    let within = |part: &[Statement]| with_loops_at(part, lines);
    let kept = |statement: &Statement| {
        Some(match statement {
            Statement::Loop(it) if it.last_line < *lines.start() || it.line > *lines.end() => {
                return None;
            }
            other => other.with_parts(within),
        })
    };
    statements.iter().filter_map(kept).collect()
}
