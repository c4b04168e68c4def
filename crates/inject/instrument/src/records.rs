//! Maintains the records of the program's processes and threads in the shared counts.

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

use eaves_shared_counts::{Process, SharedCounts, Thread};
use eaves_sys::os::Task;
use eaves_sys::sys;

/// This is set once, before the program's first instruction.
static SHARED_COUNTS: AtomicPtr<SharedCounts<'static>> = AtomicPtr::new(core::ptr::null_mut());
/// The process that this memory belongs to. A child of `vfork` runs in it under another pid.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub fn shared_counts() -> SharedCounts<'static> {
    // SAFETY: the C side calls nothing else until `eaves_open_shared_counts` has set the pointer.
    unsafe { *SHARED_COUNTS.load(Relaxed) }
}

/// Attaches to the shared counts. Returns false if the run is over, as it is for a descendant that
/// outlives eaves.
///
/// # Safety
/// `address` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_open_shared_counts(address: *const c_char) -> bool {
    // SAFETY: the caller passes a C string.
    let Some(shared_counts) = SharedCounts::attach(unsafe { CStr::from_ptr(address) }) else {
        return false;
    };
    SHARED_COUNTS.store(alloc::boxed::Box::leak(shared_counts.into()), Relaxed);
    true
}

fn own_process() -> Option<&'static Process> {
    shared_counts().newest_process(sys::pid())
}

/// Adds the record of a new thread, or of the one thread of a forked child. It calls
/// `on_new_memory` if the process has a new address space, and returns `None` if the shared counts
/// are full.
pub fn begin_thread(forked: bool, on_new_memory: impl FnOnce()) -> Option<&'static Thread> {
    let (shared_counts, pid) = (shared_counts(), sys::pid());
    let (header, is_new_image) = (shared_counts.header(), OWNER.load(Relaxed) == 0);
    let now = header.ticks();
    // The engine has been starting since `exec`.
    let in_engine_since = match own_process() {
        Some(earlier_image) if is_new_image => earlier_image.exec_ticks.get(),
        None if shared_counts.processes().next().is_none() => header.epoch[0].get(),
        _ => now,
    };
    if forked || OWNER.load(Relaxed) != pid && pid == sys::tid() {
        if forked || is_new_image {
            OWNER.store(pid, Relaxed);
            on_new_memory();
        }
        shared_counts.add_process(pid).inspect(|process| process.knows_all_threads.set(1));
    }
    let record = shared_counts.add_thread(own_process()?, sys::tid(), now)?;
    record.engine_entry_ticks.set(in_engine_since);
    Some(record)
}

pub fn end_thread(record: &Thread) {
    record.seen_on(sys::current_cpu());
    record.end_ticks.publish(shared_counts().header().ticks());
}

pub fn end_process() {
    let Some(process) = own_process() else { return };
    for thread in
        shared_counts().threads(process).flatten().filter(|thread| thread.end_ticks.get() == 0)
    {
        thread.seen_on(Task { pid: sys::pid(), tid: thread.tid.get() as u32 }.last_cpu());
    }
    process.end_ticks.publish(shared_counts().header().ticks());
}

pub fn set_in_exec(in_exec: bool) {
    let Some(process) = own_process() else { return };
    process.in_exec.set(in_exec.into());
    process.exec_ticks.set(shared_counts().header().ticks());
}
