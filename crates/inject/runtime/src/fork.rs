//! Notices a fork that ran no handlers, such as `_Fork`, without a system call.

use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use eaves_sys::sys;

static NEVER_WIPED: AtomicBool = AtomicBool::new(true);
/// In a page that the kernel zeroes in a child, from Linux 4.14 on.
static SAME_PROCESS: AtomicPtr<AtomicBool> = AtomicPtr::new((&raw const NEVER_WIPED).cast_mut());

#[inline(always)]
fn flag() -> &'static AtomicBool {
    // SAFETY: a static, or a page that is never unmapped.
    unsafe { &*SAME_PROCESS.load(Relaxed) }
}

pub fn note_process() {
    if core::ptr::eq(flag(), &NEVER_WIPED)
        && let Some(page) = sys::map(
            1,
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
        )
    {
        // SAFETY: advice on a page of our own.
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
