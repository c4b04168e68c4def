//! Owns each thread's trace buffer and simulated core, and runs the simulation when the buffer is
//! drained.

use alloc::vec::Vec;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use eaves_cache::{Core, Hierarchy, TimestampL1, Traffic};
use eaves_shared_counts::{Boundary, Counter, CounterSet, Incident, Thread};
use eaves_shared_profile::SharedProfile;
use eaves_sys::os::Task;
use eaves_sys::sys;
use spin::mutex::{SpinMutex, TicketMutex};
use syscalls::{Sysno, syscall};

use super::batch::Batch;
use super::descriptor::Descriptor;
use super::placement::Placement;
use super::site_profiler::{MissHistory, SiteProfiler};
use super::tls::{CURSOR, DRAIN, OPEN, RESUME, Slots, TRACER, slots_offset};
use crate::records::shared_counts;
use crate::x86::emit::PAGE_BYTES;

/// The buffer is full once it holds this much. It is aligned so that the cursor's third byte is 0
/// until then. Its second half takes the rest of the last record, which is at most 256 instructions
/// of 10 words.
pub const FULL_BYTES: usize = 1 << 16;
pub const BUFFER_BYTES: usize = 2 * FULL_BYTES;
pub const BUFFER_ALIGNMENT: usize = FULL_BYTES << 8;
const BEFORE_LARGE: usize = BUFFER_BYTES + size_of::<Mapping>().next_multiple_of(PAGE_BYTES);

const BATCHES_PER_CPU_CHECK: u64 = 256;

static ADDRESS_SPACE: AtomicU32 = AtomicU32::new(0);

/// The buffer of all threads that found no memory for their own. Nothing simulates its records.
static SPARE_BUFFER: AtomicU64 = AtomicU64::new(0);

/// Sleeps while it waits for a lock. Spinning could keep the holder off this very CPU, and a thread
/// that yields may not run again for seconds.
struct SleepBriefly;

impl spin::RelaxStrategy for SleepBriefly {
    fn relax() {
        let nap = libc::timespec { tv_sec: 0, tv_nsec: 20_000 };
        // SAFETY: the call only reads `nap`.
        let _ = unsafe { syscall!(Sysno::nanosleep, &raw const nap, 0) };
    }
}

/// The tracers in this address space. Each has its pid, because a child of `vfork` has another.
static TRACERS: SpinMutex<Vec<(u32, &Mapping)>, SleepBriefly> = SpinMutex::new(Vec::new());

/// The calling thread's record and thread-local slots.
#[derive(Clone, Copy)]
pub struct CurrentThread {
    pub record: &'static Thread,
    /// This is `None` in a run without a shared profile.
    slots: Option<&'static Slots>,
}

impl CurrentThread {
    /// # Safety
    /// `segment` must be the calling thread's segment base, and the value must not leave that
    /// thread.
    pub unsafe fn new(segment: *mut u8) -> Self {
        // SAFETY: the engine has reserved the record's page and the slots, and any bytes are valid
        // words.
        unsafe {
            let slots = (slots_offset() != 0).then(|| &*segment.add(slots_offset()).cast());
            Self { record: &*segment.add(Thread::SEGMENT_OFFSET).cast(), slots }
        }
    }

    fn mapping(self) -> Option<&'static Mapping> {
        let address = self.slots?[TRACER].get() as usize;
        // SAFETY: the slot is null, or `begin` has stored the address of a live mapping in it.
        unsafe { core::ptr::with_exposed_provenance::<Mapping>(address).as_ref() }
    }
}

/// The part of a thread's mapping that follows its buffer. [`LargeState`] and the private caches
/// come next, in pages of their own.
struct Mapping {
    /// Only a thread that ends the process locks another thread's tracer. The lock is fair, because
    /// a busy thread holds its own nearly all the time.
    tracer: TicketMutex<Tracer, SleepBriefly>,
}

// SAFETY: the pointers are into the mapping, and only used under the tracer's lock.
unsafe impl Sync for Mapping {}

/// The state that is too large for the engine's stack. All-zero bytes are a valid value.
struct LargeState {
    timestamps: TimestampL1,
    history: MissHistory,
}

struct Tracer {
    shared_profile: SharedProfile<'static>,
    hierarchy: Hierarchy,
    enabled: CounterSet,
    record: &'static Thread,
    slots: &'static Slots,
    thread_slot: usize,
    placement: Placement,
    /// Whether the placement decides which shared caches the thread uses.
    needs_placement: bool,
    private: &'static [AtomicU32],
    buffer: *mut u64,
    /// The number of words at the start of the buffer that have been simulated.
    done: usize,
    mapped_bytes: usize,
    batches: u64,
    core: Option<Core<'static>>,
    /// This is null once the simulation has been given up.
    large: *mut LargeState,
}

/// Resets the tracing state in a new process.
pub fn begin_process(shared_profile: SharedProfile<'_>) {
    ADDRESS_SPACE.store(shared_profile.header().address_spaces.add_shared(1) as u32, Relaxed);
    // SAFETY: the process has only one thread. A thread of its parent may have been changing the
    // list, so the list is replaced without being dropped.
    unsafe {
        TRACERS.force_unlock();
        TRACERS.as_mut_ptr().write(Vec::new());
    }
}

fn private_levels(hierarchy: &Hierarchy) -> impl Iterator<Item = usize> {
    (0..hierarchy.levels().len()).filter(|&level| hierarchy.levels()[level].cores == 1)
}

/// The size of all of a core's private caches.
pub fn private_words(hierarchy: &Hierarchy) -> usize {
    private_levels(hierarchy).map(|level| hierarchy.words(level)).sum()
}

/// Joins a thread's private caches to the shared ones of this simulated core and host CPU.
pub fn core_of<'a>(
    shared_profile: SharedProfile<'a>,
    hierarchy: &Hierarchy,
    private: &'a [AtomicU32],
    core: usize,
    cpu: Option<u32>,
) -> Core<'a> {
    Core::new(hierarchy, |level| match hierarchy.levels()[level].cores {
        1 => {
            let before = private_levels(hierarchy).take_while(|&other| other < level);
            &private[before.map(|other| hierarchy.words(other)).sum()..]
        }
        _ => (shared_profile.shared_cache(hierarchy, level, core, cpu))
            .expect("the program has overwritten the simulated caches"),
    })
}

/// Starts tracing the calling thread. `drain` is the address of the code that simulates a full
/// buffer.
pub fn begin(
    shared_profile: SharedProfile<'static>,
    hierarchy: Hierarchy,
    enabled: CounterSet,
    thread: CurrentThread,
    drain: u64,
) {
    let Some(slots) = thread.slots else { return };
    let entries = private_words(&hierarchy);
    let before_caches = BEFORE_LARGE + size_of::<LargeState>().next_multiple_of(64);
    let mapped_bytes =
        (before_caches + entries * size_of::<AtomicU32>()).next_multiple_of(FULL_BYTES);
    // The first thread maps the spare buffer, before the program can have used up the address
    // space.
    if SPARE_BUFFER.load(Relaxed) == 0 {
        let spare = map_aligned(BUFFER_BYTES).expect("no memory to simulate caches");
        SPARE_BUFFER.store(spare.expose_provenance() as u64, Relaxed);
    }
    slots[DRAIN].set(drain);
    slots[OPEN].set(0);
    let is_given_up = shared_counts().header().incident(Incident::UnsimulatedThread).get() != 0;
    let Some(buffer) = (!is_given_up).then(|| map_aligned(mapped_bytes)).flatten() else {
        // The simulated figures are lost anyway, and the program may need the memory.
        TRACERS.lock().iter().for_each(|(_, mapping)| mapping.tracer.lock().give_up());
        shared_counts().report(Incident::UnsimulatedThread);
        shared_profile.header().overflowed.set(1);
        slots[CURSOR].set(SPARE_BUFFER.load(Relaxed));
        slots[TRACER].set(0);
        return;
    };
    let (mapping, pid) = (buffer.wrapping_add(BUFFER_BYTES).cast::<Mapping>(), sys::pid());
    let thread_slot = shared_profile.claim_thread_slot(Task { pid, tid: sys::tid() });
    // SAFETY: every pointer lies in the new mapping, which is zeroed and lives until `end`.
    unsafe {
        (&raw mut (*mapping).tracer).write(TicketMutex::new(Tracer {
            shared_profile,
            hierarchy,
            enabled,
            record: thread.record,
            slots,
            thread_slot,
            placement: Placement::new(thread_slot),
            needs_placement: shared_profile.has_unmapped_instances(sys::current_cpu()),
            private: core::slice::from_raw_parts(buffer.add(before_caches).cast(), entries),
            buffer: buffer.cast(),
            done: 0,
            mapped_bytes,
            batches: 0,
            core: None,
            large: buffer.add(BEFORE_LARGE).cast(),
        }));
    }
    slots[CURSOR].set(buffer.expose_provenance() as u64);
    slots[TRACER].set(mapping.expose_provenance() as u64);
    TRACERS.lock().extend(thread.mapping().map(|mapping| (pid, mapping)));
}

/// Maps whole pages with the alignment that a trace buffer needs.
fn map_aligned(bytes: usize) -> Option<*mut u8> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let wide = sys::map(bytes + BUFFER_ALIGNMENT, access, flags, -1)?;
    let before = wide.addr().next_multiple_of(BUFFER_ALIGNMENT) - wide.addr();
    for (offset, length) in [(0, before), (before + bytes, BUFFER_ALIGNMENT - before)] {
        // SAFETY: nothing will use these parts of the new mapping. The kernel just refuses a length
        // of 0.
        let _ = unsafe { syscall!(Sysno::munmap, wide.addr() + offset, length) };
    }
    Some(wide.wrapping_add(before))
}

/// Simulates and empties the buffer, and returns the address at which the program resumes.
pub fn drain(thread: CurrentThread) -> Option<u64> {
    let Some(mut tracer) = thread.mapping().map(|mapping| mapping.tracer.lock()) else {
        let slots = thread.slots?;
        slots[CURSOR].set(SPARE_BUFFER.load(Relaxed));
        return Some(slots[RESUME].get());
    };
    if tracer.filled() != 0 {
        tracer.select_shared_caches();
        tracer.catch_up();
        tracer.done = 0;
        tracer.slots[CURSOR].set(tracer.buffer.expose_provenance() as u64);
    }
    tracer.slots[OPEN].set(0);
    Some(tracer.slots[RESUME].get())
}

/// Drains the buffer, because the thread may sleep in any system call. Before a call that ends the
/// other threads, it simulates their buffers too.
pub fn before_syscall(thread: CurrentThread, call: i32) {
    drain(thread);
    match Sysno::new(call as usize) {
        Some(Sysno::exit_group | Sysno::execve | Sysno::execveat) => {
            let (pid, tracers) = (sys::pid(), TRACERS.lock());
            for (_, mapping) in tracers.iter().filter(|&&(owner, _)| owner == pid) {
                mapping.tracer.lock().catch_up();
            }
        }
        Some(Sysno::clone | Sysno::clone3 | Sysno::fork | Sysno::vfork) => {
            if let Some(Tracer { placement, shared_profile, .. }) =
                thread.mapping().map(|it| it.tracer.lock()).as_deref_mut()
            {
                placement.release(*shared_profile);
            }
        }
        _ => {}
    }
}

/// Simulates the buffer, because the signal may end the thread, and completes the record of a loop
/// or string instruction that a fault has interrupted. The cursor stays where it is, since the
/// interrupted code may resume. `registers` are the program's at `pc`.
pub fn before_signal(thread: CurrentThread, pc: u64, registers: &[u64; 16]) {
    let Some(mut tracer) = thread.mapping().map(|mapping| mapping.tracer.lock()) else { return };
    tracer.catch_up();
    let first = tracer.slots[OPEN].get();
    tracer.slots[OPEN].set(0);
    if first >> u32::BITS == 0 {
        return;
    }
    // SAFETY: the inserted code has stored the word of a descriptor, and begun its record at the
    // cursor. It does so only if the buffer has room for the record and the length of its padding.
    unsafe {
        let descriptor = Descriptor::of(first);
        let start = tracer.buffer.add(tracer.filled());
        let record = core::slice::from_raw_parts_mut(start, descriptor.words + 1);
        record[0] = first;
        if descriptor.complete(record, pc, registers) {
            tracer.simulate(Batch::new(record));
        }
    }
}

/// Stops tracing the calling thread, which must run no more of the program unless [`begin`] is
/// called first.
pub fn end(thread: CurrentThread) {
    let Some(mapping) = thread.mapping() else { return };
    TRACERS.lock().retain(|&(_, other)| !core::ptr::eq(other, mapping));
    let Tracer { shared_profile, thread_slot, slots, buffer, mapped_bytes, .. } =
        *mapping.tracer.lock();
    shared_profile.release_thread_slot(thread_slot);
    slots[TRACER].set(0);
    // SAFETY: this is the tracer's own mapping, and nothing refers to it any more.
    let _ = unsafe { syscall!(Sysno::munmap, buffer, mapped_bytes) };
}

impl Tracer {
    /// Frees the caches. The buffer stays, as its thread may be writing to it.
    fn give_up(&mut self) {
        let large = core::mem::take(&mut self.large);
        if !large.is_null() {
            let bytes = core::mem::replace(&mut self.mapped_bytes, BEFORE_LARGE) - BEFORE_LARGE;
            (self.core, self.private) = (None, &[]);
            // SAFETY: this is the end of the tracer's own mapping, and nothing refers to it any
            // more.
            let _ = unsafe { syscall!(Sysno::munmap, large, bytes) };
        }
    }

    /// Returns the number of words before the cursor.
    fn filled(&self) -> usize {
        self.slots[CURSOR].acquire() as usize % BUFFER_BYTES / size_of::<u64>()
    }

    /// Picks the shared caches for the next batch. Only the tracer's own thread knows which CPU it
    /// is on.
    fn select_shared_caches(&mut self) {
        // A record whose padding reaches the end of the buffer stands for many lines.
        let is_long = (self.filled() + 1) * size_of::<u64>() == BUFFER_BYTES;
        // The checks are frequent at first, because a new thread may be about to be pinned.
        let checks_cpu =
            self.batches.is_multiple_of(BATCHES_PER_CPU_CHECK) || self.batches.is_power_of_two();
        let claims = self.needs_placement
            && (self.placement.is_due(is_long) || checks_cpu && self.placement.is_tentative());
        if claims {
            self.placement.claim(self.shared_profile);
        }
        if (checks_cpu || claims) && !self.large.is_null() {
            self.core = Some(self.current_core());
        }
        self.batches += 1;
    }

    /// Simulates the records that have not been simulated yet. Their thread may append more
    /// meanwhile.
    fn catch_up(&mut self) {
        let filled = self.filled();
        let start = core::mem::replace(&mut self.done, filled);
        if start < filled {
            // SAFETY: the inserted code has written whole records up to the cursor.
            let misses = self.simulate(unsafe {
                Batch::new(core::slice::from_raw_parts(self.buffer.add(start), filled - start))
            });
            self.placement.note_work(misses, (filled - start) * size_of::<u64>());
        }
    }

    /// Simulates a batch, and returns its L1 misses.
    fn simulate(&mut self, batch: Batch<'_>) -> u64 {
        if self.core.is_none() && !self.large.is_null() {
            self.core = Some(self.current_core());
        }
        let Some(core) = &self.core else { return 0 };
        // SAFETY: `large` lies in the mapping, and only this tracer uses it.
        let LargeState { timestamps, history } = unsafe { &mut *self.large };
        let traffic = match self.shared_profile.header().profiles.get() {
            0 => core.simulate(Some(timestamps), Traffic::default(), batch),
            _ => {
                history.fit(&self.hierarchy);
                // SAFETY: the profiler observes only this batch.
                let profile = unsafe {
                    SiteProfiler::new(self.shared_profile, self.thread_slot, batch, history)
                };
                core.simulate(Some(timestamps), profile, batch).traffic
            }
        };
        self.count(&traffic);
        traffic.loaded[0]
    }

    fn current_core(&self) -> Core<'static> {
        let Self { shared_profile, hierarchy, private, placement, .. } = self;
        let mut core =
            core_of(*shared_profile, hierarchy, private, placement.core, sys::current_cpu());
        core.set_address_space(ADDRESS_SPACE.load(Relaxed));
        core
    }

    fn count(&self, traffic: &Traffic) {
        let add = |counter, amount| {
            self.enabled
                .position(counter)
                .inspect(|&position| self.record.counters[position].add(amount));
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
        add(Counter::BytesOut(Boundary::Memory), traffic.non_temporal_bytes);
    }
}
