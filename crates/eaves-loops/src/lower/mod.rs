//! Runs through a function with numbers for its sizes, and notes what each loop does.
//!
//! Whole numbers and pointers are followed as affine forms of the loop variables. So it makes no
//! difference whether an address comes from subscripts, a flat index, a member or a moving pointer.

mod arithmetic;
mod assemble;
mod calls;
mod counting;
mod expressions;
mod layout;
mod loops;
mod obstacle;
mod outline;
mod places;
mod statements;
mod values;

use std::collections::HashMap;

pub use self::assemble::{Found, Refusal};
use self::layout::Layout;
pub use self::obstacle::Obstacle;
use self::values::{Held, Place, Whole};
use crate::syntax::{self, Name, Statement};
use crate::{Assignment, Loop, Scalar, Sizes, Source, Term};

/// How many expressions one run may evaluate. Unrolling and inlining could multiply them.
const MAX_STEPS: usize = 2_000_000;

/// What a body does, in order.
enum Item {
    Assignment(Assignment),
    Loop(Box<LoopItem>),
    Blocked(Refusal),
    Note(String),
}

struct LoopItem {
    /// With no statements yet.
    header: Result<Loop, Obstacle>,
    /// The sizes that its bounds depend on, as bits.
    sizes: u64,
    line: u32,
    last_line: u32,
    is_implied: bool,
    body: Vec<Item>,
}

struct Variable {
    name: Name,
    layout: Layout,
    held: Held,
}

/// A load or a store.
struct Reference {
    place: Place,
    scalar: Scalar,
}

struct Walk<'a> {
    source: &'a Source,
    given: &'a Sizes,
    /// The named sizes that were met. Their positions are the bits in a [`Whole`].
    sizes: Vec<(String, i64)>,
    variables: Vec<Variable>,
    /// The first has the globals.
    scopes: Vec<HashMap<Name, usize>>,
    /// Variables that are reached through a pointer or a member, such as `grid.nx`.
    paths: HashMap<Name, usize>,
    records: HashMap<Name, Layout>,
    references: Vec<Reference>,
    items: Vec<Item>,
    /// How many loops are open.
    depth: usize,
    /// The condition of the `if` statements around, where it is not known.
    guard: Option<Term>,
    /// A function, and the arguments of each call to it so far.
    watched: Option<(Name, Vec<Vec<Option<Whole>>>)>,
    /// The line of a call that passes one array twice, by the function that is called.
    aliasing_calls: HashMap<Name, u32>,
    steps: usize,
    nesting: usize,
}

/// `body` stands in for the function's own.
pub(crate) fn nests(
    source: &Source,
    function: usize,
    body: Option<&[Statement]>,
    given: &Sizes,
    only: Option<usize>,
) -> Vec<Found> {
    let body = body.unwrap_or(&source.unit.functions[function].body);
    if !syntax::has_loops(body) {
        return Vec::new();
    }
    let mut walk = Walk {
        source,
        given,
        sizes: Vec::new(),
        variables: Vec::new(),
        scopes: Vec::new(),
        paths: HashMap::new(),
        records: HashMap::new(),
        references: Vec::new(),
        items: Vec::new(),
        depth: 0,
        guard: None,
        watched: None,
        aliasing_calls: HashMap::new(),
        steps: 0,
        nesting: 0,
    };
    let arguments = walk.arguments_of(function, 0);
    walk.function(function, body, &arguments);
    let mut found = walk.found(only);
    if let Some(line) = walk.aliasing_calls.get(&source.unit.functions[function].name) {
        let note = format!(
            "The call at line {line} passes one array twice. Here each parameter is an array of its own, which may overstate the traffic."
        );
        found.iter_mut().flat_map(|it| &mut it.nest).for_each(|nest| nest.notes.push(note.clone()));
    }
    found
}
