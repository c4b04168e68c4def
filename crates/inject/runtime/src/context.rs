//! What every part of the run-time needs to know about the process that it runs in.

use core::ffi::{c_char, c_int, c_void};

use eaves_shared_counts::{Process, SharedCounts, Thread};
use eaves_sys::os::Task;

/// What the stub passes in from the program's C library: `struct eaves_host` in `runtime.h`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Host {
    size: usize,
    pub shared_counts: *const c_char,
    pub random: *const [u64; 2],
    pub clock_gettime: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int,
    pub key_create:
        unsafe extern "C" fn(*mut libc::pthread_key_t, extern "C" fn(*mut c_void)) -> c_int,
    pub getspecific: unsafe extern "C" fn(libc::pthread_key_t) -> *mut c_void,
    pub setspecific: unsafe extern "C" fn(libc::pthread_key_t, *const c_void) -> c_int,
}

/// The process's place in the shared counts. It does not change until `fork`.
pub struct Context {
    pub shared_counts: SharedCounts<'static>,
    pub process: &'static Process,
    pub host: Host,
    pub pid: u32,
}

impl Context {
    pub fn task(&self, thread: &Thread) -> Task {
        Task { pid: self.pid, tid: thread.tid.get() as u32 }
    }
}

/// How far a thread has come when the run-time first sees it.
#[derive(Clone, Copy, PartialEq)]
pub enum FirstSeen {
    /// It comes straight from `pthread_create` or `fork`.
    Cloned,
    /// It is a main thread, and only the dynamic loader has run on it.
    Loaded,
    /// It has already run the program's code.
    Running,
}
