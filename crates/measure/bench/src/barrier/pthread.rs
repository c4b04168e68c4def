//! The C library's barrier, which Rust's own is not.

use std::cell::UnsafeCell;
use std::io;
use std::mem::MaybeUninit;

/// Boxed, as it must not move.
pub struct Barrier(Box<UnsafeCell<MaybeUninit<libc::pthread_barrier_t>>>);

// SAFETY: a pthread barrier is made to be used by several threads.
unsafe impl Sync for Barrier {}

impl Barrier {
    pub fn new(threads: usize) -> io::Result<Self> {
        let memory = Box::new(UnsafeCell::new(MaybeUninit::uninit()));
        // SAFETY: the memory is a barrier's, and default attributes need no object.
        match unsafe {
            libc::pthread_barrier_init(memory.get().cast(), std::ptr::null(), threads as u32)
        } {
            0 => Ok(Self(memory)),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }

    pub fn wait(&self) {
        // SAFETY: `new` has initialised it.
        unsafe { libc::pthread_barrier_wait(self.0.get().cast()) };
    }
}

impl Drop for Barrier {
    fn drop(&mut self) {
        // SAFETY: it is initialised, and no thread waits, as none can borrow it now.
        unsafe { libc::pthread_barrier_destroy(self.0.get().cast()) };
    }
}
