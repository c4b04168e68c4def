//! The roles of x86-64's general-purpose registers in generated code.

use iced_x86::Register::{
    self, R8, R9, R10, R11, R12, R13, R14, R15, RBP, RBX, RCX, RDI, RDX, RSI,
};

use super::assembler::Arg;
use crate::frame::MAX_POINTERS;

pub const POINTERS: [Register; MAX_POINTERS] =
    [RSI, RDX, R8, R9, R10, R11, RBX, R14, R15, RBP, R13, R12];
/// The registers in [`POINTERS`] from this index on are callee-saved.
pub const FIRST_CALLEE_SAVED: usize = 6;
/// The counter of a block's loop.
pub const TRIPS: Arg = Arg::Register(RCX);

/// An operand in the frame, to which the function's argument in RDI points.
pub fn in_frame(offset: i64) -> Arg {
    Arg::Memory { base: RDI, index: Register::None, scale: 1, displacement: offset }
}
