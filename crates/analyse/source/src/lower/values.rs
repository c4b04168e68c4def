//! The abstract values of the interpreter: numbers, addresses and the contents of variables.

use std::rc::Rc;

use super::layout::Layout;
use super::symbolic::{Resolved, SymbolicInt};
use crate::syntax::Name;
use crate::{Affine, Term, UnsupportedReason};

/// A number: the code that computes it, and its symbolic value if that is known.
#[derive(Debug, Clone)]
pub struct Number {
    pub term: Term,
    pub symbolic: Resolved<SymbolicInt>,
}

#[derive(Debug, Clone)]
pub enum Value {
    Number(Number),
    /// A pointer, with the address that it holds.
    Pointer(Address),
}

/// What is known about a variable's value. An array or a record holds a pointer to itself.
#[derive(Debug, Clone)]
pub enum Contents {
    SymbolicInt(Resolved<SymbolicInt>),
    Pointer(Address),
    Nothing,
}

/// A memory object, from whose start offsets are measured.
#[derive(Debug, Clone, PartialEq)]
pub struct Base {
    pub name: Name,
    /// The index of the variable, which distinguishes variables with the same name.
    pub variable: usize,
    pub bytes: Option<i64>,
    pub may_alias: bool,
    /// The loop in which the base address changes, if there is one.
    pub moves_in: Option<AddressChange>,
}

/// A loop in which a base address changes.
/// A symbolic address, with the layout of the object there.
#[derive(Debug, Clone, PartialEq)]
pub struct AddressChange {
    pub depth: usize,
    pub why: UnsupportedReason,
}

#[derive(Debug, Clone)]
pub struct Address {
    pub base: Rc<Base>,
    /// The subscripts whose strides are not declared, as in `double **` or `a(:,:)`, outermost
    /// first.
    pub rows: Vec<Affine>,
    /// The offset in bytes within the last row.
    pub offset: Affine,
    pub layout: Layout,
    /// The access path as written, such as `grid.nx`, as long as all its subscripts are constant.
    pub path: Option<Name>,
    pub sizes: u64,
}

impl Base {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.variable, &self.name) == (other.variable, &other.name)
    }
}

impl Address {
    pub fn new(base: Base, layout: Layout) -> Self {
        let path = Some(base.name.clone());
        Self {
            base: base.into(),
            rows: Vec::new(),
            offset: Affine::default(),
            layout,
            path,
            sizes: 0,
        }
    }

    /// Advances the address by `index` elements.
    pub fn shifted(mut self, index: &SymbolicInt) -> Resolved<Self> {
        let by = index.affine()?;
        match self.layout.bytes() {
            Some(bytes) => {
                self.offset = self.offset.plus(&by, bytes).ok_or(UnsupportedReason::TooLarge)?
            }
            None => {
                self.layout.check(&self.base.name)?;
                self.rows.push(by);
            }
        }
        self.sizes |= index.sizes | self.layout.sizes();
        self.path =
            self.path.zip(by.as_constant()).map(|(path, index)| format!("{path}[{index}]").into());
        Ok(self)
    }

    /// The distance in bytes from another address, if both are in the same object and row.
    pub fn offset_from(&self, other: &Self) -> Option<Affine> {
        (self.base == other.base && self.rows == other.rows)
            .then(|| self.offset.plus(&other.offset, -1))?
    }
}
