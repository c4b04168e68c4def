//! The functions that `crates/measure/exact/c/client.c` calls on the engine's events.

use alloc::vec::Vec;
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use eaves_cache::Hierarchy;
use eaves_shared_counts::Incident;
use eaves_shared_profile::SharedProfile;
use eaves_sys::sys;
use iced_x86::{Decoder, DecoderOptions, IcedError, Instruction, Mnemonic, Register};
use syscalls::{Sysno, syscall};

use crate::effects::{Analysed, Factor, Spelling};
use crate::emit::RECORD_OFFSET;
use crate::original::{Locate, Original, describe};
use crate::records::{self, shared_counts};
use crate::trace::tracer::{self, Own};
use crate::trace::{self, Recording};
use crate::{block, modules, own_code, waiting};

pub const PAGE_BYTES: usize = 4096;

/// Set with the shared counts, in a run that has a shared profile.
static EXTRAS: AtomicPtr<Extras> = AtomicPtr::new(core::ptr::null_mut());

/// Read from the shared profile once, so that damage to it cannot change the code of a block.
struct Extras {
    shared_profile: SharedProfile<'static>,
    skips_waiting: bool,
    simulated: Option<Hierarchy>,
    /// The code that runs a batch of the simulation, and then goes on with the program.
    drain: u64,
}

fn extras() -> Option<&'static Extras> {
    // SAFETY: null, or leaked by `eaves_open_shared_profile`.
    unsafe { EXTRAS.load(Relaxed).as_ref() }
}

fn simulates() -> bool {
    extras().is_some_and(|extras| extras.simulated.is_some())
}

/// What the C side provides.
#[repr(C)]
pub struct Engine {
    /// Inserts code before an instruction of the block.
    insert: unsafe extern "C" fn(block: *mut c_void, index: usize, code: *const u8, bytes: usize),
    /// Adds a copy of a loop's body, with the code to run if the loop ends there. False if the
    /// block cannot have copies.
    repeat: unsafe extern "C" fn(block: *mut c_void, exit_code: *const u8, bytes: usize) -> bool,
    /// Whether a loop's body may be copied, or go round within the block.
    may_loop: unsafe extern "C" fn(block: *mut c_void) -> bool,
    /// Makes a loop go round within the block, after this code. It comes before all other changes.
    begin_loop: unsafe extern "C" fn(block: *mut c_void, code: *const u8, bytes: usize),
    /// Adds the code for when that loop has ended. It comes after all other changes.
    end_loop: unsafe extern "C" fn(block: *mut c_void, code: *const u8, bytes: usize),
    locate: Locate,
    /// Copies as much of the program's memory as can be read.
    read: unsafe extern "C" fn(address: *const u8, copy: *mut u8, bytes: usize),
}

/// Gives false if the run is over.
///
/// # Safety
/// `address` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_open_shared_profile(
    address: *const c_char,
    drain: u64,
    slots: u32,
) -> bool {
    tracer::set_slots_offset(slots);
    // SAFETY: as promised.
    let Some(shared_profile) = SharedProfile::attach(unsafe { CStr::from_ptr(address) }) else {
        return false;
    };
    let skips_waiting = shared_profile.header().skips_waiting.get() != 0;
    let extras =
        Extras { shared_profile, skips_waiting, simulated: shared_profile.hierarchy(), drain };
    EXTRAS.store(alloc::boxed::Box::leak(extras.into()), Relaxed);
    true
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_simulates() -> bool {
    simulates()
}

/// # Safety
/// `path` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_add_module(start: u64, end: u64, path: *const c_char) {
    // SAFETY: as promised.
    let path = unsafe { CStr::from_ptr(path) }.to_bytes();
    extras().inspect(|extras| modules::add(extras.shared_profile, start, end, path));
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_remove_module(start: u64) {
    modules::remove(start);
}

fn begin_tracing(own: Own) {
    if let Some(&Extras { shared_profile, simulated: Some(hierarchy), drain, .. }) = extras() {
        tracer::begin(shared_profile, hierarchy, shared_counts().slots().exact, own, drain);
    }
}

/// Simulates the accesses so far, and gives the address that the inserted code left to go on at.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_drain(segment: *mut u8) -> u64 {
    // SAFETY: as promised.
    tracer::drain(unsafe { Own::new(segment) }).unwrap_or(0)
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_before_call(segment: *mut u8, call: i32) {
    // SAFETY: as promised.
    tracer::before_call(unsafe { Own::new(segment) }, call);
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_before_signal(segment: *mut u8, pc: u64, registers: &[u64; 16]) {
    // SAFETY: as promised.
    tracer::before_signal(unsafe { Own::new(segment) }, pc, registers);
}

/// For every new thread, and for the one thread of a forked child.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_begin_thread(segment: *mut u8, forked: bool) {
    let record = records::begin_thread(forked, || {
        extras().inspect(|extras| tracer::begin_process(extras.shared_profile));
    });
    let page = segment.wrapping_add(RECORD_OFFSET);
    // SAFETY: the engine sets this page aside for us. An old size of 0 maps the record a second time.
    unsafe {
        let moving = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        let shared = record.map(|record| {
            syscall!(Sysno::mremap, core::ptr::from_ref(record), 0, PAGE_BYTES, moving, page)
        });
        if !matches!(shared, Some(Ok(_))) {
            shared_counts().report(Incident::UncountedThread);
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
        begin_tracing(Own::new(segment));
    }
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_end_thread(segment: *mut u8) {
    // SAFETY: as promised.
    let own @ Own { record, .. } = unsafe { Own::new(segment) };
    tracer::end(own);
    records::end_thread(record);
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_end_process(segment: *mut u8) {
    // SAFETY: as promised.
    unsafe { tracer::end(Own::new(segment)) };
    extras().inspect(|extras| extras.shared_profile.leave_all_seats(sys::pid()));
    records::end_process();
}

/// Lets eaves notice an `exec` that the engine could not follow.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_set_in_exec(segment: *mut u8, in_exec: bool) {
    // SAFETY: as promised. After a `vfork`, the parent would be left with the tracer's memory.
    unsafe {
        match in_exec {
            true => tracer::end(Own::new(segment)),
            false => begin_tracing(Own::new(segment)),
        }
    }
    records::set_in_exec(in_exec);
}

/// A string instruction was counted whole. What it has left is taken back, since it either never
/// runs or is counted again when the program resumes it.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_fault(engine: &Engine, segment: *mut u8, pc: *const u8, rcx: u64) {
    shared_counts().report(Incident::Fault);
    let mut code = [0; 16];
    // SAFETY: as promised, and the engine copies only what can be read.
    let Own { record, .. } = unsafe {
        (engine.read)(pc, code.as_mut_ptr(), code.len());
        Own::new(segment)
    };
    let instruction = [Decoder::new(64, &code, DecoderOptions::NONE).decode()];
    let effects = &Analysed::block(&instruction, simulates())[0].effects;
    let Some(Factor::Repeats { count, .. }) = effects.factor else { return };
    let left = if count == Register::RCX { rcx } else { rcx & u64::from(u32::MAX) };
    for (counter, index) in record.counters.iter().zip(shared_counts().slots().exact.indices()) {
        let amount = left.wrapping_mul(effects.scaled.all()[index].into());
        counter.set(counter.get().saturating_sub(amount));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_undecodable(engine: &Engine, address: *const u8) {
    describe(&shared_counts().header().undecodable, engine.locate, address, "the instruction");
}

/// `is_repeat` says that the engine has had this block's code before, and needs its length again.
///
/// # Safety
/// `originals` are the block's `count` instructions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_instrument(
    engine: &Engine,
    block: *mut c_void,
    originals: *const Original,
    count: usize,
    is_repeat: bool,
) {
    // SAFETY: as promised.
    let originals = unsafe { core::slice::from_raw_parts(originals, count) };
    let Some(first) = originals.first() else { return };
    // SAFETY: it is the address of the block's first instruction.
    let inserted = match unsafe { own_code::holds(first.address, first.bytes()) } {
        true => for_own_code(originals).map(|code| insert(engine, block, code)),
        false => for_program(engine, block, originals, is_repeat),
    };
    inserted.expect("the inserted code can be encoded");
}

/// Each piece goes before the instruction with its index. For one index, the order is kept.
fn insert(engine: &Engine, block: *mut c_void, pieces: impl IntoIterator<Item = (usize, Vec<u8>)>) {
    for (index, code) in pieces {
        // SAFETY: the engine copies the code.
        unsafe { (engine.insert)(block, index, code.as_ptr(), code.len()) };
    }
}

impl Original {
    fn decode(&self) -> Instruction {
        Decoder::with_ip(64, self.bytes(), self.address.addr() as u64, DecoderOptions::NONE)
            .decode()
    }
}

fn for_own_code(originals: &[Original]) -> Result<Option<(usize, Vec<u8>)>, IcedError> {
    let settles =
        originals.iter().position(|it| it.bytes() == own_code::SETTLE).filter(|_| simulates());
    settles.map(|index| Ok((index, trace::drain_and_skip(&originals[index].decode())?))).transpose()
}

fn for_program(
    engine: &Engine,
    block: *mut c_void,
    originals: &[Original],
    is_repeat: bool,
) -> Result<(), IcedError> {
    let instructions: Vec<Instruction> = originals.iter().map(Original::decode).collect();
    let analysed = Analysed::block(&instructions, simulates());
    // SAFETY: it only looks at the block.
    let may_loop = &|| unsafe { (engine.may_loop)(block) };
    let (mut may_unroll, mut after_loop) = (true, None);
    if let Some(extras) = extras() {
        let start = originals[0].address;
        let module = modules::holding(start.addr() as u64);
        let (shared_profile, line_bytes) =
            (extras.shared_profile, extras.simulated.map_or(0, |it| it.line_bytes()));
        let request = trace::Request {
            shared_profile,
            line_bytes,
            module,
            block: &analysed,
            is_repeat,
            may_loop,
        };
        let in_runtime = module.is_some_and(|module| module.is_thread_runtime);
        if extras.skips_waiting
            && waiting::is_waiting(&analysed, in_runtime, || surroundings(engine, start))
        {
            trace::note_waiting(&request);
            if simulates() && instructions.iter().any(|it| it.mnemonic() == Mnemonic::Pause) {
                insert(engine, block, [(0, trace::drain_unless_empty(start.addr() as u64)?)]);
            }
            return Ok(());
        }
        // Before the counting, because a full buffer makes the block start again.
        match simulates().then(|| trace::instrument(&request)).transpose()? {
            Some(Recording::EachTime(pieces)) => {
                may_unroll = pieces.is_empty();
                insert(engine, block, pieces);
            }
            Some(Recording::Around([before, after])) => {
                // SAFETY: the engine copies the code.
                unsafe { (engine.begin_loop)(block, before.as_ptr(), before.len()) };
                after_loop = Some(after);
            }
            None => {}
        }
    }
    let repeat = |exit_code: &[u8]| {
        // SAFETY: the engine copies the code.
        may_unroll && unsafe { (engine.repeat)(block, exit_code.as_ptr(), exit_code.len()) }
    };
    let plan = block::plan(&analysed, shared_counts().slots().exact, repeat)?;
    for (index, gap) in plan.gaps {
        let spelling = Spelling::of(&instructions[index]);
        let what = if instructions[index].is_invalid() {
            "an unknown instruction"
        } else {
            spelling.as_str()
        };
        describe(
            shared_counts().header().unclassified(gap),
            engine.locate,
            originals[index].address,
            what,
        );
    }
    insert(engine, block, plan.insertions);
    // SAFETY: the engine copies the code.
    after_loop.inspect(|code| unsafe { (engine.end_loop)(block, code.as_ptr(), code.len()) });
    Ok(())
}

fn surroundings(engine: &Engine, start: *const u8) -> [u8; 2 * waiting::REACH] {
    let mut code = [0; 2 * waiting::REACH];
    let (before, after) = code.split_at_mut(waiting::REACH);
    // SAFETY: it writes at most the length that it is given. Either half may be unreadable.
    unsafe {
        (engine.read)(start.wrapping_sub(before.len()), before.as_mut_ptr(), before.len());
        (engine.read)(start, after.as_mut_ptr(), after.len());
    }
    code
}
