//! Classifies the instructions of an x86-64 basic block: what each adds to the counters, and which
//! registers and memory it uses.

use alloc::vec::Vec;

use eaves_shared_counts::{Counter, UnclassifiedKind};
use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess,
    Register, UsedMemory,
};

use super::effects::{Effects, register_bit};
use super::{accesses, flops};

impl Effects {
    /// Classifies an instruction. `eax` is that register's value, if the block has just set it to a
    /// constant.
    pub fn of(instruction: &Instruction, info: &InstructionInfo, eax: Option<u32>) -> Self {
        let mut effects = Self::default();
        effects.fixed.add(Counter::Instructions, 1);
        if instruction.is_invalid() {
            UnclassifiedKind::ALL.into_iter().for_each(|gap| effects.mark_unknown(gap));
            return effects;
        }
        effects.fixed.add(Counter::Branches, is_branch(instruction).into());
        effects.is_arithmetic = flops::count(instruction, &mut effects);
        accesses::count(instruction, info, effects.is_arithmetic, eax, &mut effects);
        effects
    }
}

/// An instruction, with everything that is known about it within its block.
pub struct AnalysedInstruction<'a> {
    pub instruction: &'a Instruction,
    pub effects: Effects,
    pub memory: Vec<UsedMemory>,
    /// The general-purpose registers that it uses, as a set of [`register_bit`]s.
    pub used_registers: u16,
    pub written_registers: u16,
    eax: Option<u32>,
}

impl<'a> AnalysedInstruction<'a> {
    /// Analyses a basic block. `keeps_memory` keeps the memory operands, which tracing needs.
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

fn is_branch(instruction: &Instruction) -> bool {
    use FlowControl::*;
    matches!(
        instruction.flow_control(),
        UnconditionalBranch | IndirectBranch | ConditionalBranch | Return | Call | IndirectCall
    ) && !matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Sysenter)
}

#[cfg(test)]
mod tests;
