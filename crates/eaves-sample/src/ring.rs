//! One CPU's timer event, and the ring buffer in which the kernel leaves its records.

use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::FromRawFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use perf_event_open_sys::bindings as perf;

/// Within what the kernel lets any user lock for each CPU.
const DATA_BYTES: usize = 128 << 10;

pub struct Ring {
    _event: File,
    start: NonNull<perf::perf_event_mmap_page>,
    page_bytes: usize,
}

impl Ring {
    /// The event follows the process's descendants too, and starts at its `exec`.
    pub fn open(pid: u32, cpu: u32, period_nanoseconds: u64) -> io::Result<Self> {
        let mut attributes = perf::perf_event_attr::default();
        attributes.size = size_of_val(&attributes) as u32;
        attributes.type_ = perf::PERF_TYPE_SOFTWARE;
        attributes.config = perf::PERF_COUNT_SW_CPU_CLOCK.into();
        attributes.__bindgen_anon_1.sample_period = period_nanoseconds;
        attributes.sample_type =
            (perf::PERF_SAMPLE_IP | perf::PERF_SAMPLE_TID | perf::PERF_SAMPLE_TIME).into();
        attributes.set_disabled(1);
        attributes.set_enable_on_exec(1);
        attributes.set_inherit(1);
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes.set_mmap(1);
        attributes.set_comm(1);
        attributes.set_task(1);
        attributes.set_sample_id_all(1);
        let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes state their own size, a new descriptor is ours, and the mapping is
        // new, at an address of the kernel's choice.
        unsafe {
            let open = perf_event_open_sys::perf_event_open;
            let event = match open(&raw mut attributes, pid as i32, cpu as i32, -1, flags) {
                ..0 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            };
            let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let bytes = NonZeroUsize::MIN.saturating_add(page_bytes + DATA_BYTES - 1);
            let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
            let start = mmap(None, bytes, access, MapFlags::MAP_SHARED, &event, 0)?.cast();
            Ok(Self { _event: event, start, page_bytes })
        }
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
            let unread = tail.load(Ordering::Relaxed)..head;
            let records = unread.map(|at| data.add(at as usize % DATA_BYTES).read()).collect();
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
