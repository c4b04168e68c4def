//! Lets the sampling thread wake on time when the program keeps every CPU busy.
//!
//! Otherwise it runs mostly when a thread yields or sleeps, and those moments are not typical. From Linux
//! 6.12 on, a thread with a shorter time slice goes first. Earlier kernels ignore the request.

const SLICE_NANOSECONDS: u64 = 100_000;

/// Threads and programs that the calling thread starts later do not inherit this.
pub fn request_short_slice() {
    let size = size_of::<libc::sched_attr>() as u32;
    // SAFETY: All-zero bytes are valid attributes, and the kernel accesses only as many as they have.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let is_read = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0;
        // The flag would also take a raised priority away from the programs.
        if is_read
            && attributes.sched_policy == libc::SCHED_OTHER as u32
            && attributes.sched_nice >= 0
        {
            attributes.sched_flags = libc::SCHED_FLAG_RESET_ON_FORK as u64;
            attributes.sched_runtime = SLICE_NANOSECONDS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
