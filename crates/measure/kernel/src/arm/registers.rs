//! The roles of AArch64's general-purpose registers in generated code.

use super::assembler::X;
use crate::program::{Address, Operand, Register};

/// The function's argument, which points to the frame.
pub const FRAME: X = 0;
/// The counter of a block's loop.
pub const TRIPS: X = 13;
/// The counter of the passes over the arrays.
pub const PASSES: X = 14;
/// The caller's floating-point control register is saved here.
pub const CALLERS_MODES: X = 15;

pub fn pointer(number: usize) -> X {
    1 + number as X
}

pub fn base_and_offset(address: Address) -> (X, i64) {
    (pointer(address.pointer), address.offset)
}

pub fn in_register(operand: Operand) -> Register {
    match operand {
        Operand::Register(register) => register,
        Operand::Memory(_) => unreachable!("only x86 is given operands in memory"),
    }
}
