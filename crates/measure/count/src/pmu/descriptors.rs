//! Raises limits on open files, because each event of each thread or CPU takes a descriptor.

use eaves_shared_counts::broker::FIRST_DESCRIPTOR;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Raises eaves's own limit for as long as this value lives. A program that was forked earlier
/// keeps its limit.
pub struct RaisedFileLimit {
    /// The soft and the hard limit to restore.
    limits: Option<(u64, u64)>,
}

impl RaisedFileLimit {
    pub fn new() -> Self {
        let limits = getrlimit(Resource::RLIMIT_NOFILE).ok();
        limits.map(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
        Self { limits }
    }
}

impl Drop for RaisedFileLimit {
    fn drop(&mut self) {
        self.limits.map(|(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, soft, hard));
    }
}

/// Raises a process's limit if this many event descriptors would not fit below it. They would
/// otherwise take the low numbers, until the program could not open its own files.
pub fn raise_file_limit(pid: u32, descriptors: usize) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call gets one null pointer, which `prlimit` allows, and one pointer to the local
    // `limit`.
    unsafe {
        libc::prlimit(pid as _, libc::RLIMIT_NOFILE, std::ptr::null(), &mut limit);
        let needed = limit.rlim_max.min((FIRST_DESCRIPTOR + descriptors) as _);
        if limit.rlim_cur < needed {
            limit.rlim_cur = needed;
            libc::prlimit(pid as _, libc::RLIMIT_NOFILE, &limit, std::ptr::null_mut());
        }
    }
}
