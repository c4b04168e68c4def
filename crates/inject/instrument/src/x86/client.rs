//! The entry points that `crates/measure/exact/c/client.c` calls on the engine's events.

use alloc::vec::Vec;
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use eaves_cache::Hierarchy;
use eaves_shared_counts::{Incident, Thread};
use eaves_shared_profile::SharedProfile;
use eaves_sys::sys;
use iced_x86::{Decoder, DecoderOptions, IcedError, Instruction, Mnemonic, Register};
use syscalls::{Sysno, syscall};

use super::analysis::AnalysedInstruction;
use super::effects::Factor;
use super::emit::PAGE_BYTES;
use super::mnemonic::MnemonicName;
use super::trace::tracer::{self, CurrentThread};
use super::trace::{self, Recording};
use super::{block, modules, waiting};
use crate::app_instruction::{AppInstruction, Locate, describe};
use crate::own_code;
use crate::plan::{Insertion, Unclassified};
use crate::records::{self, shared_counts};

/// This is set at start-up, in a run that has a shared profile.
static SETTINGS: AtomicPtr<RunSettings> = AtomicPtr::new(core::ptr::null_mut());

/// These are read from the shared profile once, so that corrupting it cannot change a block's code.
struct RunSettings {
    shared_profile: SharedProfile<'static>,
    skips_waiting: bool,
    simulated: Option<Hierarchy>,
    /// The address of the code that simulates the trace buffer and then resumes the program.
    drain: u64,
}

fn settings() -> Option<&'static RunSettings> {
    // SAFETY: the pointer is null, or was leaked by `eaves_open_shared_profile`.
    unsafe { SETTINGS.load(Relaxed).as_ref() }
}

fn simulates() -> bool {
    settings().is_some_and(|settings| settings.simulated.is_some())
}

/// The callbacks with which the C side edits a basic block.
#[repr(C)]
pub struct Engine {
    /// Inserts code before an instruction of the block.
    insert: unsafe extern "C" fn(block: *mut c_void, index: usize, code: *const u8, bytes: usize),
    /// Adds a copy of a loop's body, with the code to run if the loop ends there. Returns false if
    /// the block cannot be unrolled.
    unroll: unsafe extern "C" fn(block: *mut c_void, exit_code: *const u8, bytes: usize) -> bool,
    /// Whether a loop may be unrolled, or iterate without leaving the block.
    may_loop: unsafe extern "C" fn(block: *mut c_void) -> bool,
    /// Makes a loop iterate without leaving the block, after this code. It must precede all other
    /// edits.
    begin_loop: unsafe extern "C" fn(block: *mut c_void, code: *const u8, bytes: usize),
    /// Adds the code that runs when that loop has ended. It must follow all other edits.
    end_loop: unsafe extern "C" fn(block: *mut c_void, code: *const u8, bytes: usize),
    locate: Locate,
    /// Copies as much of the program's memory as can be read.
    read: unsafe extern "C" fn(address: *const u8, copy: *mut u8, bytes: usize),
}

/// Attaches to the shared profile. Returns false if the run is over.
///
/// # Safety
/// `address` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_open_shared_profile(
    address: *const c_char,
    drain: u64,
    slots: u32,
) -> bool {
    trace::tls::set_slots_offset(slots);
    // SAFETY: the caller passes a C string.
    let Some(shared_profile) = SharedProfile::attach(unsafe { CStr::from_ptr(address) }) else {
        return false;
    };
    let skips_waiting = shared_profile.header().skips_waiting.get() != 0;
    let settings =
        RunSettings { shared_profile, skips_waiting, simulated: shared_profile.hierarchy(), drain };
    SETTINGS.store(alloc::boxed::Box::leak(settings.into()), Relaxed);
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
    // SAFETY: the caller passes a C string.
    let path = unsafe { CStr::from_ptr(path) }.to_bytes();
    settings().inspect(|settings| modules::add(settings.shared_profile, start, end, path));
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_remove_module(start: u64) {
    modules::remove(start);
}

fn begin_tracing(thread: CurrentThread) {
    if let Some(&RunSettings { shared_profile, simulated: Some(hierarchy), drain, .. }) = settings()
    {
        tracer::begin(shared_profile, hierarchy, shared_counts().slots().exact, thread, drain);
    }
}

/// Simulates the trace buffer, and returns the address at which the program resumes.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_drain(segment: *mut u8) -> u64 {
    // SAFETY: the caller passes this thread's segment base.
    tracer::drain(unsafe { CurrentThread::new(segment) }).unwrap_or(0)
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_before_syscall(segment: *mut u8, call: i32) {
    // SAFETY: the caller passes this thread's segment base.
    tracer::before_syscall(unsafe { CurrentThread::new(segment) }, call);
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_before_signal(segment: *mut u8, pc: u64, registers: &[u64; 16]) {
    // SAFETY: the caller passes this thread's segment base.
    tracer::before_signal(unsafe { CurrentThread::new(segment) }, pc, registers);
}

/// Registers a new thread, or the one thread of a forked child, and returns its record.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_begin_thread(
    segment: *mut u8,
    forked: bool,
) -> Option<&'static Thread> {
    let record = records::begin_thread(forked, || {
        settings().inspect(|settings| tracer::begin_process(settings.shared_profile));
    });
    let page = segment.wrapping_add(Thread::SEGMENT_OFFSET);
    // SAFETY: the engine reserves this page for the client. An old size of 0 makes `mremap` map the
    // record a second time.
    unsafe {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        let shared = record.map(|record| {
            syscall!(Sysno::mremap, core::ptr::from_ref(record), 0, PAGE_BYTES, flags, page)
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
        begin_tracing(CurrentThread::new(segment));
    }
    record
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_end_thread(segment: *mut u8) {
    // SAFETY: the caller passes this thread's segment base.
    let thread @ CurrentThread { record, .. } = unsafe { CurrentThread::new(segment) };
    tracer::end(thread);
    records::end_thread(record);
}

/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_end_process(segment: *mut u8) {
    // SAFETY: the caller passes this thread's segment base.
    unsafe { tracer::end(CurrentThread::new(segment)) };
    settings().inspect(|settings| settings.shared_profile.release_thread_slots_of(sys::pid()));
    records::end_process();
}

/// Lets eaves notice an `exec` that the engine could not follow.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_set_in_exec(segment: *mut u8, in_exec: bool) {
    // SAFETY: the caller passes this thread's segment base. The tracer ends before `exec`, because
    // after a `vfork` its memory would stay with the parent.
    unsafe {
        match in_exec {
            true => tracer::end(CurrentThread::new(segment)),
            false => begin_tracing(CurrentThread::new(segment)),
        }
    }
    records::set_in_exec(in_exec);
}

/// Corrects the counts after a fault. A string instruction was counted in full, so its remaining
/// iterations are subtracted: they either never run, or are counted again when it resumes.
///
/// # Safety
/// `segment` is the calling thread's segment base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_fault(engine: &Engine, segment: *mut u8, pc: *const u8, rcx: u64) {
    shared_counts().report(Incident::Fault);
    let mut code = [0; 16];
    // SAFETY: the caller passes this thread's segment base, and the engine copies only readable
    // memory.
    let CurrentThread { record, .. } = unsafe {
        (engine.read)(pc, code.as_mut_ptr(), code.len());
        CurrentThread::new(segment)
    };
    let instruction = [Decoder::new(64, &code, DecoderOptions::NONE).decode()];
    let effects = &AnalysedInstruction::block(&instruction, simulates())[0].effects;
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

/// Instruments a basic block. `is_retranslation` means that the engine has had this block's code
/// before, and only needs its length again.
///
/// # Safety
/// `app_instructions` are the block's `count` instructions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_instrument(
    engine: &Engine,
    block: *mut c_void,
    app_instructions: *const AppInstruction,
    count: usize,
    is_retranslation: bool,
) {
    // SAFETY: the caller passes `count` instructions.
    let app_instructions = unsafe { core::slice::from_raw_parts(app_instructions, count) };
    let Some(first) = app_instructions.first() else { return };
    // SAFETY: `first.address` is where the program has the block's first instruction.
    let inserted = match unsafe { own_code::contains(first.address, first.bytes()) } {
        true => instrument_own_code(app_instructions).map(|code| insert(engine, block, code)),
        false => instrument_program_code(engine, block, app_instructions, is_retranslation),
    };
    inserted.expect("the inserted code can be encoded");
}

/// Insertions before the same instruction keep their order.
fn insert(engine: &Engine, block: *mut c_void, insertions: impl IntoIterator<Item = Insertion>) {
    for Insertion { before, code } in insertions {
        // SAFETY: `block` is the engine's current block, and the engine copies the code.
        unsafe { (engine.insert)(block, before, code.as_ptr(), code.len()) };
    }
}

impl AppInstruction {
    fn decode(&self) -> Instruction {
        Decoder::with_ip(64, self.bytes(), self.address.addr() as u64, DecoderOptions::NONE)
            .decode()
    }
}

fn instrument_own_code(
    app_instructions: &[AppInstruction],
) -> Result<Option<Insertion>, IcedError> {
    let settles = app_instructions
        .iter()
        .position(|it| it.bytes() == own_code::SETTLE)
        .filter(|_| simulates());
    let drain = |before: usize| {
        Ok(Insertion { before, code: trace::drain_and_skip(&app_instructions[before].decode())? })
    };
    settles.map(drain).transpose()
}

fn instrument_program_code(
    engine: &Engine,
    block: *mut c_void,
    app_instructions: &[AppInstruction],
    is_retranslation: bool,
) -> Result<(), IcedError> {
    let instructions: Vec<Instruction> =
        app_instructions.iter().map(AppInstruction::decode).collect();
    let enabled = shared_counts().slots().exact;
    if settings().is_none() && block::counts_nothing(&instructions, enabled) {
        return Ok(());
    }
    let analysed = AnalysedInstruction::block(&instructions, simulates());
    // SAFETY: the callback only reads the block.
    let may_loop = &|| unsafe { (engine.may_loop)(block) };
    let (mut may_unroll, mut after_loop) = (true, None);
    if let Some(settings) = settings() {
        let start = app_instructions[0].address;
        let module = modules::containing(start.addr() as u64);
        let (shared_profile, line_bytes) =
            (settings.shared_profile, settings.simulated.map_or(0, |it| it.line_bytes()));
        let request = trace::BlockRequest {
            shared_profile,
            line_bytes,
            module,
            block: &analysed,
            is_retranslation,
            may_loop,
            on_descriptor: &|_| {},
        };
        let in_runtime = module.is_some_and(|module| module.is_thread_runtime);
        if settings.skips_waiting
            && waiting::is_waiting(&analysed, in_runtime, || surrounding_code(engine, start))
        {
            trace::record_waiting_block(&request);
            if simulates() && instructions.iter().any(|it| it.mnemonic() == Mnemonic::Pause) {
                let code = trace::drain_unless_empty(start.addr() as u64)?;
                insert(engine, block, [Insertion { before: 0, code }]);
            }
            return Ok(());
        }
        // Tracing comes before counting, because a full buffer restarts the block.
        match simulates().then(|| trace::instrument(&request)).transpose()?.map(|it| it.recording) {
            Some(Recording::PerExecution(insertions)) => {
                may_unroll = insertions.is_empty();
                insert(engine, block, insertions);
            }
            Some(Recording::AroundLoop { before, after }) => {
                // SAFETY: `block` is the engine's current block, and the engine copies the code.
                unsafe { (engine.begin_loop)(block, before.as_ptr(), before.len()) };
                after_loop = Some(after);
            }
            None => {}
        }
    }
    let unroll = |exit_code: &[u8]| {
        // SAFETY: `block` is the engine's current block, and the engine copies the code.
        may_unroll && unsafe { (engine.unroll)(block, exit_code.as_ptr(), exit_code.len()) }
    };
    let plan = block::plan(&analysed, enabled, unroll)?;
    for Unclassified { index, gap } in plan.unclassified {
        let name = MnemonicName::of(&instructions[index]);
        let what =
            if instructions[index].is_invalid() { "an unknown instruction" } else { name.as_str() };
        describe(
            shared_counts().header().unclassified(gap),
            engine.locate,
            app_instructions[index].address,
            what,
        );
    }
    insert(engine, block, plan.insertions);
    // SAFETY: `block` is the engine's current block, and the engine copies the code.
    after_loop.inspect(|code| unsafe { (engine.end_loop)(block, code.as_ptr(), code.len()) });
    Ok(())
}

fn surrounding_code(engine: &Engine, start: *const u8) -> [u8; 2 * waiting::SEARCH_BYTES] {
    let mut code = [0; 2 * waiting::SEARCH_BYTES];
    let (before, after) = code.split_at_mut(waiting::SEARCH_BYTES);
    // SAFETY: the callback writes at most the given length, and tolerates unreadable memory.
    unsafe {
        (engine.read)(start.wrapping_sub(before.len()), before.as_mut_ptr(), before.len());
        (engine.read)(start, after.as_mut_ptr(), after.len());
    }
    code
}
