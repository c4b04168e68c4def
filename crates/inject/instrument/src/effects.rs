//! What one instruction adds to the counters.

use alloc::vec::Vec;

use eaves_shared_counts::{Counter, Gap};
use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess,
    Register, UsedMemory,
};

pub use crate::amounts::Amounts;
use crate::{accesses, flops};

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
    /// Vector-unit arithmetic, whose memory operand has one element per lane.
    is_arithmetic: bool,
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
        effects.is_arithmetic = flops::count(instruction, &mut effects);
        accesses::count(instruction, info, effects.is_arithmetic, eax, &mut effects);
        effects
    }

    /// Also where they cannot be told.
    pub fn has_flops(&self) -> bool {
        let counters = Counter::X87.index()..=Counter::Unclassified(Gap::SingleFlops).index();
        self.fixed.all()[counters].iter().any(|&amount| amount != 0)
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

/// An instruction of a block, with all that is known of it there.
pub struct Analysed<'a> {
    pub instruction: &'a Instruction,
    pub effects: Effects,
    pub memory: Vec<UsedMemory>,
    /// Of the general registers, each as [`register_bit`].
    pub used_registers: u16,
    pub written_registers: u16,
    eax: Option<u32>,
}

impl<'a> Analysed<'a> {
    /// `keeps_memory` is for a run that needs addresses.
    pub fn block(instructions: &'a [Instruction], keeps_memory: bool) -> Vec<Self> {
        let (mut analyser, mut next_eax) = (InstructionInfoFactory::new(), None);
        let analyse = |instruction: &'a Instruction| {
            let (info, eax) = (analyser.info(instruction), next_eax);
            next_eax = constant_in_eax(instruction, info, eax);
            let registers = |wanted: fn(OpAccess) -> bool| {
                let used = info.used_registers().iter().filter(|used| wanted(used.access()));
                used.fold(0, |set, used| set | register_bit(used.register()))
            };
            Self {
                instruction,
                effects: Effects::of(instruction, info, eax),
                memory: if keeps_memory { info.used_memory().to_vec() } else { Vec::new() },
                used_registers: registers(|_| true),
                written_registers: registers(|access| {
                    !matches!(access, OpAccess::Read | OpAccess::CondRead)
                }),
                eax,
            }
        };
        instructions.iter().map(analyse).collect()
    }

    pub fn extent(&self, memory: &UsedMemory) -> accesses::Extent {
        accesses::extent(self.instruction, memory, self.effects.is_arithmetic, self.eax)
    }
}

/// For a set of general registers. 0 for any other register.
pub fn register_bit(register: Register) -> u16 {
    if register.is_gpr() { 1 << register.full_register().number() } else { 0 }
}

fn constant_in_eax(
    instruction: &Instruction,
    info: &InstructionInfo,
    before: Option<u32>,
) -> Option<u32> {
    if instruction.code() == Code::Mov_r32_imm32 && instruction.op0_register() == Register::EAX {
        return Some(instruction.immediate32());
    }
    let only_read = |used: &iced_x86::UsedRegister| {
        used.register().full_register() != Register::RAX || used.access() == OpAccess::Read
    };
    before.filter(|_| info.used_registers().iter().all(only_read))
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
pub struct Spelling(eaves_sys::sys::Text<32>);

impl Spelling {
    pub fn of(instruction: &Instruction) -> Self {
        let mut text = eaves_sys::sys::Text::new(format_args!("{:?}", instruction.mnemonic()));
        text.make_ascii_lowercase();
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        core::str::from_utf8(self.0.as_bytes()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests;
