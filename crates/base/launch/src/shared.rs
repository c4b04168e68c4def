//! Memory that eaves shares with the program and its descendants.
//!
//! It has no name in any directory, so nothing is left behind however the run ends. Descendants
//! open it through eaves's own `/proc/PID/fd`, which the kernel allows only to the same user and
//! which still works after a program has closed its inherited descriptors.

use std::fs::{File, Permissions};
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::sys::resource::{Resource, getrlimit};

pub struct SharedMemory {
    file: File,
    start: NonNull<AtomicU64>,
    bytes: usize,
}

// SAFETY: the mapping is reached only through atomics.
unsafe impl Send for SharedMemory {}
// SAFETY: the mapping is reached only through atomics.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// Creates zeroed memory, of which only touched pages take up room. It is smaller than `bytes` where
    /// `ulimit -f` or `ulimit -v` demand it.
    pub fn new(name: &str, bytes: usize) -> io::Result<Self> {
        let limit = |resource| getrlimit(resource).map_or(u64::MAX, |(soft, _)| soft);
        let allowed = limit(Resource::RLIMIT_FSIZE).min(limit(Resource::RLIMIT_AS) / 16);
        let bytes =
            NonZeroUsize::new(bytes.min(allowed as usize)).ok_or(io::ErrorKind::FileTooLarge)?;
        let file =
            File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
        file.set_permissions(Permissions::from_mode(0o600))?;
        file.set_len(bytes.get() as u64)?;
        // A program that truncated the file would kill eaves with SIGBUS.
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so the new mapping replaces no other.
        let start = unsafe { mmap(None, bytes, access, MapFlags::MAP_SHARED, &file, 0)? };
        Ok(Self { file, start: start.cast(), bytes: bytes.get() })
    }

    /// The path that descendants open. A descendant that outlives eaves may find another file
    /// there, so check the contents before trusting it.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd())
    }

    /// The contents, which other processes may change at any time.
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, this long, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.bytes / size_of::<u64>()) }
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: every borrow of the mapping has ended.
        let _ = unsafe { munmap(self.start.cast(), self.bytes) };
    }
}
