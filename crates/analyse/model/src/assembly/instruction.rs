//! A decoded instruction, in a form that does not depend on the architecture.

use eaves_machine::Operation;
use eaves_result::Precision;

use super::linear::LinearForm;

/// The name under which the condition flags count as a register.
pub(super) const FLAGS: &str = "flags";

/// An instruction, with what it reads, writes and computes.
#[derive(Debug, Clone, Default)]
pub struct Instruction {
    pub text: String,
    /// The same arithmetic with a register in place of its memory operand.
    pub register_form: Option<String>,
    /// The floating-point operation. Only x86-64 instructions are classified.
    pub arithmetic: Option<Arithmetic>,
    /// The registers and spill slots that it reads. A register has one name for all its widths.
    pub(super) reads: Vec<String>,
    pub(super) writes: Vec<String>,
    /// The registers that it sets to a linear expression of the old values, with that expression.
    pub(super) sets: Vec<(String, LinearForm)>,
    /// The address that it accesses, unless that is on the stack.
    pub(super) address: Option<LinearForm>,
    pub(super) loaded_bytes: i64,
    pub(super) stored_bytes: i64,
    pub(super) flops: i64,
    /// Whether it only copies one register to another.
    pub(super) is_move: bool,
    pub(super) flow: ControlFlow,
    /// Whether it comes from the source lines of the loop that is searched for.
    pub(super) is_from_loop_lines: bool,
}

/// What a floating-point instruction computes.
#[derive(Debug, Clone, Copy)]
pub struct Arithmetic {
    pub operation: Operation,
    pub precision: Precision,
    pub lanes: u32,
}

/// Where execution continues after an instruction.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum ControlFlow {
    #[default]
    Next,
    /// A conditional jump to a label.
    Branch(String),
    Jump(String),
    Call,
    Return,
}

impl Instruction {
    pub(super) fn callee(&self) -> Option<&str> {
        let operand =
            self.text.split_whitespace().nth(1).filter(|_| self.flow == ControlFlow::Call)?;
        operand.trim_start_matches('*').split('@').next()
    }
}
