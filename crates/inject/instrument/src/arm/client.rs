//! The entry points that `crates/measure/exact/c/client.c` calls on the engine's events.

use alloc::vec::Vec;
use core::ffi::c_void;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use eaves_shared_counts::{Incident, Thread};
use eaves_sys::sys::Text;

use super::block;
use super::effects::Processor;
use super::emit::Emitter;
use super::word::Word;
use crate::app_instruction::{AppInstruction, Locate, describe};
use crate::own_code;
use crate::plan::{Insertion, Unclassified};
use crate::records::{self, shared_counts};

/// Both are set once, before the program's first instruction.
static SLOTS: AtomicUsize = AtomicUsize::new(0);
static VECTOR_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The record into which threads count that have none of their own.
// SAFETY: `Thread` holds only words, so all-zero bytes are a valid value.
static DISCARDED: Thread = unsafe { core::mem::zeroed() };

/// The callbacks with which the C side edits a basic block.
#[repr(C)]
pub struct Engine {
    /// Inserts code before an instruction of the block.
    insert: unsafe extern "C" fn(block: *mut c_void, index: usize, code: *const u32, bytes: usize),
    locate: Locate,
}

/// `slots` is the offset of the thread-local slots.
#[unsafe(no_mangle)]
pub extern "C" fn eaves_prepare(slots: u32, vector_bytes: u32) {
    SLOTS.store(slots as usize, Relaxed);
    VECTOR_BYTES.store(vector_bytes as usize, Relaxed);
}

fn record_slot(segment: *mut u8) -> *mut &'static Thread {
    segment.wrapping_add(SLOTS.load(Relaxed)).cast()
}

/// Registers a new thread, or the one thread of a forked child, and returns its record.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_begin_thread(segment: *mut u8, forked: bool) -> &'static Thread {
    let record = records::begin_thread(forked, || ()).unwrap_or_else(|| {
        shared_counts().report(Incident::UncountedThread);
        &DISCARDED
    });
    // SAFETY: the engine has reserved this slot for the client.
    unsafe { record_slot(segment).write(record) };
    record
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_end_thread(segment: *mut u8) {
    // SAFETY: `eaves_begin_thread` has initialised the slot.
    records::end_thread(unsafe { record_slot(segment).read() });
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_end_process(_segment: *mut u8) {
    records::end_process();
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_set_in_exec(_segment: *mut u8, in_exec: bool) {
    records::set_in_exec(in_exec);
}

/// # Safety
/// `app_instructions` are the block's `count` instructions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_instrument(
    engine: &Engine,
    block: *mut c_void,
    app_instructions: *const AppInstruction,
    count: usize,
    _is_repeat: bool,
) {
    // SAFETY: the caller passes `count` instructions.
    let app_instructions = unsafe { core::slice::from_raw_parts(app_instructions, count) };
    let Some(first) = app_instructions.first() else { return };
    let start: Vec<u8> =
        app_instructions.iter().take(2).flat_map(AppInstruction::bytes).copied().collect();
    // SAFETY: `first.address` is where the program has the block's first instruction.
    if unsafe { own_code::contains(first.address, &start) } {
        return;
    }
    let word =
        |it: &AppInstruction| Word(u32::from_le_bytes(it.bytes().try_into().expect("one word")));
    let words: Vec<Word> = app_instructions.iter().map(word).collect();
    let emitter = Emitter { enabled: shared_counts().slots().exact, slots: SLOTS.load(Relaxed) };
    let plan = block::plan(&words, processor(), emitter);
    for Unclassified { index, gap } in plan.unclassified {
        let what = Text::<32>::new(format_args!("the instruction {:#010x}", words[index].0));
        let what = core::str::from_utf8(what.as_bytes()).unwrap_or_default();
        describe(
            shared_counts().header().unclassified(gap),
            engine.locate,
            app_instructions[index].address,
            what,
        );
    }
    for Insertion { before, code } in plan.insertions {
        // SAFETY: `block` is the engine's current block, and the engine copies the code.
        unsafe { (engine.insert)(block, before, code.as_ptr(), size_of_val(code.as_slice())) };
    }
}

fn processor() -> Processor {
    let zeroing: usize;
    // SAFETY: user space may always read this register.
    unsafe { core::arch::asm!("mrs {}, dczid_el0", out(reg) zeroing, options(nomem, nostack)) };
    Processor { vector_bytes: VECTOR_BYTES.load(Relaxed), zeroed_bytes: 4 << (zeroing & 15) }
}
