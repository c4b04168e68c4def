//! The intermediate representation that both back ends encode: counted loops of straight-line
//! operations on numbered vector registers.

use eaves_result::Precision;

use crate::frame::Slot;
use crate::kernel::{Binary, Unary};
use crate::target::Target;

pub type Register = u8;

/// A byte offset from one of the program's pointers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub pointer: usize,
    pub offset: i64,
}

impl Address {
    pub fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as i64, ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Slot(Slot),
    Contiguous(Address),
    /// The lanes are this many bytes apart.
    Strided(Address, usize),
    /// The lanes are at 32-bit indices from the pointer `base`.
    Indexed {
        base: usize,
        indices: Address,
    },
}

/// Only x86 has memory operands, and they are always frame slots or contiguous.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Memory(Memory),
}

/// The form of a fused multiply-add.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fused {
    /// sum + product
    Add,
    /// sum − product
    SubtractProduct,
    /// product − sum
    SubtractSum,
}

/// An operation. In a `Binary`, `to` equals the right operand only if it also equals the left one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Load { to: Register, from: Memory },
    Store { from: Register, to: Memory, non_temporal: bool },
    Move { to: Register, from: Register },
    Unary { operator: Unary, to: Register, from: Register },
    Binary { operator: Binary, to: Register, left: Register, right: Operand },
    Fma { form: Fused, sum: Register, left: Register, right: Operand },
    Prefetch(Address),
}

/// A counted loop. With one trip, it is straight-line code.
#[derive(Debug, Clone, Default)]
pub struct Block {
    /// Whether it works on one element at a time.
    pub is_scalar: bool,
    pub ops: Vec<Op>,
    pub trips: usize,
    /// The number of bytes that are added to each pointer after each trip.
    pub steps: Vec<i64>,
}

/// The address at which a pointer starts in each pass.
#[derive(Debug, Clone, Copy)]
pub struct PointerStart {
    pub array: usize,
    /// The distance from the array's element 0, in bytes.
    pub offset: i64,
}

#[derive(Debug, Clone)]
pub struct Program {
    pub target: Target,
    pub precision: Precision,
    pub pointers: Vec<PointerStart>,
    /// Two registers that the encoder may use for strided and indexed accesses.
    pub scratch: [Register; 2],
    /// The vector operations that run before the first pass.
    pub before: Vec<Op>,
    /// The vector operations that run after the last pass.
    pub after: Vec<Op>,
    pub pass: Vec<Block>,
    /// The index of the block that a listing shows.
    pub main_block: usize,
    pub needs_store_fence: bool,
    /// Whether subnormal numbers are flushed to zero, so that they cost no time. Switching that
    /// mode takes about as long as a short pass.
    pub flushes_to_zero: bool,
}

/// Machine code, and the text of all its instructions.
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub text: Vec<String>,
    /// The lines of `text` that belong to the main block.
    pub main_lines: std::ops::Range<usize>,
}

impl Program {
    pub fn lanes(&self, is_scalar: bool) -> usize {
        if is_scalar { 1 } else { self.target.lanes(self.precision) }
    }
}
