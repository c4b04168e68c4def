//! The `ptrace` calls.

use std::ffi::c_void;
use std::io;

/// A thread in a trace stop. Dropping this lets it go on, untraced.
pub struct Stopped {
    pub tid: u32,
    /// A signal that it was about to get, or 0.
    signal: usize,
}

/// For a request that takes no pointer.
fn request(request: u32, tid: u32, data: usize) -> io::Result<()> {
    // SAFETY: no memory is involved.
    match unsafe { libc::ptrace(request as _, tid, 0usize, data) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// On success, [`next_event`] will tell of the thread once.
pub fn interrupt(tid: u32) -> io::Result<()> {
    request(libc::PTRACE_SEIZE as _, tid, 0)?;
    // If this fails, the thread is ending, and that is its event.
    let _ = request(libc::PTRACE_INTERRUPT as _, tid, 0);
    Ok(())
}

/// `None` if nothing has happened, and `Some(None)` for a thread that ended instead of stopping.
/// The end of `root` is left for its parent to collect.
pub fn next_event(root: u32) -> Option<Option<Stopped>> {
    let wait = |kind, id, keep| {
        // SAFETY: all-zero bytes are a valid siginfo_t, whose pid stays 0 without an event.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(kind, id, &mut info, libc::WEXITED | libc::WNOHANG | libc::__WALL | keep);
            (info.si_pid() as u32, info.si_code, info.si_status() as usize)
        }
    };
    match wait(libc::P_ALL, 0, libc::WNOWAIT) {
        (0, ..) => None,
        // The bits above the signal name an event of the tracing itself.
        (tid, libc::CLD_TRAPPED, status) => {
            Some(Some(Stopped { tid, signal: if status >> 8 == 0 { status } else { 0 } }))
        }
        (tid, ..) if tid == root => None,
        (tid, ..) => {
            wait(libc::P_PID, tid, 0);
            Some(None)
        }
    }
}

impl Stopped {
    /// `None` if it was in a system call.
    pub fn address_in_user_space(&self) -> Option<u64> {
        // SAFETY: all-zero bytes are valid registers, and the kernel writes at most their size.
        let registers = unsafe {
            let mut registers: libc::user_regs_struct = std::mem::zeroed();
            let iov_base = (&raw mut registers).cast::<c_void>();
            let mut buffer = libc::iovec { iov_base, iov_len: size_of_val(&registers) };
            let general = libc::NT_PRSTATUS as usize;
            let status = libc::ptrace(libc::PTRACE_GETREGSET, self.tid, general, &raw mut buffer);
            (status == 0 && buffer.iov_len == size_of_val(&registers)).then_some(registers)?
        };
        #[cfg(target_arch = "x86_64")]
        return ((registers.orig_rax as i64) < 0).then_some(registers.rip);
        #[cfg(target_arch = "aarch64")]
        return Some(registers.pc);
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = request(libc::PTRACE_DETACH as _, self.tid, self.signal);
    }
}
