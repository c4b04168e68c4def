//! Detects a fork that ran no `pthread_atfork` handlers, such as `_Fork`, without a system call.

use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use eaves_sys::sys;

static NEVER_WIPED: AtomicBool = AtomicBool::new(true);
/// Points to a flag in a page that the kernel zeroes in a child, from Linux 4.14 on.
static SAME_PROCESS: AtomicPtr<AtomicBool> = AtomicPtr::new((&raw const NEVER_WIPED).cast_mut());

#[inline(always)]
fn flag() -> &'static AtomicBool {
    // SAFETY: the pointer leads to a static, or to a page that is never unmapped.
    unsafe { &*SAME_PROCESS.load(Relaxed) }
}

/// Makes [`has_happened`] false until the next fork.
pub fn note_process() {
    if core::ptr::eq(flag(), &NEVER_WIPED)
        && let Some(page) = sys::map(
            1,
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
        )
    {
        // SAFETY: the page was mapped just now, and nothing else uses it.
        let _ =
            unsafe { syscalls::syscall!(syscalls::Sysno::madvise, page, 1, libc::MADV_WIPEONFORK) };
        SAME_PROCESS.store(page.cast(), Relaxed);
    }
    flag().store(true, Relaxed);
}

#[inline(always)]
pub fn has_happened() -> bool {
    !flag().load(Relaxed)
}
