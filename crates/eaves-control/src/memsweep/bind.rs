//! Binds the calling thread's new pages to a node. A mere preference would spill over to other nodes
//! and drop nothing.

use std::io;

pub fn bind_thread(node: u32) -> io::Result<()> {
    let mut mask = vec![0u64; node as usize / 64 + 1];
    mask[node as usize / 64] = 1 << (node % 64);
    // SAFETY: the kernel reads one bit fewer than it is told, which is all of the mask.
    match unsafe {
        libc::syscall(libc::SYS_set_mempolicy, libc::MPOL_BIND, mask.as_ptr(), 64 * mask.len() + 1)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
