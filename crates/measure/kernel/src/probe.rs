//! Generates loops of a single arithmetic instruction, to measure its throughput or its latency.

use eaves_result::Precision;

use crate::code::Code;
use crate::encode::encode;
use crate::frame::{Frame, Slot};
use crate::kernel::{Binary, Unary};
use crate::program::{Block, Fused, Memory, Op, Operand, Program, Register};
use crate::target::Target;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Add,
    Mul,
    Fma,
    Div,
    Sqrt,
}

/// The number of dependency chains in the loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chains {
    /// Each instruction depends on the previous one, which measures latency. A square root also
    /// depends on a multiplication, which keeps its operand from converging to 1, a fast special
    /// case.
    One,
    /// There are enough independent chains to measure throughput.
    Many,
}

/// Each pair of operands is used alternately, so that values neither drift nor become round.
const ADDENDS: [f64; 2] = [1.37, -1.37];
const FACTORS: [f64; 2] = [1.37, 1.0 / 1.37];

impl Operation {
    pub const ALL: [Self; 5] = [Self::Add, Self::Mul, Self::Fma, Self::Div, Self::Sqrt];

    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Mul => "mul",
            Self::Fma => "fma",
            Self::Div => "div",
            Self::Sqrt => "sqrt",
        }
    }

    /// Generates a loop in which one pass executes the operation `block_iterations` times. Returns
    /// `None` if the ISA lacks the operation.
    pub fn probe(self, target: Target, precision: Precision, chains: Chains) -> Option<Code> {
        if self == Self::Fma && !target.isa.has_fma() {
            return None;
        }
        let count = if chains == Chains::One { 1 } else { target.chains() };
        let [first, second, start] = [0, 1, 2].map(|n| (count + n) as Register);
        let mut frame = Frame::blank(precision);
        let operands = if matches!(self, Self::Add | Self::Fma) { ADDENDS } else { FACTORS };
        for (number, value) in operands.into_iter().chain([1.61]).enumerate() {
            frame.fill(Slot::Constant(number), precision, value);
        }
        let load = |to, number| Op::Load { to, from: Memory::Slot(Slot::Constant(number)) };
        let chain_starts = (0..count as Register).map(|to| load(to, 2));
        let before = chain_starts.chain([load(first, 0), load(second, 1), load(start, 2)]);

        let block_iterations = 8 * target.chains();
        let ops = (0..block_iterations).flat_map(|n| {
            let to = (n % count) as Register;
            let right = Operand::Register([first, second][n / count % 2]);
            let binary = |operator| Op::Binary { operator, to, left: to, right };
            let root = |from| Op::Unary { operator: Unary::Sqrt, to, from };
            match (self, chains) {
                (Self::Add, _) => vec![binary(Binary::Add)],
                (Self::Mul, _) => vec![binary(Binary::Mul)],
                (Self::Div, _) => vec![binary(Binary::Div)],
                (Self::Fma, _) => vec![Op::Fma { form: Fused::Add, sum: to, left: start, right }],
                (Self::Sqrt, Chains::One) => vec![root(to), binary(Binary::Mul)],
                (Self::Sqrt, Chains::Many) => vec![root(start)],
            }
        });
        let program = Program {
            target,
            precision,
            pointers: Vec::new(),
            scratch: [0; 2],
            before: before.collect(),
            after: Vec::new(),
            pass: vec![Block { ops: ops.collect(), trips: 1, ..Block::default() }],
            main_block: 0,
            needs_store_fence: false,
            flushes_to_zero: true,
        };
        let bytes = encode(&program, false).bytes;
        Some(Code { bytes, program, frame, reductions: Vec::new(), block_iterations })
    }
}
