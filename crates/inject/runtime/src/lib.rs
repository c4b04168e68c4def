//! The marker run-time, which counts the regions and threads of a program under `eaves stat`.
//!
//! The marker stub or the preload maps it into the program. It uses no C library, so one build
//! serves every program, including static ones.

#![cfg_attr(not(test), no_std)]

mod abi;
mod arena;
mod broker;
mod context;
mod fork;
mod instance;
mod lifecycle;
mod lock;
mod name;
mod pmu;
mod process_wide;
mod read;
mod sampler;
mod shared_units;
mod table;
mod thread_regions;
mod unmarked_work;
mod user_page;

#[cfg(all(feature = "freestanding", not(test)))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    const MESSAGE: &[u8] =
        b"eaves: the marker run-time failed; has the program overwritten its memory?\n";
    loop {
        // SAFETY: `write` reads only the constant, and `exit_group` takes no pointer.
        unsafe {
            let _ = syscalls::syscall!(syscalls::Sysno::write, 2, MESSAGE.as_ptr(), MESSAGE.len());
            let _ = syscalls::syscall!(syscalls::Sysno::exit_group, 125);
        }
    }
}
