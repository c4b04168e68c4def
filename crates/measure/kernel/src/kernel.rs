//! A parsed kernel: the body of a loop over `i`, whose iterations are independent.

use eaves_result::Precision;

#[derive(Debug, Clone, PartialEq)]
pub struct Kernel {
    pub name: String,
    /// The text of the comment on the first line.
    pub summary: String,
    /// The statements, joined into one line.
    pub source: String,
    pub precision: Precision,
    /// The size of a cache line.
    pub line_bytes: usize,
    /// The arrays, in order of first appearance.
    pub arrays: Vec<Array>,
    /// The values of the literals and of the read-only scalars.
    pub(crate) constants: Vec<f64>,
    pub(crate) reductions: Vec<Binary>,
    pub(crate) body: Vec<Statement>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    pub name: String,
    pub layout: Layout,
    /// Whether the array holds 32-bit indices instead of floating-point numbers.
    pub holds_indices: bool,
    pub is_read: bool,
    pub is_written: bool,
    /// The constant offsets in its subscripts, ascending.
    pub offsets: Vec<i64>,
}

/// The form of an array's subscripts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// The form `a[stride * i + offset]`, with the stride.
    Strided(usize),
    /// The form `a[k[i]]`, with the position of `k` in [`Kernel::arrays`].
    Indexed(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Element {
    pub array: usize,
    pub offset: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unary {
    Negate,
    Abs,
    Sqrt,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Expr {
    Constant(usize),
    /// The value of the statement with this index.
    Value(usize),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
}

/// Each element is loaded by one statement, just before its first use.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Statement {
    Load(Element),
    Let(Expr),
    Store(Element, Expr),
    /// The index of the reduction, the operator that adds the value to it, and the value. A sum may
    /// also use `Sub`.
    Reduce(usize, Binary, Expr),
}

impl Binary {
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Sub => left - right,
            Self::Mul => left * right,
            Self::Div => left / right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
        }
    }

    /// The identity element, from which a reduction starts.
    pub fn identity(self) -> f64 {
        match self {
            Self::Add | Self::Sub => 0.0,
            Self::Mul | Self::Div => 1.0,
            Self::Min => f64::INFINITY,
            Self::Max => f64::NEG_INFINITY,
        }
    }
}

impl Expr {
    /// Calls `visit` on this expression and on every subexpression.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        match self {
            Self::Unary(_, operand) => operand.walk(visit),
            Self::Binary(_, left, right) => [left, right].iter().for_each(|side| side.walk(visit)),
            Self::Constant(_) | Self::Value(_) => {}
        }
    }
}

impl Statement {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Load(_) => None,
            Self::Let(expr) | Self::Store(_, expr) | Self::Reduce(_, _, expr) => Some(expr),
        }
    }
}

impl Array {
    /// The average distance between the accesses of consecutive iterations, in elements.
    pub fn stride(&self) -> usize {
        match self.layout {
            Layout::Strided(stride) => stride,
            Layout::Indexed(_) => 1,
        }
    }

    /// The number of elements before element 0, which negative offsets reach.
    pub fn lead(&self) -> usize {
        self.offsets[0].min(0).unsigned_abs() as usize
    }

    /// The total number of elements that a loop needs, including [`Self::lead`].
    pub fn length(&self, iterations: usize) -> usize {
        let last = self.offsets[self.offsets.len() - 1].max(0) as usize;
        self.lead() + iterations * self.stride() + (last + 1).saturating_sub(self.stride())
    }
}

impl Kernel {
    pub fn element_bytes(&self, array: &Array) -> usize {
        if array.holds_indices { 4 } else { self.precision.bytes() }
    }

    /// Whether every array is accessed with unit stride.
    pub fn is_contiguous(&self) -> bool {
        self.arrays.iter().all(|array| array.layout == Layout::Strided(1))
    }

    pub fn is_strided(&self) -> bool {
        self.arrays.iter().any(|array| array.stride() > 1)
    }

    pub fn stores(&self) -> bool {
        self.arrays.iter().any(|array| array.is_written)
    }

    /// Whether it has a division or a square root, whose speed depends on the operands.
    pub fn divides(&self) -> bool {
        let is_slow = |expr: &Expr| {
            matches!(expr, Expr::Binary(Binary::Div, ..) | Expr::Unary(Unary::Sqrt, _))
        };
        self.count(is_slow) > 0
    }

    pub fn multiplies(&self) -> bool {
        self.count(|expr| matches!(expr, Expr::Binary(Binary::Mul, ..))) > 0
    }

    /// A conservative test. It is false only for a short calculation on the initial values, which
    /// lie between 1 and 2.
    pub(crate) fn can_underflow(&self) -> bool {
        let is_product = |expr: &Expr| matches!(expr, Expr::Binary(Binary::Mul | Binary::Div, ..));
        let feeds_back = self.arrays.iter().any(|array| array.is_read && array.is_written);
        let reuses_values = self
            .body
            .iter()
            .filter(|step| matches!(step, Statement::Let(_) | Statement::Store(..)))
            .count()
            > 1;
        let products = self.count(is_product);
        products > 2
            || products > 0 && (feeds_back || reuses_values)
            || self.reductions.contains(&Binary::Mul)
            || self.constants.iter().any(|value| !(1e-3..1e3).contains(&value.abs()))
    }

    /// Counts the subexpressions of all statements that satisfy `wanted`.
    pub(crate) fn count(&self, wanted: impl Fn(&Expr) -> bool) -> usize {
        let mut count = 0;
        let exprs = self.body.iter().filter_map(Statement::expr);
        exprs.for_each(|expr| expr.walk(&mut |part| count += usize::from(wanted(part))));
        count
    }
}
