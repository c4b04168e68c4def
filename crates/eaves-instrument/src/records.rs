//! Keeps the ledger's records of the program's processes and threads.

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

use eaves_ledger::os::Task;
use eaves_ledger::{Ledger, Process, Thread, sys};

/// Set once, before the program's first instruction.
static LEDGER: AtomicPtr<Ledger<'static>> = AtomicPtr::new(core::ptr::null_mut());
/// The process that this memory belongs to. A child of `vfork` runs in it under another pid.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub fn ledger() -> Ledger<'static> {
    // SAFETY: the engine calls nothing else unless `eaves_open_ledger` has leaked a ledger.
    unsafe { *LEDGER.load(Relaxed) }
}

/// Gives false if the run is over, as it is for a descendant that outlives eaves.
///
/// # Safety
/// `address` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_open_ledger(address: *const c_char) -> bool {
    // SAFETY: as promised.
    let Some(ledger) = Ledger::attach(unsafe { CStr::from_ptr(address) }) else { return false };
    LEDGER.store(alloc::boxed::Box::leak(ledger.into()), Relaxed);
    true
}

fn own_process() -> Option<&'static Process> {
    ledger().newest_process(sys::pid())
}

/// For every new thread, and for the one thread of a forked child. `on_new_memory` is called where
/// the process has memory of its own. `None` if the ledger is full.
pub fn begin_thread(forked: bool, on_new_memory: impl FnOnce()) -> Option<&'static Thread> {
    let (ledger, pid) = (ledger(), sys::pid());
    if forked || OWNER.load(Relaxed) != pid && pid == sys::tid() {
        if forked || OWNER.load(Relaxed) == 0 {
            OWNER.store(pid, Relaxed);
            on_new_memory();
        }
        ledger.add_process(pid).inspect(|process| process.knows_all_threads.set(1));
    }
    ledger.add_thread(own_process()?, sys::tid(), ledger.header().ticks())
}

pub fn end_thread(record: &Thread) {
    record.seen_on(sys::current_cpu());
    record.end_ticks.publish(ledger().header().ticks());
}

pub fn end_process() {
    let Some(process) = own_process() else { return };
    for thread in ledger().threads(process).flatten().filter(|thread| thread.end_ticks.get() == 0) {
        thread.seen_on(Task { pid: sys::pid(), tid: thread.tid.get() as u32 }.last_cpu());
    }
    process.end_ticks.publish(ledger().header().ticks());
}

pub fn set_in_exec(in_exec: bool) {
    own_process().inspect(|process| process.in_exec.set(in_exec.into()));
}
