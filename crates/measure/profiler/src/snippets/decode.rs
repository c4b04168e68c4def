//! Describes x86-64 instructions by what they need of a core.

use eaves_profile::snippets::{Execution, FIRST_VECTOR, Instruction, Operation, Registers};
use eaves_shared_profile::{InstructionRecord, Unit};
use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};

use crate::counts::{precision_of, width_of};

const FIRST_MASK: u32 = 48;
const FLAGS: Registers = 1 << 56;

fn bit(register: Register) -> Registers {
    match register {
        _ if register.is_gpr() => 1 << register.full_register().number(),
        _ if register.is_vector_register() => 1 << (FIRST_VECTOR + register.number() as u32),
        _ if register.is_k() => 1 << (FIRST_MASK + register.number() as u32),
        _ => 0,
    }
}

/// Decodes a basic block. `records` has what the engine knows of each instruction.
pub fn block(bytes: &[u8], records: impl Iterator<Item = InstructionRecord>) -> Vec<Instruction> {
    let decoded = Vec::from_iter(Decoder::new(64, bytes, DecoderOptions::NONE));
    let mut analyser = InstructionInfoFactory::new();
    let described =
        decoded.iter().zip(records).map(|(it, record)| describe(it, &record, &mut analyser));
    let mut block: Vec<_> = described.collect();
    if let ([.., comparison, branch], [.., first, _]) = (&mut block[..], &decoded[..])
        && branch.execution == Execution::Branch
        && comparison.stores == 0
        && fuses_with_branch(first.mnemonic())
    {
        comparison.slots = 0;
    }
    block
}

fn fuses_with_branch(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic, Cmp | Test | Add | Sub | And | Inc | Dec)
}

fn describe(
    decoded: &iced_x86::Instruction,
    record: &InstructionRecord,
    analyser: &mut InstructionInfoFactory,
) -> Instruction {
    let (info, mut own) = (analyser.info(decoded), Instruction::default());
    for used in info.used_registers() {
        // A core keeps track of the stack pointer while it decodes.
        let is_tracked = used.register() == Register::RSP && decoded.is_stack_instruction();
        let is_partial = used.register().size() < 4 && used.register().is_gpr();
        let (reads, writes) = match used.access() {
            OpAccess::Read | OpAccess::CondRead => (true, false),
            OpAccess::Write => (is_partial, true),
            _ => (true, !is_tracked),
        };
        own.reads |= if reads { bit(used.register()) } else { 0 };
        own.writes |= if writes { bit(used.register()) } else { 0 };
        own.is_vector |= used.register().is_vector_register() || used.register().is_k();
    }
    own.reads |= if decoded.rflags_read() != 0 { FLAGS } else { 0 };
    own.writes |= if decoded.rflags_modified() != 0 { FLAGS } else { 0 };
    own.address_registers =
        info.used_memory().iter().fold(0, |set, it| set | bit(it.base()) | bit(it.index()));
    let lanes = info.used_memory().iter().find(|it| it.vsib_size() != 0).map_or(0, |it| {
        let data = (0..decoded.op_count()).map(|operand| decoded.op_register(operand).size()).max();
        (it.index().size() / it.vsib_size() as usize)
            .min(data.unwrap_or(0) / it.memory_size().size()) as u8
    });
    own.loads = record.fixed.loads + lanes * record.per_unit.loads;
    own.stores = record.fixed.stores + lanes * record.per_unit.stores;
    // A masked access has only active lanes, but takes a port once.
    own.loads = own.loads.max(record.per_unit.loads.min(1));
    own.stores = own.stores.max(record.per_unit.stores.min(1));
    own.execution = execution(decoded, record, &own);
    let is_update = own.loads != 0 && own.stores != 0;
    own.slots = 1 + u8::from(is_update) + 2 * lanes;
    own
}

fn execution(
    decoded: &iced_x86::Instruction,
    record: &InstructionRecord,
    own: &Instruction,
) -> Execution {
    use Mnemonic::*;
    let name = format!("{:?}", decoded.mnemonic()).to_lowercase();
    let is_x87 = |it: &CpuidFeature| {
        matches!(it, CpuidFeature::FPU | CpuidFeature::FPU287 | CpuidFeature::FPU387)
    };
    let has_memory = (0..decoded.op_count()).any(|it| decoded.op_kind(it) == OpKind::Memory);
    if let Some(Unit::Vector(precision, width)) = record.unit {
        let operation = match record {
            _ if record.is_fused => Operation::Fma,
            _ if record.divides => Operation::Divide,
            _ if name.contains("rsqrt") || name.contains("rcp") || name.contains("mul") => {
                Operation::Multiply
            }
            _ if record.takes_root => Operation::Root,
            _ => Operation::Add,
        };
        return Execution::Arithmetic(operation, precision_of(precision), width_of(width));
    }
    match decoded.mnemonic() {
        _ if decoded.flow_control() == FlowControl::ConditionalBranch => Execution::Branch,
        Call => Execution::Call,
        Jmp | Ret => Execution::Jump,
        _ if decoded.has_lock_prefix() => Execution::Atomic,
        Xchg if has_memory => Execution::Atomic,
        Mfence => Execution::Atomic,
        _ if decoded.is_string_instruction() => Execution::String,
        _ if decoded.cpuid_features().iter().any(is_x87) || record.has_unknown_flops => {
            Execution::Unknown
        }
        Cpuid | Rdtsc | Rdtscp | Rdrand | Rdseed | Pause | Lfence | Sfence | Ldmxcsr | Vldmxcsr
        | Xsave | Xsavec | Xrstor => Execution::Unknown,
        Nop | Endbr64 | Push | Pop | Vzeroupper => Execution::None,
        _ if name.starts_with("prefetch") => Execution::None,
        _ if own.is_vector => own.vector_execution(&name, has_memory),
        Mov => Execution::None,
        Movzx | Movsx | Movsxd if has_memory => Execution::None,
        Xor | Sub if own.reads == 0 => Execution::None,
        Imul | Mul | Mulx | Crc32 | Bsf | Bsr | Pdep | Pext => Execution::IntegerMultiply,
        Div | Idiv => Execution::IntegerDivide,
        _ => Execution::Integer,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> Vec<Instruction> {
        block(bytes, std::iter::repeat(InstructionRecord::default()))
    }

    #[test]
    fn renaming_alone_does_moves_and_zeroing() {
        // mov %rax,%rbx; xor %eax,%eax; vxorps %xmm0,%xmm0,%xmm0; vmovapd %ymm1,%ymm2; push %rbx
        let block = decode(b"\x48\x89\xc3\x31\xc0\xc5\xf8\x57\xc0\xc5\xfd\x28\xd1\x53");
        assert_eq!(Vec::from_iter(block.iter().map(|it| it.execution)), [Execution::None; 5]);
        assert_eq!([block[1].reads, block[2].reads, block[4].writes], [0; 3]);
    }

    #[test]
    fn vector_instructions_are_told_apart_by_their_units() {
        // vunpckhpd %xmm0,%xmm0,%xmm1; vextractf128 $1,%ymm0,%xmm1; vmovq %xmm0,%rax; vcvttsd2si %xmm0,%eax; orpd %xmm1,%xmm0
        let block = decode(b"\xc5\xf9\x15\xc8\xc4\xe3\x7d\x19\xc1\x01\xc4\xe1\xf9\x7e\xc0\xc5\xfb\x2c\xc0\x66\x0f\x56\xc1");
        use Execution::*;
        assert_eq!(
            Vec::from_iter(block.iter().map(|it| it.execution)),
            [Shuffle, Permute, Permute, Convert, VectorLogic]
        );
    }

    #[test]
    fn a_comparison_shares_its_slot_with_the_branch_that_reads_its_flags() {
        // cmp %rax,%rbx; jne
        let [comparison, branch] = &decode(b"\x48\x39\xc3\x75\x00")[..] else { panic!() };
        assert_eq!(
            (comparison.slots, branch.slots, comparison.writes & branch.reads),
            (0, 1, FLAGS)
        );
    }
}
