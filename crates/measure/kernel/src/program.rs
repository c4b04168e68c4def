//! What both architectures encode: straight-line operations on numbered registers, in counted loops.

use crate::Target;
use crate::frame::Slot;
use crate::kernel::{Binary, Unary};
use eaves_result::Precision;

pub type Register = u8;

/// Bytes from one of the program's pointers.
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
    /// Lanes lie this many bytes apart.
    Strided(Address, usize),
    /// Lanes lie at 32-bit indices from a pointer.
    Indexed {
        base: usize,
        indices: Address,
    },
}

/// Only x86 gets operands in memory, and only slots and contiguous ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Memory(Memory),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fused {
    /// sum + product
    Add,
    /// sum − product
    SubtractProduct,
    /// product − sum
    SubtractSum,
}

/// `to` never equals the right operand of a `Binary`, unless it is also the left one.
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

#[derive(Debug, Clone, Default)]
pub struct Block {
    /// Whether it works on one element at a time.
    pub is_scalar: bool,
    pub ops: Vec<Op>,
    pub trips: usize,
    /// Bytes to add to each pointer after each trip.
    pub steps: Vec<i64>,
}

#[derive(Debug, Clone)]
pub struct Program {
    pub target: Target,
    pub precision: Precision,
    /// Where each pointer starts in each pass: the number of an array, and bytes into it.
    pub pointers: Vec<(usize, i64)>,
    /// Two registers that the encoder may use for lanes that are not contiguous.
    pub scratch: [Register; 2],
    /// Vector operations before the first pass, and after the last.
    pub before: Vec<Op>,
    pub after: Vec<Op>,
    pub pass: Vec<Block>,
    /// The block that a listing shows.
    pub main_block: usize,
    pub needs_store_fence: bool,
    /// Whether subnormal numbers are read and written as zero, so that they cost no time.
    /// Changing that mode takes about as long as a short pass.
    pub flushes_to_zero: bool,
}

/// Machine code, and the text of all its instructions.
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub text: Vec<String>,
    /// The lines of the main block.
    pub main_lines: std::ops::Range<usize>,
}

impl Program {
    pub fn encode(&self, with_text: bool) -> Encoded {
        match self.target.arch {
            eaves_result::Architecture::X86_64 => crate::x86::encode(self, with_text),
            eaves_result::Architecture::Aarch64 => crate::arm::encode(self, with_text),
        }
    }

    pub fn lanes(&self, is_scalar: bool) -> usize {
        if is_scalar { 1 } else { self.target.lanes(self.precision) }
    }
}
