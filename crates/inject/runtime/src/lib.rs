//! The marker run-time. The stub in a marked program, or the thread preload, maps it under
//! `eaves stat`. It uses no C library, so one build serves every program, static ones too.

#![cfg_attr(not(test), no_std)]

mod abi;
mod arena;
mod broker;
mod fork;
mod instance;
mod lock;
mod name;
mod pmu;
mod process_wide;
mod read;
mod sampler;
mod shared_units;
mod table;
mod thread;
mod user_page;
mod watch;

#[cfg(all(feature = "freestanding", not(test)))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    const MESSAGE: &[u8] =
        b"eaves: the marker run-time failed; has the program overwritten its memory?\n";
    loop {
        // SAFETY: writes a constant, and ends the process.
        unsafe {
            let _ = syscalls::syscall!(syscalls::Sysno::write, 2, MESSAGE.as_ptr(), MESSAGE.len());
            let _ = syscalls::syscall!(syscalls::Sysno::exit_group, 125);
        }
    }
}
