//! A thread's buffer and its simulated core.

use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use eaves_cache::{Core, Hierarchy, Stamps, Traffic};
use eaves_ledger::{Boundary, Counter, CounterSet, Thread, Word, sys};
use eaves_trace::Board;
use syscalls::{Sysno, syscall};

use super::batch::Batch;
use super::diagnosis::{History, Profile};
use crate::emit::RECORD_OFFSET;

/// A thread's private slots, which the program cannot reach: the next record's address, the program's next instruction
/// while a batch runs, the code that starts a batch, and the tracer.
pub const CURSOR: usize = 0;
pub const RESUME: usize = 1;
pub const DRAIN: usize = 2;
const TRACER: usize = 3;

/// The buffer is aligned so that the cursor's third byte is 0 until it is full. The second half takes
/// the rest of the last record: at most 256 instructions of 10 words.
pub const FULL: usize = 1 << 16;
const BUFFER_BYTES: usize = 2 * FULL;
const BUFFER_ALIGNMENT: usize = FULL << 8;

/// Batches between two looks at the CPU that the thread runs on.
const CPU_CHECK: u64 = 256;

static ADDRESS_SPACE: AtomicU32 = AtomicU32::new(0);

/// Where the engine has put each thread's slots, from its segment base.
static SLOTS_OFFSET: AtomicU32 = AtomicU32::new(0);

pub fn set_slots_offset(offset: u32) {
    SLOTS_OFFSET.store(offset, Relaxed);
}

pub fn slots_offset() -> usize {
    SLOTS_OFFSET.load(Relaxed) as usize
}

/// The calling thread.
#[derive(Clone, Copy)]
pub struct Own {
    pub record: &'static Thread,
    /// `None` in a run without a board.
    slots: Option<&'static [Word; 4]>,
}

impl Own {
    /// # Safety
    /// `segment` is the calling thread's segment base, and the value does not leave that thread.
    pub unsafe fn new(segment: *mut u8) -> Self {
        // SAFETY: the engine has set both aside, and any bytes are valid words.
        unsafe {
            let slots = (slots_offset() != 0).then(|| &*segment.add(slots_offset()).cast());
            Self { record: &*segment.add(RECORD_OFFSET).cast(), slots }
        }
    }
}

/// In its own mapping, after the buffer and before the private caches.
struct Tracer {
    board: Board<'static>,
    hierarchy: Hierarchy,
    kept: CounterSet,
    seat: usize,
    private: &'static [AtomicU32],
    buffer: *const u64,
    mapped_bytes: usize,
    batches: u64,
    core: Option<Core<'static>>,
    stamps: Stamps,
    history: MaybeUninit<History>,
}

/// For each new process.
pub fn begin_process(board: Board<'_>) {
    ADDRESS_SPACE.store(board.header().address_spaces.add_shared(1) as u32, Relaxed);
}

fn private_levels(hierarchy: &Hierarchy) -> impl Iterator<Item = usize> {
    (0..hierarchy.levels().len()).filter(|&level| hierarchy.levels()[level].cores == 1)
}

pub fn begin(board: Board<'static>, hierarchy: Hierarchy, kept: CounterSet, own: Own, drain: u64) {
    let Some(slots) = own.slots else { return };
    let entries: usize = private_levels(&hierarchy).map(|level| hierarchy.words(level)).sum();
    let before_caches = BUFFER_BYTES + size_of::<Tracer>().next_multiple_of(64);
    let mapped_bytes = (before_caches + entries * size_of::<AtomicU32>()).next_multiple_of(FULL);
    let buffer = map_aligned(mapped_bytes).expect("no memory for a thread's caches");
    let start = buffer.wrapping_add(BUFFER_BYTES);
    // SAFETY: all of it lies in the new mapping, which is zeroed and stays until `end`.
    unsafe {
        let tracer = start.cast::<Tracer>();
        // Field by field, because the whole would not fit the engine's stack. Zeros are new stamps.
        (&raw mut (*tracer).board).write(board);
        (&raw mut (*tracer).hierarchy).write(hierarchy);
        (&raw mut (*tracer).private)
            .write(core::slice::from_raw_parts(buffer.add(before_caches).cast(), entries));
        (&raw mut (*tracer).core).write(None);
        let tracer = &mut *tracer;
        (tracer.kept, tracer.buffer, tracer.mapped_bytes) = (kept, buffer.cast(), mapped_bytes);
        tracer.seat = board.take_seat(sys::pid());
        slots[CURSOR].set(buffer.expose_provenance() as u64);
    }
    slots[DRAIN].set(drain);
    slots[TRACER].set(start.expose_provenance() as u64);
}

/// For a buffer, in whole pages.
fn map_aligned(bytes: usize) -> Option<*mut u8> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let wide = sys::map(bytes + BUFFER_ALIGNMENT, access, flags, -1)?;
    let before = wide.addr().next_multiple_of(BUFFER_ALIGNMENT) - wide.addr();
    for (offset, length) in [(0, before), (before + bytes, BUFFER_ALIGNMENT - before)] {
        // SAFETY: parts of the new mapping that nothing will use. A length of 0 is just refused.
        let _ = unsafe { syscall!(Sysno::munmap, wide.addr() + offset, length) };
    }
    Some(wide.wrapping_add(before))
}

fn tracer_in(slots: &[Word; 4]) -> Option<&'static mut Tracer> {
    let tracer = core::ptr::with_exposed_provenance_mut::<Tracer>(slots[TRACER].get() as usize);
    // SAFETY: null, or set by `begin`. Only its own thread uses a tracer, and never twice at once.
    unsafe { tracer.as_mut() }
}

/// Simulates what the buffer holds, and gives the address at which the program goes on.
pub fn drain(own: Own) -> Option<u64> {
    let slots = own.slots?;
    tracer_in(slots)?.drain(own.record, slots);
    Some(slots[RESUME].get())
}

/// The thread must run no more of the program, unless [`begin`] comes first.
pub fn end(own: Own) {
    let Some((slots, tracer)) = own.slots.zip(own.slots.and_then(tracer_in)) else { return };
    tracer.board.leave_seat(tracer.seat);
    let (start, bytes) = (tracer.buffer, tracer.mapped_bytes);
    slots[TRACER].set(0);
    // SAFETY: the tracer's own mapping, to which nothing refers any more.
    let _ = unsafe { syscall!(Sysno::munmap, start, bytes) };
}

impl Tracer {
    fn drain(&mut self, record: &Thread, slots: &[Word; 4]) {
        let bytes = slots[CURSOR].get() as usize % BUFFER_BYTES;
        if bytes == 0 {
            return;
        }
        // Often at first, because a new thread may be about to be pinned.
        if self.batches.is_multiple_of(CPU_CHECK) || self.batches.is_power_of_two() {
            self.core = Some(self.core_here());
        }
        self.batches += 1;
        let Some(core) = &mut self.core else { return };
        let header = self.board.header();
        // SAFETY: the inserted code has filled that much with records. Zeros are a history.
        let traffic = unsafe {
            let batch = Batch::new(core::slice::from_raw_parts(self.buffer, bytes / 8));
            let stamps = Some(&mut self.stamps);
            match header.profiles.get() {
                0 => core.work(stamps, Traffic::default(), batch),
                _ => {
                    let history = self.history.assume_init_mut();
                    history.fit(&self.hierarchy);
                    let profile = Profile::new(self.board, self.seat, batch, history);
                    core.work(stamps, profile, batch).traffic
                }
            }
        };
        slots[CURSOR].set(self.buffer.expose_provenance() as u64);
        self.count(&traffic, record);
    }

    fn core_here(&self) -> Core<'static> {
        let (hierarchy, cpu) = (&self.hierarchy, sys::current_cpu());
        let mut core = Core::new(hierarchy, |level| match hierarchy.levels()[level].cores {
            1 => {
                let before = private_levels(hierarchy).take_while(|&other| other < level);
                &self.private[before.map(|other| hierarchy.words(other)).sum()..]
            }
            _ => (self.board.shared_cache(hierarchy, level, self.seat, cpu))
                .expect("the program has overwritten the simulated caches"),
        });
        core.set_address_space(ADDRESS_SPACE.load(Relaxed));
        core
    }

    fn count(&self, traffic: &Traffic, record: &Thread) {
        let add = |counter, amount| {
            self.kept.position(counter).inspect(|&position| record.counters[position].add(amount));
        };
        let (depth, line) = (self.hierarchy.levels().len(), u64::from(self.hierarchy.line_bytes()));
        let misses = [Counter::L1Misses, Counter::L2Misses, Counter::L3Misses];
        for (level, misses) in misses.into_iter().enumerate().take(depth) {
            let beyond = if level + 1 == depth {
                Boundary::Memory
            } else {
                [Boundary::L2, Boundary::L3][level]
            };
            add(misses, traffic.loaded[level]);
            add(Counter::BytesIn(beyond), traffic.loaded[level] * line);
            add(Counter::BytesOut(beyond), traffic.evicted[level] * line);
        }
        add(Counter::BytesOut(Boundary::Memory), traffic.streamed_bytes);
    }
}
