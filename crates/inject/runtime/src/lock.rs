//! A lock for the cold paths, which needs no C library.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicBool, Ordering};

pub struct Lock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        while self.locked.swap(true, Ordering::Acquire) {
            // Sleep rather than spin, because the holder may be waiting for this CPU.
            let pause = libc::timespec { tv_sec: 0, tv_nsec: 1000 };
            // SAFETY: the kernel reads one timespec.
            let _ = unsafe { syscalls::syscall!(syscalls::Sysno::nanosleep, &raw const pause, 0) };
        }
        // SAFETY: the lock is held.
        let result = action(unsafe { &mut *self.value.get() });
        self.locked.store(false, Ordering::Release);
        result
    }
}
