//! The functions that `eaves-exact/c/client.c` calls on the engine's events.

use alloc::vec::Vec;
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

use eaves_ledger::os::Task;
use eaves_ledger::sys::{self, Text};
use eaves_ledger::{Ledger, Place, Process, Thread, Trouble};
use iced_x86::{Decoder, DecoderOptions, Instruction};
use syscalls::{Sysno, syscall};

use crate::effects::Spelling;
use crate::emit::RECORD_OFFSET;
use crate::{block, own_code};

const PAGE_BYTES: usize = 4096;

/// Set once, before the program's first instruction.
static LEDGER: AtomicPtr<Ledger<'static>> = AtomicPtr::new(core::ptr::null_mut());
/// The process that this memory belongs to. A child of `vfork` runs in it under another pid.
static OWNER: AtomicU32 = AtomicU32::new(0);

fn ledger() -> Ledger<'static> {
    // SAFETY: the engine calls nothing else unless `eaves_open_ledger` has leaked a ledger.
    unsafe { *LEDGER.load(Relaxed) }
}

/// What the C side provides.
#[repr(C)]
pub struct Engine {
    /// Inserts code before an instruction of the block.
    insert: unsafe extern "C" fn(block: *mut c_void, index: usize, code: *const u8, bytes: usize),
    /// Adds a copy of a loop's body, with the code to run if the loop ends there. False if the
    /// block cannot have copies.
    repeat: unsafe extern "C" fn(block: *mut c_void, exit_code: *const u8, bytes: usize) -> bool,
    /// Writes the file and offset of an address, as a C string.
    locate: unsafe extern "C" fn(address: *const u8, text: *mut u8, bytes: usize),
}

#[repr(C)]
pub struct Original {
    address: *const u8,
    code: *const u8,
    bytes: usize,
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

/// For every new thread, and for the one thread of a forked child.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_begin_thread(segment: *mut u8, forked: bool) {
    let (ledger, pid) = (ledger(), sys::pid());
    if forked || OWNER.load(Relaxed) != pid && pid == sys::tid() {
        if forked || OWNER.load(Relaxed) == 0 {
            OWNER.store(pid, Relaxed);
        }
        ledger.add_process(pid).inspect(|process| process.knows_all_threads.set(1));
    }
    let page = segment.wrapping_add(RECORD_OFFSET);
    let record = own_process()
        .and_then(|process| ledger.add_thread(process, sys::tid(), ledger.header().ticks()));
    // SAFETY: the engine sets this page aside for us. An old size of 0 maps the record a second time.
    unsafe {
        let moving = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        let shared = record.map(|record| {
            syscall!(Sysno::mremap, core::ptr::from_ref(record), 0, PAGE_BYTES, moving, page)
        });
        if !matches!(shared, Some(Ok(_))) {
            ledger.report(Trouble::UncountedThread);
            // After a fork the page is still the parent's record.
            let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            let _ = syscall!(
                Sysno::mmap,
                page,
                PAGE_BYTES,
                libc::PROT_READ | libc::PROT_WRITE,
                private,
                -1i32,
                0
            );
        }
    }
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_end_thread(segment: *mut u8) {
    // SAFETY: `eaves_begin_thread` has mapped a record there, or zeros.
    let record = unsafe { &*segment.add(RECORD_OFFSET).cast::<Thread>() };
    record.seen_on(sys::current_cpu());
    record.end_ticks.publish(ledger().header().ticks());
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_end_process() {
    let Some(process) = own_process() else { return };
    for thread in ledger().threads(process).flatten().filter(|thread| thread.end_ticks.get() == 0) {
        thread.seen_on(Task { pid: sys::pid(), tid: thread.tid.get() as u32 }.last_cpu());
    }
    process.end_ticks.publish(ledger().header().ticks());
}

/// Lets eaves notice an `exec` that the engine could not follow.
#[unsafe(no_mangle)]
pub extern "C" fn eaves_set_in_exec(in_exec: bool) {
    own_process().inspect(|process| process.in_exec.set(in_exec.into()));
}

fn describe(place: &Place, engine: &Engine, address: *const u8, what: &str) {
    if place.is_described() {
        return;
    }
    let mut location = [0; 128];
    // SAFETY: it writes at most the length that it is given.
    unsafe { (engine.locate)(address, location.as_mut_ptr(), location.len() - 1) };
    let location = CStr::from_bytes_until_nul(&location).unwrap_or_default().to_string_lossy();
    place.describe(Text::<190>::new(format_args!("{what} at {location}")).as_bytes());
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_undecodable(engine: &Engine, address: *const u8) {
    describe(&ledger().header().undecodable, engine, address, "the instruction");
}

/// # Safety
/// `originals` are the block's `count` instructions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_instrument(
    engine: &Engine,
    block: *mut c_void,
    originals: *const Original,
    count: usize,
) {
    // SAFETY: as promised.
    let originals = unsafe { core::slice::from_raw_parts(originals, count) };
    // SAFETY: as promised.
    let bytes =
        |original: &Original| unsafe { core::slice::from_raw_parts(original.code, original.bytes) };
    // SAFETY: as promised.
    if originals.first().is_none_or(|first| unsafe { own_code::holds(first.address, bytes(first)) })
    {
        return;
    }
    let decode = |original: &Original| {
        Decoder::with_ip(64, bytes(original), original.address.addr() as u64, DecoderOptions::NONE)
            .decode()
    };
    let instructions: Vec<Instruction> = originals.iter().map(decode).collect();
    // SAFETY: the engine copies the code.
    let repeat =
        |exit_code: &[u8]| unsafe { (engine.repeat)(block, exit_code.as_ptr(), exit_code.len()) };
    let plan = block::plan(&instructions, ledger().slots().exact, repeat)
        .expect("counting code can be encoded");
    for (index, gap) in plan.gaps {
        let spelling = Spelling::of(&instructions[index]);
        let what = if instructions[index].is_invalid() {
            "an unknown instruction"
        } else {
            spelling.as_str()
        };
        describe(ledger().header().unclassified(gap), engine, originals[index].address, what);
    }
    for (index, code) in plan.insertions {
        // SAFETY: the engine copies the code.
        unsafe { (engine.insert)(block, index, code.as_ptr(), code.len()) };
    }
}
