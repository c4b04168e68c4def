//! System calls that bypass the C library, and so leave the program's `errno` and locks alone.

use core::ffi::CStr;
use core::fmt::Write;
use core::sync::atomic::AtomicU64;

use syscalls::{Errno, Sysno, syscall};

/// A descriptor that is closed when dropped.
pub struct Fd(pub i32);

impl Fd {
    pub fn open(path: &CStr, flags: i32) -> Option<Self> {
        let flags = flags | libc::O_CLOEXEC | libc::O_NOCTTY | libc::O_NONBLOCK;
        // SAFETY: the path is a C string.
        let fd = unsafe { syscall!(Sysno::openat, libc::AT_FDCWD, path.as_ptr(), flags) };
        Some(Self(fd.ok()? as i32))
    }

    pub fn read_at_start(&self, buffer: &mut [u8]) -> Option<usize> {
        // SAFETY: the kernel writes at most the buffer's length.
        unsafe { syscall!(Sysno::pread64, self.0, buffer.as_mut_ptr(), buffer.len(), 0) }.ok()
    }

    /// The length of the file.
    pub fn bytes(&self) -> Option<usize> {
        // SAFETY: the call takes no pointer.
        unsafe { syscall!(Sysno::lseek, self.0, 0, libc::SEEK_END) }.ok()
    }

    /// Takes a shared lock, which lasts as long as any process has a mapping made from this descriptor.
    pub fn lock_shared(&self) {
        // SAFETY: the call takes no pointer.
        let _ = unsafe { syscall!(Sysno::flock, self.0, libc::LOCK_SH | libc::LOCK_NB) };
    }

    /// Maps the start of the file, and never unmaps it.
    pub fn map(&self, bytes: usize) -> Option<&'static [AtomicU64]> {
        let start = map(bytes, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED, self.0)?;
        // SAFETY: the mapping is new, is never unmapped, and is reached only through atomics.
        unsafe {
            let _ = syscall!(Sysno::madvise, start, bytes, libc::MADV_DONTDUMP);
            Some(core::slice::from_raw_parts(start.cast(), bytes / size_of::<u64>()))
        }
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        // SAFETY: this value owns the descriptor.
        let _ = unsafe { syscall!(Sysno::close, self.0) };
    }
}

/// Opens the shared memory at `address`, which is a token in hexadecimal, a colon, and a path. The
/// memory must begin with `magic` and that token.
pub fn open_identified(address: &CStr, magic: u64) -> Option<Fd> {
    let colon = address.to_bytes().iter().position(|&byte| byte == b':')?;
    let token =
        u64::from_str_radix(core::str::from_utf8(&address.to_bytes()[..colon]).ok()?, 16).ok()?;
    let file = Fd::open(&address[colon + 1..], libc::O_RDWR)?;
    // A process that outlives eaves may find anything at the path.
    let mut identity = [0; 16];
    file.read_at_start(&mut identity)?;
    (identity == *[magic.to_ne_bytes(), token.to_ne_bytes()].as_flattened()).then_some(file)
}

/// Calls `mmap` at offset 0, at an address of the kernel's choice.
pub fn map(bytes: usize, access: i32, flags: i32, fd: i32) -> Option<*mut u8> {
    // SAFETY: without MAP_FIXED the kernel picks an unused address.
    let start = unsafe { syscall!(Sysno::mmap, 0, bytes, access, flags & !libc::MAP_FIXED, fd, 0) };
    Some(core::ptr::with_exposed_provenance_mut(start.ok()?))
}

/// Repeats a call that a signal interrupted.
pub fn retrying(mut call: impl FnMut() -> Result<usize, Errno>) -> Option<usize> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return result.ok(),
        }
    }
}

pub fn pid() -> u32 {
    // SAFETY: the call takes no arguments and changes nothing.
    unsafe { syscall!(Sysno::getpid) }.unwrap_or(0) as u32
}

pub fn tid() -> u32 {
    // SAFETY: the call takes no arguments and changes nothing.
    unsafe { syscall!(Sysno::gettid) }.unwrap_or(0) as u32
}

pub fn current_cpu() -> Option<u32> {
    let mut cpu = 0u32;
    // SAFETY: the kernel writes one u32.
    unsafe { syscall!(Sysno::getcpu, &raw mut cpu, 0, 0) }.ok().map(|_| cpu)
}

/// Reads a clock of the kernel.
pub fn nanoseconds(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the kernel writes one timespec.
    unsafe { syscall!(Sysno::clock_gettime, clock, &raw mut time) }.ok()?;
    Some(in_nanoseconds(time))
}

#[inline]
pub fn in_nanoseconds(time: libc::timespec) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn own_usage() -> Option<libc::rusage> {
    // SAFETY: all-zero bytes are a valid rusage, and the kernel writes one.
    unsafe {
        let mut usage: libc::rusage = core::mem::zeroed();
        syscall!(Sysno::getrusage, libc::RUSAGE_THREAD, &raw mut usage).ok().map(|_| usage)
    }
}

/// Formatted text on the stack, truncated to `N - 1` bytes.
pub struct Text<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Text<N> {
    pub fn new(text: core::fmt::Arguments<'_>) -> Self {
        let mut new = Self { bytes: [0; N], len: 0 };
        let _ = new.write_fmt(text);
        new
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn make_ascii_lowercase(&mut self) {
        self.bytes.make_ascii_lowercase();
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

impl<const N: usize> Write for Text<N> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        let taken = text.len().min(N - 1 - self.len);
        self.bytes[self.len..][..taken].copy_from_slice(&text.as_bytes()[..taken]);
        self.len += taken;
        Ok(())
    }
}
