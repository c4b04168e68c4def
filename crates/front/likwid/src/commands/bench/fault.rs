//! Ends with a message, and not with a bare signal, if a user's kernel crashes.

use nix::sys::signal::{SigHandler, Signal, signal};

extern "C" fn explain(number: i32) {
    let message: &[u8] = match number {
        libc::SIGILL => b"likwid-bench: Illegal instruction: the kernel uses one that this CPU lacks\n",
        libc::SIGFPE => b"likwid-bench: the kernel has divided an integer by zero\n",
        _ => b"likwid-bench: the kernel has crashed: it left its streams, or an aligned access met an offset or a LOOP stride that is no whole vector\n",
    };
    // SAFETY: both calls are async-signal-safe, and the message is static.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(1);
    }
}

pub fn explain_crashes() {
    for fault in [Signal::SIGILL, Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE] {
        // SAFETY: the handler is async-signal-safe.
        let _ = unsafe { signal(fault, SigHandler::Handler(explain)) };
    }
}
