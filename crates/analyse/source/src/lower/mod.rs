//! Lowers a function to loop nests, by abstract interpretation at concrete problem sizes.
//!
//! Integers and pointers are tracked as affine expressions in the loop variables. It therefore
//! makes no difference whether an address comes from subscripts, a flat index, a member or an
//! incremented pointer.

mod arithmetic;
mod assemble;
mod call_summary;
mod calls;
mod complex;
mod direct_call;
mod expressions;
mod interpreter;
mod layout;
mod locations;
mod loops;
mod normalise;
mod statements;
mod symbolic;
mod types;
mod values;

use std::collections::HashMap;

pub use self::assemble::FoundNest;
use self::interpreter::Interpreter;
use crate::syntax::{self, Statement};
use crate::{Function, Sizes, Source};

impl Source {
    /// The nest of each innermost loop, in source order, with `sizes` in place of [`Self::given`].
    pub fn nests(&self, function: Function, sizes: &Sizes) -> Vec<FoundNest> {
        nests(self, function.index, None, sizes, None)
    }

    /// The element of [`Self::nests`] at `position`, without building the others.
    pub fn nest(&self, function: Function, position: usize, sizes: &Sizes) -> Option<FoundNest> {
        nests(self, function.index, None, sizes, Some(position)).pop()
    }
}

/// Lowers a function. `body` replaces the function's own, and `only` selects one nest by position.
pub(crate) fn nests(
    source: &Source,
    function: usize,
    body: Option<&[Statement]>,
    given: &Sizes,
    only: Option<usize>,
) -> Vec<FoundNest> {
    let body = body.unwrap_or(&source.unit.functions[function].body);
    if !syntax::has_loops(body) {
        return Vec::new();
    }
    let mut interpreter = Interpreter {
        source,
        given,
        sizes: Vec::new(),
        variables: Vec::new(),
        parameters: None,
        scopes: Vec::new(),
        paths: HashMap::new(),
        records: HashMap::new(),
        references: Vec::new(),
        items: Vec::new(),
        depth: 0,
        guard: None,
        deciding: 0,
        watched: None,
        steps: 0,
        nesting: 0,
    };
    let arguments = interpreter.arguments_of(function, 0);
    interpreter.function(function, body, &arguments);
    interpreter.found(only)
}
