//! What one instruction adds to the counters.

use eaves_ledger::{Counter, Gap};
use iced_x86::{FlowControl, Instruction, InstructionInfo, Mnemonic, Register};

use crate::{accesses, flops};

/// An amount for each counter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Amounts([u32; Counter::COUNT]);

impl Amounts {
    pub fn add(&mut self, counter: Counter, amount: usize) {
        self.0[counter.index()] += amount as u32;
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, amount)| *sum += amount);
    }

    pub fn of(&self, counter: Counter) -> u32 {
        self.0[counter.index()]
    }

    /// In the order of [`Counter::index`].
    pub fn all(&self) -> [u32; Counter::COUNT] {
        self.0
    }
}

/// A number that is known only when the instruction runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Factor {
    /// The bits set among the lowest `lanes` of an AVX-512 mask.
    MaskBits { mask: Register, lanes: usize },
    /// The negative elements among the lowest `lanes` of a vector.
    SignBits { vector: Register, element_bytes: usize, lanes: usize },
    /// The count of a string instruction. `may_end_early` for those that compare.
    Repeats { count: Register, may_end_early: bool },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effects {
    pub fixed: Amounts,
    pub factor: Option<Factor>,
    /// Multiplied by the factor.
    pub scaled: Amounts,
}

impl Effects {
    /// `eax` is that register's value, where the block has just set it to a constant.
    pub fn of(instruction: &Instruction, info: &InstructionInfo, eax: Option<u32>) -> Self {
        let mut effects = Self::default();
        effects.fixed.add(Counter::Instructions, 1);
        if instruction.is_invalid() {
            Gap::ALL.into_iter().for_each(|gap| effects.leave(gap));
            return effects;
        }
        effects.fixed.add(Counter::Branches, is_branch(instruction).into());
        let is_arithmetic = flops::count(instruction, &mut effects);
        accesses::count(instruction, info, is_arithmetic, eax, &mut effects);
        effects
    }

    pub fn leave(&mut self, gap: Gap) {
        self.fixed.add(Counter::Unclassified(gap), 1);
    }

    /// Adds `amount` for each unit of the factor. An instruction has one factor at most.
    pub fn add_per(&mut self, factor: Factor, counter: Counter, amount: usize) {
        self.factor = Some(factor);
        self.scaled.add(counter, amount);
    }
}

/// The factor of an instruction with an AVX-512 mask.
pub fn mask_bits(instruction: &Instruction, lanes: usize) -> Option<Factor> {
    instruction.has_op_mask().then(|| Factor::MaskBits { mask: instruction.op_mask(), lanes })
}

fn is_branch(instruction: &Instruction) -> bool {
    use FlowControl::*;
    matches!(
        instruction.flow_control(),
        UnconditionalBranch | IndirectBranch | ConditionalBranch | Return | Call | IndirectCall
    ) && !matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Sysenter)
}

/// The mnemonic in lower case. Names are more regular than opcodes.
pub struct Spelling(eaves_ledger::sys::Text<32>);

impl Spelling {
    pub fn of(instruction: &Instruction) -> Self {
        let mut text = eaves_ledger::sys::Text::new(format_args!("{:?}", instruction.mnemonic()));
        text.make_ascii_lowercase();
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        core::str::from_utf8(self.0.as_bytes()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests;
