//! The state of the Fortran front end: its open scopes and constructs.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::dialect::Dialect;
use crate::syntax::{Declaration, Expr, Loop, Name, Statement, TranslationUnit, Type};

/// The type that an `implicit` statement gives to names that start with one of these letters.
pub struct ImplicitRule {
    pub letters: RangeInclusive<char>,
    pub of_type: Type,
}

/// A pointer or an `associate` name, with the tokens of its current target.
pub struct Alias {
    pub name: String,
    pub target: Vec<String>,
}

/// A module, program, procedure or derived type.
#[derive(Default)]
pub struct Scope {
    pub name: Name,
    pub is_type: bool,
    pub parameters: Vec<Name>,
    /// Whether a parameter is passed by value or through a descriptor.
    pub has_special_arguments: bool,
    pub declared: Vec<Declaration>,
    /// The index of each name's first declaration in `declared`.
    pub positions: HashMap<Name, usize>,
    /// The number of the unit's globals that the scope has imported.
    pub globals_seen: usize,
    /// The shapes that `allocate` statements have set so far.
    pub allocated: HashMap<Name, Type>,
    pub implicit: Vec<ImplicitRule>,
    /// The active aliases, oldest first.
    pub aliases: Vec<Alias>,
    pub body: Vec<Statement>,
    /// Whether the scope contains procedures, which see its variables by host association.
    pub is_host: bool,
    pub is_module: bool,
}

impl Scope {
    pub fn declare(&mut self, declaration: Declaration) {
        self.positions.entry(declaration.name.clone()).or_insert(self.declared.len());
        self.declared.push(declaration);
    }
}

pub struct Reader {
    pub unit: TranslationUnit,
    pub file: Name,
    /// The open scopes; never empty. The first stands for a main program without a `program`
    /// statement.
    pub scopes: Vec<Scope>,
    pub open: Vec<OpenConstruct>,
    pub kinds: HashMap<String, u8>,
    pub dialect: Dialect,
    pub directives: Vec<String>,
    /// The directives of the enclosing OpenMP parallel and workshare regions.
    pub regions: Vec<String>,
    /// The number of open interface blocks.
    pub interfaces: usize,
    pub is_too_deep: bool,
    /// The first line of the current statement.
    pub line: u32,
    pub last_line: u32,
}

/// A construct whose `end` has not been reached.
pub struct OpenConstruct {
    pub kind: ConstructKind,
    pub body: Vec<Statement>,
}

pub enum ConstructKind {
    /// A loop. `do concurrent` and `forall` have several headers, outermost first.
    Do {
        headers: Vec<Loop>,
        mask: Option<Expr>,
        label: Option<u32>,
    },
    /// An `if` construct. `is_chained` marks an `else if`, which ends together with its `if`.
    If {
        condition: Expr,
        then: Option<Vec<Statement>>,
        is_chained: bool,
    },
    /// An `associate` construct, with the number of aliases that were active before it.
    Associate(usize),
    Other(Statement),
}
