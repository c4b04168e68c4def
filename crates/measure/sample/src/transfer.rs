//! Completes a read or a write that a stop has cut short.
//!
//! A stop ends such a call early, as a signal does, and many programs do not expect that.

use libc::user_regs_struct as Registers;

use crate::tracee::Stopped;

#[cfg(target_arch = "x86_64")]
impl Stopped {
    /// Whether the thread has left a call with a part of its data, where it would have transferred all.
    pub fn was_cut_short(&self, registers: &Registers) -> bool {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};
        /// The major number of `/dev/zero` and `/dev/urandom`.
        const MEMORY_DEVICES: u32 = 1;
        let is_endless = || {
            let file = std::fs::metadata(format!("/proc/{}/fd/{}", self.tid, registers.rdi as i32));
            file.is_ok_and(|it| {
                it.file_type().is_char_device() && libc::major(it.rdev()) == MEMORY_DEVICES
            })
        };
        (1..registers.rdx).contains(&registers.rax)
            && match registers.orig_rax as i64 {
                libc::SYS_write | libc::SYS_sendto => true,
                libc::SYS_recvfrom => registers.r10 as i32 == libc::MSG_WAITALL,
                libc::SYS_read => is_endless(),
                _ => false,
            }
    }

    /// Makes the thread repeat its call for the rest of the data.
    pub(crate) fn continue_transfer(&self, before: Registers) -> Option<()> {
        const SYSCALL_BYTES: u64 = 2;
        self.set_registers(Registers {
            rip: before.rip - SYSCALL_BYTES,
            rax: before.orig_rax,
            rsi: before.rsi.wrapping_add(before.rax),
            rdx: before.rdx - before.rax,
            ..before
        })
    }

    pub(crate) fn is_entering_call(&self) -> bool {
        self.registers().is_some_and(|it| it.rax as i64 == -i64::from(libc::ENOSYS))
    }

    /// Gives the thread the sum of both calls as its result. The second may have failed, or not begun.
    pub(crate) fn end_transfer(&self, before: Registers) -> Option<()> {
        let now = self.registers()?;
        let rest = if now.rip == before.rip { (now.rax as i64).max(0) as u64 } else { 0 };
        self.set_registers(Registers { rax: before.rax + rest, ..before })
    }
}

/// On AArch64 a stopped thread no longer has the number and the first argument of its call.
#[cfg(target_arch = "aarch64")]
impl Stopped {
    pub fn was_cut_short(&self, _: &Registers) -> bool {
        false
    }

    pub(crate) fn continue_transfer(&self, _: Registers) -> Option<()> {
        None
    }

    pub(crate) fn is_entering_call(&self) -> bool {
        false
    }

    pub(crate) fn end_transfer(&self, _: Registers) -> Option<()> {
        None
    }
}
