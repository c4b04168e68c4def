//! The types that describe what one x86-64 instruction adds to the counters.

use eaves_shared_counts::{Counter, UnclassifiedKind};
use iced_x86::{Instruction, Register};

use crate::amounts::Amounts;

/// A multiplier that is known only when the instruction runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Factor {
    /// The number of set bits among the lowest `lanes` of an AVX-512 mask.
    MaskBits { mask: Register, lanes: usize },
    /// The number of negative elements among the lowest `lanes` of a vector.
    SignBits { vector: Register, element_bytes: usize, lanes: usize },
    /// The iteration count of a string instruction. One that compares may end early.
    Repeats { count: Register, may_end_early: bool },
}

/// What one execution of an instruction adds to the counters.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effects {
    pub fixed: Amounts,
    pub factor: Option<Factor>,
    /// The amounts that are multiplied by the run-time factor.
    pub scaled: Amounts,
    /// Whether this is vector-unit arithmetic, whose memory operand has one element per lane.
    pub is_arithmetic: bool,
}

impl Effects {
    /// Whether the instruction has FLOPs, even if their number is unknown.
    pub fn has_flops(&self) -> bool {
        let counters =
            Counter::X87.index()..=Counter::Unclassified(UnclassifiedKind::SingleFlops).index();
        self.fixed.all()[counters].iter().any(|&amount| amount != 0)
    }

    pub fn mark_unknown(&mut self, gap: UnclassifiedKind) {
        self.fixed.add(Counter::Unclassified(gap), 1);
    }

    /// Adds `amount` for each unit of the factor. An instruction has one factor at most.
    pub fn add_per(&mut self, factor: Factor, counter: Counter, amount: usize) {
        self.factor = Some(factor);
        self.scaled.add(counter, amount);
    }
}

/// Returns a general-purpose register's bit in a register set, and 0 for any other register.
pub fn register_bit(register: Register) -> u16 {
    if register.is_gpr() { 1 << register.full_register().number() } else { 0 }
}

/// Returns the factor of an instruction that has an AVX-512 mask.
pub fn mask_bits(instruction: &Instruction, lanes: usize) -> Option<Factor> {
    instruction.has_op_mask().then(|| Factor::MaskBits { mask: instruction.op_mask(), lanes })
}
