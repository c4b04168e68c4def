//! Runs through a function with numbers for its sizes, and notes what each loop does.
//!
//! Whole numbers and pointers are followed as affine forms of the loop variables. So it makes no
//! difference whether an address comes from subscripts, a flat index, a member or a moving pointer.

mod arithmetic;
mod assemble;
mod calls;
mod complex;
mod counting;
mod entry;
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
use self::calls::Passed;
pub use self::entry::{Argument, Call};
use self::layout::Layout;
pub use self::obstacle::Obstacle;
use self::values::{Held, Place};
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
    /// The sizes that decide a condition in its own body, as bits.
    deciding: u64,
    line: u32,
    last_line: u32,
    is_implied: bool,
    /// Whether it stands in a branch that may not be taken.
    is_conditional: bool,
    body: Vec<Item>,
}

#[derive(Clone)]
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
    /// The named sizes that were met. Their positions are the bits in a [`values::Whole`].
    sizes: Vec<(String, i64)>,
    variables: Vec<Variable>,
    /// As the function gets them. `None` if they are not all passed as numbers or addresses.
    parameters: Option<Vec<Variable>>,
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
    /// The sizes that have decided a condition in the open loop's body, as bits.
    deciding: u64,
    /// A function, and the arguments of each call to it so far.
    watched: Option<(Name, Vec<Vec<Option<Passed>>>)>,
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
    let arguments = walk.arguments_of(function, 0);
    walk.function(function, body, &arguments);
    walk.found(only)
}
