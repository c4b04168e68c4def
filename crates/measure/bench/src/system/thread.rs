//! Sets the calling thread's CPU affinity and memory policy.

use std::io;

/// Builds a bit mask of any length in the kernel's format.
pub fn mask(ids: impl Iterator<Item = u32> + Clone) -> Vec<u64> {
    let mut words = vec![0; ids.clone().max().unwrap_or(0) as usize / 64 + 1];
    ids.for_each(|id| words[id as usize / 64] |= 1 << (id % 64));
    words
}

/// Pins the calling thread to one CPU.
pub fn pin(cpu: u32) -> io::Result<()> {
    allow(&[cpu])
}

/// Sets the calling thread's affinity mask.
pub fn allow(cpus: &[u32]) -> io::Result<()> {
    let mask = mask(cpus.iter().copied());
    // SAFETY: the size that is passed is the size of the mask.
    match unsafe { libc::sched_setaffinity(0, size_of_val(&*mask), mask.as_ptr().cast()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Makes the calling thread allocate new pages from this NUMA node only.
pub fn bind_memory(node: u32) -> io::Result<()> {
    let mask = mask([node].into_iter());
    // SAFETY: the kernel reads one bit fewer than the count that is passed, which is exactly the mask.
    match unsafe {
        libc::syscall(libc::SYS_set_mempolicy, libc::MPOL_BIND, mask.as_ptr(), 64 * mask.len() + 1)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn current_cpu() -> Option<u32> {
    // SAFETY: `sched_getcpu` takes no arguments.
    u32::try_from(unsafe { libc::sched_getcpu() }).ok()
}
