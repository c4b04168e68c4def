//! Prints an explanation and exits with status 1 if a user's kernel crashes.

use nix::sys::signal::{SigHandler, Signal, signal};

extern "C" fn explain(number: i32) {
    let message: &[u8] = match number {
        libc::SIGILL => b"likwid-bench: Illegal instruction: the kernel uses one that this CPU lacks\n",
        libc::SIGFPE => b"likwid-bench: the kernel has divided an integer by zero\n",
        _ => b"likwid-bench: the kernel has crashed: it accessed memory outside its streams, or an offset or the LOOP stride misaligned an aligned access\n",
    };
    // SAFETY: both calls are async-signal-safe, and the message is static.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(1);
    }
}

pub fn explain_crashes() {
    for fault in [Signal::SIGILL, Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE] {
        // SAFETY: the handler calls only `write` and `_exit`, which are async-signal-safe.
        let _ = unsafe { signal(fault, SigHandler::Handler(explain)) };
    }
}
