//! One CPU's timer event, and the ring buffer in which the kernel leaves its records.

use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use perf_event_open_sys::{bindings as perf, ioctls};

use crate::event::{self, open};

/// The sizes of the rings' data. Together they are within what the kernel lets any user lock for each CPU.
pub const DATA_BYTES: usize = 128 << 10;
const STACK_DATA_BYTES: usize = 256 << 10;

pub struct Ring {
    pub cpu: u32,
    /// The id by which records refer to the event.
    pub id: u64,
    event: File,
    start: NonNull<perf::perf_event_mmap_page>,
    page_bytes: usize,
    data_bytes: usize,
    /// The event, as a thread that is running already needs it.
    attributes: perf::perf_event_attr,
}

/// A further timer that writes into a ring.
pub struct ExtraTimer(File);

/// Describes a CPU-clock event that the process's descendants inherit.
fn timer(period_nanoseconds: u64) -> perf::perf_event_attr {
    let mut attributes = event::of_type(perf::PERF_TYPE_SOFTWARE);
    attributes.config = perf::PERF_COUNT_SW_CPU_CLOCK.into();
    attributes.__bindgen_anon_1.sample_period = period_nanoseconds;
    attributes.sample_type = super::records::SAMPLE_TYPE.into();
    attributes.set_sample_id_all(1);
    attributes.set_use_clockid(1);
    attributes.clockid = eaves_sys::clock::REFERENCE;
    attributes.set_disabled(1);
    attributes
}

/// When a ring's timer starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    AtExec,
    Now,
}

fn stack_timer(period_nanoseconds: u64) -> perf::perf_event_attr {
    let mut attributes = timer(period_nanoseconds);
    attributes.sample_type = super::records::STACK_SAMPLE_TYPE.into();
    attributes.sample_regs_user = super::records::REGISTERS;
    attributes.sample_stack_user = super::records::STACK_BYTES;
    attributes
}

fn started(mut attributes: perf::perf_event_attr, start: Start) -> perf::perf_event_attr {
    attributes.set_disabled((start == Start::AtExec).into());
    attributes.set_enable_on_exec((start == Start::AtExec).into());
    attributes
}

/// Describes a timer that also follows mappings and threads.
fn tracking_timer(period_nanoseconds: u64) -> perf::perf_event_attr {
    let mut attributes = timer(period_nanoseconds);
    attributes.set_mmap(1);
    attributes.set_comm(1);
    attributes.set_task(1);
    attributes.set_context_switch(1);
    attributes
}

impl ExtraTimer {
    /// Opens a timer that is off until it is switched on.
    pub fn open(pid: u32, ring: &Ring, period_nanoseconds: u64) -> io::Result<Self> {
        Self::writing_to(ring, open(timer(period_nanoseconds), pid, Some(ring.cpu))?)
    }

    /// Follows a running thread as the ring's own event does.
    pub fn for_thread(tid: u32, ring: &Ring) -> io::Result<Self> {
        Self::writing_to(ring, open(started(ring.attributes, Start::Now), tid, Some(ring.cpu))?)
    }

    fn writing_to(ring: &Ring, event: File) -> io::Result<Self> {
        // SAFETY: The descriptors are open, and this ioctl takes no pointer.
        Errno::result(unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), ring.event.as_raw_fd()) })?;
        Ok(Self(event))
    }

    /// Enables or disables the timer in every thread at once.
    pub fn switch(&self, is_on: bool) {
        let request = if is_on { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: The descriptors are open, and this ioctl takes no pointer.
        unsafe { request(self.0.as_raw_fd(), 0) };
    }
}

impl Ring {
    pub fn open(tid: u32, cpu: u32, period_nanoseconds: u64, start: Start) -> io::Result<Self> {
        Self::new(started(tracking_timer(period_nanoseconds), start), tid, cpu, DATA_BYTES)
    }

    pub fn for_stacks(
        tid: u32,
        cpu: u32,
        period_nanoseconds: u64,
        start: Start,
    ) -> io::Result<Self> {
        Self::new(started(stack_timer(period_nanoseconds), start), tid, cpu, STACK_DATA_BYTES)
    }

    fn new(
        attributes: perf::perf_event_attr,
        tid: u32,
        cpu: u32,
        data_bytes: usize,
    ) -> io::Result<Self> {
        let (event, mut id) = (open(attributes, tid, Some(cpu))?, 0);
        // SAFETY: The kernel writes one u64 to `id`, and chooses an unused address for the mapping.
        unsafe {
            Errno::result(ioctls::ID(event.as_raw_fd(), &raw mut id))?;
            let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let bytes = NonZeroUsize::MIN.saturating_add(page_bytes + data_bytes - 1);
            let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
            let start = mmap(None, bytes, access, MapFlags::MAP_SHARED, &event, 0)?.cast();
            Ok(Self { cpu, id, event, start, page_bytes, data_bytes, attributes })
        }
    }

    /// Removes and returns the records that have arrived since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        // SAFETY: The first page holds head and tail, and the data follow it. The kernel leaves
        // what lies between tail and head alone until the tail moves.
        unsafe {
            let page = self.start.as_ptr();
            let head = AtomicU64::from_ptr(&raw mut (*page).data_head).load(Ordering::Acquire);
            let tail = AtomicU64::from_ptr(&raw mut (*page).data_tail);
            let data = page.cast::<u8>().add(self.page_bytes);
            let first = tail.load(Ordering::Relaxed);
            let (start, bytes) = (first as usize % self.data_bytes, (head - first) as usize);
            let before_the_end = bytes.min(self.data_bytes - start);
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
        // SAFETY: This is the mapping that `open` made, and nothing borrows it.
        let _ = unsafe { munmap(self.start.cast(), self.page_bytes + self.data_bytes) };
    }
}
