//! A thread's buffer and its simulated core.

use alloc::vec::Vec;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use eaves_cache::{Core, Hierarchy, Stamps, Traffic};
use eaves_shared_counts::{Boundary, Counter, CounterSet, Incident, Thread, Word};
use eaves_shared_profile::SharedProfile;
use eaves_sys::os::Task;
use eaves_sys::sys;
use spin::mutex::{SpinMutex, TicketMutex};
use syscalls::{Sysno, syscall};

use super::Descriptor;
use super::batch::Batch;
use super::diagnosis::{History, Profile};
use super::placement::Placement;
use crate::client::PAGE_BYTES;
use crate::emit::RECORD_OFFSET;
use crate::records::shared_counts;

/// A thread's private slots, which the program cannot reach: the next record's address, the program's next instruction
/// while a batch runs, the code that starts a batch, the first word of a record that is open, and the tracer.
pub const CURSOR: usize = 0;
pub const RESUME: usize = 1;
pub const DRAIN: usize = 2;
pub const OPEN: usize = 3;
const TRACER: usize = 4;
type Slots = [Word; 5];

/// The buffer is aligned so that the cursor's third byte is 0 until it is full. The second half takes
/// the rest of the last record: at most 256 instructions of 10 words.
pub const FULL: usize = 1 << 16;
const BUFFER_BYTES: usize = 2 * FULL;
const BUFFER_ALIGNMENT: usize = FULL << 8;
const BEFORE_LARGE: usize = BUFFER_BYTES + size_of::<Mapping>().next_multiple_of(PAGE_BYTES);

/// Batches between two looks at the CPU that the thread runs on.
const CPU_CHECK: u64 = 256;

static ADDRESS_SPACE: AtomicU32 = AtomicU32::new(0);

/// The buffer of all threads that found no memory for their own. Nothing simulates its records.
static SPARE_BUFFER: AtomicU64 = AtomicU64::new(0);

/// The holder may be waiting for this very CPU. A thread that yields may not run again for seconds.
struct Nap;

impl spin::RelaxStrategy for Nap {
    fn relax() {
        let nap = libc::timespec { tv_sec: 0, tv_nsec: 20_000 };
        // SAFETY: it only reads that time.
        let _ = unsafe { syscall!(Sysno::nanosleep, &raw const nap, 0) };
    }
}

/// The tracers in this memory, each with its pid, as a child of `vfork` has another.
static TRACERS: SpinMutex<Vec<(u32, &Mapping)>, Nap> = SpinMutex::new(Vec::new());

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
    /// `None` in a run without a shared profile.
    slots: Option<&'static Slots>,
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

    fn mapping(self) -> Option<&'static Mapping> {
        let address = self.slots?[TRACER].get() as usize;
        // SAFETY: null, or set by `begin`.
        unsafe { core::ptr::with_exposed_provenance::<Mapping>(address).as_ref() }
    }
}

/// After the buffer. [`Large`] and the private caches follow, in pages of their own.
struct Mapping {
    /// Only a thread that ends the process takes another's. The lock is fair, because a busy thread
    /// holds its own nearly all the time.
    tracer: TicketMutex<Tracer, Nap>,
}

// SAFETY: the pointers are into the mapping, and only used under the tracer's lock.
unsafe impl Sync for Mapping {}

/// What would not fit the engine's stack. All zeros are a valid value.
struct Large {
    stamps: Stamps,
    history: History,
}

struct Tracer {
    shared_profile: SharedProfile<'static>,
    hierarchy: Hierarchy,
    kept: CounterSet,
    record: &'static Thread,
    slots: &'static Slots,
    seat: usize,
    placement: Placement,
    /// Whether its placement decides which shared caches it uses.
    has_choice: bool,
    private: &'static [AtomicU32],
    buffer: *mut u64,
    /// The words at the start of the buffer that have been simulated.
    done: usize,
    mapped_bytes: usize,
    batches: u64,
    core: Option<Core<'static>>,
    /// Null once the simulation has been given up.
    large: *mut Large,
}

/// For each new process.
pub fn begin_process(shared_profile: SharedProfile<'_>) {
    ADDRESS_SPACE.store(shared_profile.header().address_spaces.add_shared(1) as u32, Relaxed);
    // SAFETY: the process has one thread. Another of its parent's may have been changing the list.
    unsafe {
        TRACERS.force_unlock();
        TRACERS.as_mut_ptr().write(Vec::new());
    }
}

fn private_levels(hierarchy: &Hierarchy) -> impl Iterator<Item = usize> {
    (0..hierarchy.levels().len()).filter(|&level| hierarchy.levels()[level].cores == 1)
}

pub fn begin(
    shared_profile: SharedProfile<'static>,
    hierarchy: Hierarchy,
    kept: CounterSet,
    own: Own,
    drain: u64,
) {
    let Some(slots) = own.slots else { return };
    let entries: usize = private_levels(&hierarchy).map(|level| hierarchy.words(level)).sum();
    let before_caches = BEFORE_LARGE + size_of::<Large>().next_multiple_of(64);
    let mapped_bytes = (before_caches + entries * size_of::<AtomicU32>()).next_multiple_of(FULL);
    // The first thread maps it, before the program can have used up the address space.
    if SPARE_BUFFER.load(Relaxed) == 0 {
        let spare = map_aligned(BUFFER_BYTES).expect("no memory to simulate caches");
        SPARE_BUFFER.store(spare.expose_provenance() as u64, Relaxed);
    }
    slots[DRAIN].set(drain);
    slots[OPEN].set(0);
    let is_given_up = shared_counts().header().incident(Incident::UnsimulatedThread).get() != 0;
    let Some(buffer) = (!is_given_up).then(|| map_aligned(mapped_bytes)).flatten() else {
        // The figures are lost, and the program may need the memory.
        TRACERS.lock().iter().for_each(|(_, mapping)| mapping.tracer.lock().give_up());
        shared_counts().report(Incident::UnsimulatedThread);
        shared_profile.header().overflowed.set(1);
        slots[CURSOR].set(SPARE_BUFFER.load(Relaxed));
        slots[TRACER].set(0);
        return;
    };
    let (mapping, pid) = (buffer.wrapping_add(BUFFER_BYTES).cast::<Mapping>(), sys::pid());
    let seat = shared_profile.take_seat(Task { pid, tid: sys::tid() });
    // SAFETY: all of it lies in the new mapping, which is zeroed and stays until `end`.
    unsafe {
        (&raw mut (*mapping).tracer).write(TicketMutex::new(Tracer {
            shared_profile,
            hierarchy,
            kept,
            record: own.record,
            slots,
            seat,
            placement: Placement::new(seat),
            has_choice: shared_profile.has_unmapped_instances(sys::current_cpu()),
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
    TRACERS.lock().extend(own.mapping().map(|mapping| (pid, mapping)));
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

/// Empties the buffer, and gives the address at which the program goes on.
pub fn drain(own: Own) -> Option<u64> {
    let Some(mut tracer) = own.mapping().map(|mapping| mapping.tracer.lock()) else {
        let slots = own.slots?;
        slots[CURSOR].set(SPARE_BUFFER.load(Relaxed));
        return Some(slots[RESUME].get());
    };
    if tracer.filled() != 0 {
        tracer.follow_thread();
        tracer.catch_up();
        tracer.done = 0;
        tracer.slots[CURSOR].set(tracer.buffer.expose_provenance() as u64);
    }
    tracer.slots[OPEN].set(0);
    Some(tracer.slots[RESUME].get())
}

/// The thread may sleep in any system call, and some end the other threads.
pub fn before_call(own: Own, call: i32) {
    drain(own);
    match Sysno::new(call as usize) {
        Some(Sysno::exit_group | Sysno::execve | Sysno::execveat) => {
            let (pid, tracers) = (sys::pid(), TRACERS.lock());
            for (_, mapping) in tracers.iter().filter(|&&(owner, _)| owner == pid) {
                mapping.tracer.lock().catch_up();
            }
        }
        Some(Sysno::clone | Sysno::clone3 | Sysno::fork | Sysno::vfork) => {
            if let Some(Tracer { placement, shared_profile, .. }) =
                own.mapping().map(|it| it.tracer.lock()).as_deref_mut()
            {
                placement.release(*shared_profile);
            }
        }
        _ => {}
    }
}

/// A signal may end the thread, and a fault leaves a loop or a string instruction halfway. The cursor
/// stays, as the interrupted code may go on. `registers` are the program's, at `pc`.
pub fn before_signal(own: Own, pc: u64, registers: &[u64; 16]) {
    let Some(mut tracer) = own.mapping().map(|mapping| mapping.tracer.lock()) else { return };
    tracer.catch_up();
    let first = tracer.slots[OPEN].get();
    tracer.slots[OPEN].set(0);
    if first >> u32::BITS == 0 {
        return;
    }
    // SAFETY: the inserted code has stored the word of a descriptor, and begun its record at the
    // cursor. It does so only where the buffer has room for the record and the length of a gap.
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

/// The thread must run no more of the program, unless [`begin`] comes first.
pub fn end(own: Own) {
    let Some(mapping) = own.mapping() else { return };
    TRACERS.lock().retain(|&(_, other)| !core::ptr::eq(other, mapping));
    let Tracer { shared_profile, seat, slots, buffer, mapped_bytes, .. } = *mapping.tracer.lock();
    shared_profile.leave_seat(seat);
    slots[TRACER].set(0);
    // SAFETY: the tracer's own mapping, to which nothing refers any more.
    let _ = unsafe { syscall!(Sysno::munmap, buffer, mapped_bytes) };
}

impl Tracer {
    /// Frees the caches. The buffer stays, as its thread may be writing to it.
    fn give_up(&mut self) {
        let large = core::mem::take(&mut self.large);
        if !large.is_null() {
            let bytes = core::mem::replace(&mut self.mapped_bytes, BEFORE_LARGE) - BEFORE_LARGE;
            (self.core, self.private) = (None, &[]);
            // SAFETY: the end of the tracer's own mapping, to which nothing refers any more.
            let _ = unsafe { syscall!(Sysno::munmap, large, bytes) };
        }
    }

    /// The words before the cursor.
    fn filled(&self) -> usize {
        self.slots[CURSOR].acquire() as usize % BUFFER_BYTES / size_of::<u64>()
    }

    /// Picks the shared caches for the next batch. Only its own thread knows where it runs.
    fn follow_thread(&mut self) {
        // A record whose gap reaches the end of the buffer stands for many lines.
        let is_long = (self.filled() + 1) * size_of::<u64>() == BUFFER_BYTES;
        // Often at first, because a new thread may be about to be pinned.
        let looks = self.batches.is_multiple_of(CPU_CHECK) || self.batches.is_power_of_two();
        let claims = self.has_choice
            && (self.placement.is_due(is_long) || looks && self.placement.is_tentative());
        if claims {
            self.placement.claim(self.shared_profile);
        }
        if (looks || claims) && !self.large.is_null() {
            self.core = Some(self.core_here());
        }
        self.batches += 1;
    }

    /// Simulates the records that have not been yet. Their thread may append more meanwhile.
    fn catch_up(&mut self) {
        let filled = self.filled();
        let start = core::mem::replace(&mut self.done, filled);
        if start < filled {
            // SAFETY: the inserted code has filled that much with whole records.
            let misses = self.simulate(unsafe {
                Batch::new(core::slice::from_raw_parts(self.buffer.add(start), filled - start))
            });
            self.placement.note_work(misses, (filled - start) * size_of::<u64>());
        }
    }

    /// Gives the misses of L1.
    fn simulate(&mut self, batch: Batch<'_>) -> u64 {
        if self.core.is_none() && !self.large.is_null() {
            self.core = Some(self.core_here());
        }
        let Some(core) = &self.core else { return 0 };
        // SAFETY: it lies in the mapping, and only this tracer uses it.
        let Large { stamps, history } = unsafe { &mut *self.large };
        let traffic = match self.shared_profile.header().profiles.get() {
            0 => core.work(Some(stamps), Traffic::default(), batch),
            _ => {
                history.fit(&self.hierarchy);
                // SAFETY: it observes that batch.
                let profile =
                    unsafe { Profile::new(self.shared_profile, self.seat, batch, history) };
                core.work(Some(stamps), profile, batch).traffic
            }
        };
        self.count(&traffic);
        traffic.loaded[0]
    }

    fn core_here(&self) -> Core<'static> {
        let (hierarchy, cpu) = (&self.hierarchy, sys::current_cpu());
        let mut core = Core::new(hierarchy, |level| match hierarchy.levels()[level].cores {
            1 => {
                let before = private_levels(hierarchy).take_while(|&other| other < level);
                &self.private[before.map(|other| hierarchy.words(other)).sum()..]
            }
            _ => (self.shared_profile.shared_cache(hierarchy, level, self.placement.core, cpu))
                .expect("the program has overwritten the simulated caches"),
        });
        core.set_address_space(ADDRESS_SPACE.load(Relaxed));
        core
    }

    fn count(&self, traffic: &Traffic) {
        let add = |counter, amount| {
            self.kept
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
        add(Counter::BytesOut(Boundary::Memory), traffic.streamed_bytes);
    }
}
