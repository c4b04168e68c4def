//! The signal mask and the pending signals of a stopped thread.

use crate::stop::Stopped;

/// The signals by which the processor reports a fault. The kernel would kill a thread that blocks one.
pub const FAULTS: u64 = bit(libc::SIGSEGV)
    | bit(libc::SIGBUS)
    | bit(libc::SIGILL)
    | bit(libc::SIGFPE)
    | bit(libc::SIGTRAP)
    | bit(libc::SIGSYS);

/// The requests that the C library's older headers lack.
const PEEKSIGINFO: u32 = 0x4209;
const GETSIGMASK: u32 = 0x420a;
const SETSIGMASK: u32 = 0x420b;

pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

pub fn mask(thread: &Stopped) -> Option<u64> {
    let mut mask = 0u64;
    // SAFETY: the kernel writes the 8 bytes that it is told of.
    let status = unsafe { libc::ptrace(GETSIGMASK as _, thread.tid, 8usize, &raw mut mask) };
    (status == 0).then_some(mask)
}

pub fn set_mask(thread: &Stopped, mask: u64) -> Option<()> {
    // SAFETY: the kernel reads the 8 bytes that it is told of.
    let status = unsafe { libc::ptrace(SETSIGMASK as _, thread.tid, 8usize, &raw const mask) };
    (status == 0).then_some(())
}

/// Whether the signal that stopped the thread comes from its own instruction, and not from a sender.
pub fn is_fault(thread: &Stopped) -> bool {
    // SAFETY: all-zero bytes are a valid siginfo_t, and the kernel writes one.
    let info = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::ptrace(libc::PTRACE_GETSIGINFO, thread.tid, 0usize, &raw mut info);
        info
    };
    info.si_code > 0 && FAULTS & bit(info.si_signo) != 0
}

/// The first few signals that wait for the thread or for its process.
pub fn pending(thread: &Stopped) -> u64 {
    #[repr(C)]
    struct Query {
        skip: u64,
        is_for_process: u32,
        count: i32,
    }
    const COUNT: usize = 16;
    let of_queue = |is_for_process| {
        let query = Query { skip: 0, is_for_process, count: COUNT as i32 };
        // SAFETY: all-zero bytes are a valid siginfo_t, and the kernel writes at most `count` of them.
        let (found, signals) = unsafe {
            let mut signals: [libc::siginfo_t; COUNT] = std::mem::zeroed();
            (
                libc::ptrace(PEEKSIGINFO as _, thread.tid, &raw const query, &raw mut signals),
                signals,
            )
        };
        signals.iter().take(found.max(0) as usize).fold(0, |set, info| set | bit(info.si_signo))
    };
    of_queue(0) | of_queue(1)
}
