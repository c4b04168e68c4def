//! The calling thread's CPUs and node, and its time on a CPU.

use std::io;

/// A bit mask in the kernel's form, of any length.
pub fn mask(ids: impl Iterator<Item = u32> + Clone) -> Vec<u64> {
    let mut words = vec![0; ids.clone().max().unwrap_or(0) as usize / 64 + 1];
    ids.for_each(|id| words[id as usize / 64] |= 1 << (id % 64));
    words
}

pub fn pin(cpu: u32) -> io::Result<()> {
    allow(&[cpu])
}

pub fn allow(cpus: &[u32]) -> io::Result<()> {
    let mask = mask(cpus.iter().copied());
    // SAFETY: the kernel reads as many bytes as the mask has.
    match unsafe { libc::sched_setaffinity(0, size_of_val(&*mask), mask.as_ptr().cast()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The thread's new pages then come from this node alone.
pub fn bind_memory(node: u32) -> io::Result<()> {
    let mask = mask([node].into_iter());
    // SAFETY: the kernel reads one bit fewer than it is told, which is all of the mask.
    match unsafe {
        libc::syscall(libc::SYS_set_mempolicy, libc::MPOL_BIND, mask.as_ptr(), 64 * mask.len() + 1)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn current_cpu() -> Option<u32> {
    // SAFETY: it takes no arguments.
    u32::try_from(unsafe { libc::sched_getcpu() }).ok()
}

/// Leaves out the time that other tasks took, and on most hypervisors the time that the host took.
pub fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
