//! Stops a running thread at a point from which it can be sent elsewhere, with no effect on the system
//! call that it may be in.

use eaves_sample::tracee::{self, Reason, Stopped};
use eaves_sys::os::Task;
use iced_x86::Register::{RAX, RDX, RSI};
use iced_x86::{Code, Instruction, MemoryOperand};

use super::assembler::{Assembled, Assembler};
use super::process::Process;
use crate::refusal;

/// The code segment of 64-bit programs.
const USER_CS: u64 = 0x33;
const TRAP_FLAG: u64 = 1 << 8;
/// The results by which the kernel marks a system call that it will restart.
const RESTARTS: std::ops::RangeInclusive<i64> = -516..=-512;

pub enum Missed {
    /// The thread sleeps, or has a signal to handle. Another attempt may succeed.
    Busy,
    Ended,
    Refused(&'static eaves_result::Problem),
}

/// Stops a thread that is running. The calling thread must end soon after [`Missed::Ended`], as that is
/// what hands the thread back to its parent.
pub fn catch(process: &Process, task: Task) -> Result<(Stopped, libc::user_regs_struct), Missed> {
    // A sleeping thread needs no window, and waking it could make its system call fail.
    if !task.is_running() {
        return Err(if task.has_ended() { Missed::Ended } else { Missed::Busy });
    }
    if eaves_sample::may_wake_another_thread(task) {
        return Err(Missed::Refused(&refusal::CHILD_RUNS));
    }
    tracee::interrupt(task.tid).map_err(|_| match task.has_ended() {
        true => Missed::Ended,
        false => Missed::Refused(&refusal::NOT_TRACEABLE),
    })?;
    let thread = tracee::wait_for(task.tid).ok_or(Missed::Ended)?;
    // This restarts a call that the stop has made fail.
    thread.activity().ok_or(Missed::Refused(&refusal::FOREIGN))?;
    let registers = thread.registers().ok_or(Missed::Ended)?;
    if !process.contains(&thread) {
        return Err(Missed::Ended);
    }
    let is_in_call = registers.orig_rax as i64 >= 0;
    let result = registers.rax as i64;
    if thread.reason != Reason::Interrupt
        || is_in_call && (RESTARTS.contains(&result) || result == -i64::from(libc::EINTR))
        || registers.eflags & TRAP_FLAG != 0
    {
        return Err(Missed::Busy);
    }
    if registers.cs != USER_CS {
        return Err(Missed::Refused(&refusal::FOREIGN));
    }
    if thread.was_cut_short(&registers) {
        finish_transfer(process, thread, registers);
        return Err(Missed::Busy);
    }
    match process.cache().is_some_and(|cache| cache.is_own_code(registers.rip)) {
        true => Err(Missed::Busy),
        false => Ok((thread, registers)),
    }
}

/// Lets the thread transfer the rest of its data. A window cannot wait for that, so code in the process does it.
fn finish_transfer(
    process: &Process,
    thread: Stopped,
    registers: libc::user_regs_struct,
) -> Option<()> {
    refusal::of_thread(Task { pid: process.pid, tid: thread.tid }).ok()?;
    let (thread, _) = process.prepare(thread)?;
    let mut cache = process.cache_mut()?;
    cache.has_native_code = true;
    let rip = cache
        .append(&process.memory, |translator| transfer_the_rest(translator.code, &registers))?;
    thread.set_registers(libc::user_regs_struct { rip, orig_rax: u64::MAX, ..registers })
}

fn transfer_the_rest(code: &mut Assembler, before: &libc::user_regs_struct) -> Assembled {
    let written = before.rax;
    code.set(RAX, before.orig_rax)?;
    code.set(RSI, before.rsi + written)?;
    code.set(RDX, before.rdx - written)?;
    code.system_call()?;
    // After an error, the result is what had been written before. A system call may change the flags.
    code.set(RDX, 0)?;
    code.put(Instruction::with2(Code::Test_rm64_r64, RAX, RAX))?;
    code.put(Instruction::with2(Code::Cmovs_r64_rm64, RAX, RDX))?;
    code.set(RDX, written)?;
    code.lea(RAX, MemoryOperand::with_base_index(RAX, RDX))?;
    code.set(RSI, before.rsi)?;
    code.set(RDX, before.rdx)?;
    code.jump_far(before.rip)
}
