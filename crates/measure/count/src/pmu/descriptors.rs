//! Room for descriptors, of which each event of each thread or CPU takes one.

use eaves_shared_counts::broker::FIRST_DESCRIPTOR;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Raises eaves's own limit while it lives. A program that was forked before keeps its own.
pub struct MoreDescriptors(Option<(u64, u64)>);

impl MoreDescriptors {
    pub fn new() -> Self {
        let limits = getrlimit(Resource::RLIMIT_NOFILE).ok();
        limits.map(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
        Self(limits)
    }
}

impl Drop for MoreDescriptors {
    fn drop(&mut self) {
        self.0.map(|(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, soft, hard));
    }
}

/// Raises a process's limit if this many lent descriptors would not fit below it. Otherwise they
/// would spill into the low numbers, and in the end the program could not open its own files.
pub fn make_room(pid: u32, lent: usize) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call reads or writes the one `rlimit`.
    unsafe {
        libc::prlimit(pid as _, libc::RLIMIT_NOFILE, std::ptr::null(), &mut limit);
        let needed = limit.rlim_max.min((FIRST_DESCRIPTOR + lent) as _);
        if limit.rlim_cur < needed {
            limit.rlim_cur = needed;
            libc::prlimit(pid as _, libc::RLIMIT_NOFILE, &limit, std::ptr::null_mut());
        }
    }
}
