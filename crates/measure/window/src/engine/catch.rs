//! Stops a running thread at a point from which it can be sent elsewhere, with no effect on the system
//! call that it may be in.

use eaves_sys::os::Task;
use eaves_tracee::{Reason, Stopped, transfer};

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
    eaves_tracee::interrupt(task.tid).map_err(|_| match task.has_ended() {
        true => Missed::Ended,
        false => Missed::Refused(&refusal::NOT_TRACEABLE),
    })?;
    let thread = eaves_tracee::wait_for(task.tid).ok_or(Missed::Ended)?;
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
    // The thread may have been in the middle of a `fork`.
    if eaves_sample::may_wake_another_thread(task) {
        return Err(Missed::Busy);
    }
    if registers.cs != USER_CS {
        return Err(Missed::Refused(&refusal::FOREIGN));
    }
    let thread = transfer::complete(thread, &registers).ok_or(Missed::Busy)?;
    match process.cache().is_some_and(|cache| cache.is_own_code(registers.rip)) {
        true => Err(Missed::Busy),
        false => Ok((thread, registers)),
    }
}
