//! Decodes the program's basic blocks, and decides which instructions may run in a window.

use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory};
use iced_x86::{Mnemonic, OpAccess, OpKind, Register};

const MAX_INSTRUCTIONS: usize = 128;
/// A block is at most this long.
pub const MAX_BYTES: usize = 1024;

/// Decodes up to the first branch. The block ends before an instruction that must run natively, so it
/// may be empty. In writable code it also ends after a store, which may have changed what follows.
pub fn block(code: &[u8], address: u64, is_writable: bool) -> Vec<Instruction> {
    let (mut block, mut analyser) = (Vec::new(), InstructionInfoFactory::new());
    let decoder = Decoder::with_ip(64, code, address, DecoderOptions::NONE);
    for instruction in decoder.into_iter().take(MAX_INSTRUCTIONS).take_while(can_be_moved) {
        block.push(instruction);
        let mut stores = || {
            let reads = [OpAccess::Read, OpAccess::CondRead];
            let accesses = analyser.info(&instruction).used_memory();
            accesses.iter().any(|it| !reads.contains(&it.access()) && it.base() != Register::RSP)
        };
        if instruction.flow_control() != FlowControl::Next || is_writable && stores() {
            break;
        }
    }
    block
}

fn can_be_moved(instruction: &Instruction) -> bool {
    use Code::*;
    let names_gs = (0..instruction.op_count()).any(|operand| {
        instruction.op_kind(operand) == OpKind::Register
            && instruction.op_register(operand) == Register::GS
    });
    let uses_gs = names_gs
        || instruction.segment_prefix() == Register::GS
        || matches!(
            instruction.mnemonic(),
            Mnemonic::Rdgsbase | Mnemonic::Wrgsbase | Mnemonic::Lgs
        );
    // POPF may turn single-stepping on.
    let is_special = instruction.memory_base() == Register::EIP
        || matches!(instruction.code(), Popfq | Popfw | INVALID);
    !uses_gs
        && !is_special
        && match instruction.flow_control() {
            FlowControl::Next => true,
            FlowControl::ConditionalBranch => instruction.op0_kind() == OpKind::NearBranch64,
            _ => matches!(
                instruction.code(),
                Jmp_rel8_64 | Jmp_rel32_64 | Jmp_rm64 | Call_rel32_64 | Call_rm64 | Retnq
            ),
        }
}

pub fn is_system_call(code: &[u8]) -> bool {
    code.starts_with(&[0x0f, 0x05])
}

/// Whether a system call may run in a window. It must not sleep, because signals are blocked there,
/// and must not change the thread or start another.
pub fn may_run_in_window(registers: &libc::user_regs_struct) -> bool {
    match registers.rax as i64 {
        libc::SYS_futex => registers.rsi as i32 & libc::FUTEX_CMD_MASK == libc::FUTEX_WAKE,
        call => [
            libc::SYS_brk,
            libc::SYS_clock_gettime,
            libc::SYS_getcpu,
            libc::SYS_getpid,
            libc::SYS_getrusage,
            libc::SYS_gettid,
            libc::SYS_gettimeofday,
            libc::SYS_madvise,
            libc::SYS_mmap,
            libc::SYS_mremap,
            libc::SYS_munmap,
            libc::SYS_sched_yield,
            libc::SYS_times,
        ]
        .contains(&call),
    }
}

/// The blocks that may follow a block directly.
pub fn successors(last: &Instruction) -> impl Iterator<Item = u64> + use<> {
    use FlowControl::*;
    let flow = last.flow_control();
    let target = matches!(flow, ConditionalBranch | UnconditionalBranch | Call);
    let next = matches!(flow, Next | ConditionalBranch | Call | IndirectCall);
    next.then_some(last.next_ip()).into_iter().chain(target.then_some(last.near_branch_target()))
}

/// An instruction that adds a constant to a register, and so may count a loop's iterations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Step {
    pub address: u64,
    pub register: Register,
    pub amount: i64,
}

impl Step {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let register = instruction.op0_register();
        let immediate = || instruction.try_immediate(1).ok().map(|it| i64::from(it as i32));
        let amount = match instruction.mnemonic() {
            _ if !(register.is_gpr64() || register.is_gpr32()) || register == Register::RSP => None,
            Mnemonic::Add => immediate(),
            Mnemonic::Sub => immediate().map(|it| -it),
            Mnemonic::Inc => Some(1),
            Mnemonic::Dec => Some(-1),
            Mnemonic::Lea => (instruction.memory_base().full_register()
                == register.full_register()
                && instruction.memory_index() == Register::None)
                .then(|| i64::from(instruction.memory_displacement32() as i32)),
            _ => None,
        };
        Some(Self { address: instruction.ip(), register, amount: amount.filter(|&it| it != 0)? })
    }

    /// How often it was executed between two states, if it alone has changed its register.
    pub fn executions(
        &self,
        before: &libc::user_regs_struct,
        after: &libc::user_regs_struct,
    ) -> Option<u64> {
        let [before, after] = [*before, *after].map(|mut it| *value_of(&mut it, self.register));
        let change = after.wrapping_sub(before) as i64;
        let change = if self.register.is_gpr32() { i64::from(change as i32) } else { change };
        (change.checked_rem(self.amount)? == 0).then(|| (change / self.amount).try_into().ok())?
    }
}

/// The value of a general-purpose register.
pub fn value_of(registers: &mut libc::user_regs_struct, register: Register) -> &mut u64 {
    let libc::user_regs_struct {
        rax,
        rcx,
        rdx,
        rbx,
        rsp,
        rbp,
        rsi,
        rdi,
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        ..
    } = registers;
    let all = [rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15];
    all.into_iter().nth(register.full_register().number()).expect("there are 16 registers")
}
