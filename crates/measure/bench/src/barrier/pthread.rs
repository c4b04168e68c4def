//! Wraps `pthread_barrier_t`. Rust's own barrier is a different implementation.

use std::cell::UnsafeCell;
use std::io;
use std::mem::MaybeUninit;

/// A pthread barrier. It is boxed because it must not move.
pub struct Barrier(Box<UnsafeCell<MaybeUninit<libc::pthread_barrier_t>>>);

// SAFETY: a pthread barrier is made to be used by several threads.
unsafe impl Sync for Barrier {}

impl Barrier {
    pub fn new(threads: usize) -> io::Result<Self> {
        let memory = Box::new(UnsafeCell::new(MaybeUninit::uninit()));
        // SAFETY: the memory has a barrier's size and alignment, and null selects the default attributes.
        match unsafe {
            libc::pthread_barrier_init(memory.get().cast(), std::ptr::null(), threads as u32)
        } {
            0 => Ok(Self(memory)),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }

    pub fn wait(&self) {
        // SAFETY: `new` has initialised the barrier.
        unsafe { libc::pthread_barrier_wait(self.0.get().cast()) };
    }
}

impl Drop for Barrier {
    fn drop(&mut self) {
        // SAFETY: the barrier is initialised, and the exclusive borrow means that no thread waits on it.
        unsafe { libc::pthread_barrier_destroy(self.0.get().cast()) };
    }
}
