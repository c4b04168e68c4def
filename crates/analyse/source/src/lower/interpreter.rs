//! The state of the abstract interpreter. The sibling files add a method for each construct.

use std::collections::HashMap;

use super::layout::Layout;
use super::symbolic::SymbolicInt;
use super::values::{Address, Contents};
use crate::syntax::Name;
use crate::{
    Assignment, Loop, NamedSize, Scalar, Sizes, Source, Term, UnsupportedLoop, UnsupportedReason,
};

/// One step of a lowered body.
pub enum Item {
    Assignment(Assignment),
    Loop(Box<LoopItem>),
    Unsupported(UnsupportedLoop),
    Note(String),
}

pub struct LoopItem {
    /// The loop's bounds and step, without statements.
    pub header: Result<Loop, UnsupportedReason>,
    /// The bit set of the named sizes that the bounds depend on.
    pub sizes: u64,
    /// The bit set of the named sizes that decide a condition directly in the body.
    pub deciding: u64,
    pub line: u32,
    pub last_line: u32,
    pub is_implied: bool,
    /// Whether the loop is in a branch that may not be taken.
    pub is_conditional: bool,
    pub body: Vec<Item>,
}

#[derive(Clone)]
pub struct Variable {
    pub name: Name,
    pub layout: Layout,
    pub contents: Contents,
}

/// A load or a store.
pub struct Reference {
    pub address: Address,
    pub scalar: Scalar,
}

/// Interprets one function, and records what each of its loops does.
pub struct Interpreter<'a> {
    pub source: &'a Source,
    pub given: &'a Sizes,
    /// The named sizes seen so far. Their indices are the bit positions in [`SymbolicInt::sizes`].
    pub sizes: Vec<NamedSize>,
    pub variables: Vec<Variable>,
    /// The parameters on entry, or `None` unless all are passed as numbers or addresses.
    pub parameters: Option<Vec<Variable>>,
    /// The open scopes. The first holds the globals.
    pub scopes: Vec<HashMap<Name, usize>>,
    /// The variables that are reached through a pointer or a member, such as `grid.nx`.
    pub paths: HashMap<Name, usize>,
    pub records: HashMap<Name, Layout>,
    pub references: Vec<Reference>,
    pub items: Vec<Item>,
    /// The number of enclosing loops.
    pub depth: usize,
    /// The combined condition of the enclosing `if` statements, if its value is unknown.
    pub guard: Option<Term>,
    /// The bit set of the named sizes that have decided a condition in the current loop's body.
    pub deciding: u64,
    /// The function whose call sites are being examined.
    pub watched: Option<WatchedCallee>,
    pub steps: usize,
    pub nesting: usize,
}

/// What a call site reveals about an argument.
#[derive(Clone, PartialEq)]
pub enum KnownArgument {
    SymbolicInt(SymbolicInt),
    /// A pointer that aliases the earlier argument at `position`, at an offset in bytes.
    Alias {
        position: usize,
        offset: i64,
    },
}

/// A function whose arguments are being collected from its call sites.
pub struct WatchedCallee {
    pub name: Name,
    /// The arguments of each call so far.
    pub calls: Vec<Vec<Option<KnownArgument>>>,
}
