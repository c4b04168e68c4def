//! One CPU's timer event, and the ring buffer in which the kernel leaves its records.

use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use perf_event_open_sys::{bindings as perf, ioctls};

/// Within what the kernel lets any user lock for each CPU.
pub const DATA_BYTES: usize = 128 << 10;

pub struct Ring {
    event: File,
    id: u64,
    period_nanoseconds: u64,
    start: NonNull<perf::perf_event_mmap_page>,
    page_bytes: usize,
}

fn software(config: u32) -> perf::perf_event_attr {
    let mut attributes = perf::perf_event_attr::default();
    attributes.size = size_of_val(&attributes) as u32;
    attributes.type_ = perf::PERF_TYPE_SOFTWARE;
    attributes.config = config.into();
    attributes.set_disabled(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes
}

fn open(mut attributes: perf::perf_event_attr, pid: u32, cpu: i32) -> io::Result<File> {
    let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: the attributes state their own size, and a new descriptor is ours.
    unsafe {
        match perf_event_open_sys::perf_event_open(&raw mut attributes, pid as i32, cpu, -1, flags)
        {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// An event that does nothing, and is not inherited. Without one, the kernel may hand the process's
/// own events to a child at a context switch, and their period is fixed once that child has ended.
pub fn anchor(pid: u32) -> io::Result<File> {
    open(software(perf::PERF_COUNT_SW_DUMMY), pid, -1)
}

impl Ring {
    /// The event follows the process's descendants too, and starts at its `exec`.
    pub fn open(pid: u32, cpu: u32, period_nanoseconds: u64) -> io::Result<Self> {
        let mut attributes = software(perf::PERF_COUNT_SW_CPU_CLOCK);
        attributes.__bindgen_anon_1.sample_period = period_nanoseconds;
        attributes.sample_type = super::records::SAMPLE_TYPE.into();
        attributes.set_enable_on_exec(1);
        attributes.set_inherit(1);
        attributes.set_mmap(1);
        attributes.set_comm(1);
        attributes.set_task(1);
        attributes.set_context_switch(1);
        attributes.set_sample_id_all(1);
        let event = open(attributes, pid, cpu as i32)?;
        // SAFETY: the kernel writes one id, and the mapping is new, at an address of its choice.
        unsafe {
            let mut id = 0;
            if ioctls::ID(event.as_raw_fd(), &raw mut id) != 0 {
                return Err(io::Error::last_os_error());
            }
            let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let bytes = NonZeroUsize::MIN.saturating_add(page_bytes + DATA_BYTES - 1);
            let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
            let start = mmap(None, bytes, access, MapFlags::MAP_SHARED, &event, 0)?.cast();
            Ok(Self { event, id, period_nanoseconds, start, page_bytes })
        }
    }

    /// For the event itself, and the copies that new threads will get. Other copies keep theirs.
    pub fn set_period(&mut self, nanoseconds: u64) {
        // SAFETY: the kernel reads one u64.
        if unsafe { libc::ioctl(self.event.as_raw_fd(), perf::PERIOD as _, &raw const nanoseconds) }
            == 0
        {
            self.period_nanoseconds = nanoseconds;
        }
    }

    /// The kernel goes on stating the first period in the samples of the event itself.
    pub fn true_period(&self, stream: u64, stated: u64) -> u64 {
        if stream == self.id { self.period_nanoseconds } else { stated }
    }

    /// The whole records that have come since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        // SAFETY: the first page has the two positions, and the data follow it. The kernel leaves
        // what lies between tail and head alone until the tail moves.
        unsafe {
            let page = self.start.as_ptr();
            let head = AtomicU64::from_ptr(&raw mut (*page).data_head).load(Ordering::Acquire);
            let tail = AtomicU64::from_ptr(&raw mut (*page).data_tail);
            let data = page.cast::<u8>().add(self.page_bytes);
            let first = tail.load(Ordering::Relaxed);
            let (start, bytes) = (first as usize % DATA_BYTES, (head - first) as usize);
            let before_the_end = bytes.min(DATA_BYTES - start);
            let records = [
                std::slice::from_raw_parts(data.add(start), before_the_end),
                std::slice::from_raw_parts(data, bytes - before_the_end),
            ]
            .concat();
            tail.store(head, Ordering::Release);
            records
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping.
        let _ = unsafe { munmap(self.start.cast(), self.page_bytes + DATA_BYTES) };
    }
}
