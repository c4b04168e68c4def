//! Passes a program to the back end of its architecture.

use eaves_result::Architecture;

use crate::program::{Encoded, Program};

/// `with_text` also asks for a listing of the instructions.
pub fn encode(program: &Program, with_text: bool) -> Encoded {
    match program.target.arch {
        Architecture::X86_64 => crate::x86::encode(program, with_text),
        Architecture::Aarch64 => crate::arm::encode(program, with_text),
    }
}
