//! The header, process and thread records in the shared counts. Offsets count words from the start
//! of the memory, and 0 means none.

use crate::events::MAX_SETS;
use crate::word::{packed, store_text, text_of};
use crate::{
    Counter, EventRecipe, MAX_SLOTS, MAX_TERMS, Recipe, STRIPES, Sample, SlotSet, Slots,
    StripedCounter, UnclassifiedKind, Word,
};

pub const MAX_NAME_BYTES: usize = 4096;

const PROCESS_LISTS: usize = 1024;
const MAX_RECIPES: usize = 128;
const MAX_EVENT_RECIPES: usize = 64;

/// A struct for which any bytes of the shared counts are a valid value.
///
/// # Safety
/// It is `repr(C)`, holds nothing but [`Word`]s, and begins with a [`Link`].
pub unsafe trait Record {
    const KIND: u64;
}

/// The start of each record, which links it into a list.
#[repr(C)]
pub struct Link {
    /// The record's kind mixed with its offset, which stray data is unlikely to match.
    pub(crate) tag: Word,
    pub(crate) next: Word,
}

/// A failure inside the program. The header counts each kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Incident {
    SharedCountsFull,
    /// A null name, or one longer than [`MAX_NAME_BYTES`].
    BadName,
    /// A marker in a signal handler that had interrupted a marker.
    Reentered,
    /// An instrumented thread whose counters could not be shared.
    UncountedThread,
    /// An instrumented thread that found no memory for its simulated caches.
    UnsimulatedThread,
    /// A signal such as SIGSEGV, which interrupts an instrumented basic block halfway.
    Fault,
}

/// The start of the shared counts: the run's settings, and the heads of the lists of records.
#[repr(C)]
pub struct Header {
    pub(crate) magic: Word,
    /// A random number, which the address in the program's environment repeats.
    pub(crate) token: Word,
    /// The number of words that have been allocated.
    pub(crate) used: Word,
    pub(crate) slots: Word,
    /// Nonzero under `-m`.
    pub markers: Word,
    /// Nonzero if markers must tell eaves when to read the per-socket counters.
    pub shared_units: Word,
    /// An [`crate::events::Layout`].
    pub events: [Word; MAX_SETS],
    /// Nonzero if ticks come from the processor's counter rather than the kernel's clock.
    pub fast_clock: Word,
    /// The ticks and the nanoseconds at the start of the run.
    pub epoch: [Word; 2],
    /// A bit for each instrumented counter that shows whether a thread did work outside a region.
    pub work: Word,
    /// The number of processes that have a marker library of their own.
    pub marked_processes: Word,
    incidents: [Word; Incident::Fault as usize + 1],
    unclassified: [InstructionDescription; UnclassifiedKind::ALL.len()],
    /// An instruction that the engine could not decode, and so could not run.
    pub undecodable: InstructionDescription,
    recipes: [NamedRecipe; MAX_RECIPES],
    event_recipes: [NamedEventRecipe; MAX_EVENT_RECIPES],
    pub(crate) regions: Word,
    /// The lists of processes, hashed by pid so that a process finds its record quickly among
    /// thousands.
    pub(crate) processes: [Word; PROCESS_LISTS],
}

impl Header {
    pub fn ticks(&self) -> u64 {
        eaves_sys::clock::ticks(self.fast_clock.get() != 0)
    }

    pub fn slots(&self) -> Slots {
        Slots::decode(self.slots.get())
    }

    pub fn token(&self) -> u64 {
        self.token.get()
    }

    pub fn incident(&self, incident: Incident) -> &Word {
        &self.incidents[incident as usize]
    }

    /// The first unclassified instruction that made these figures unavailable.
    pub fn unclassified(&self, gap: UnclassifiedKind) -> &InstructionDescription {
        &self.unclassified[gap as usize]
    }

    /// Makes a quantity known to `eaves_read`.
    pub fn add_recipe(&self, name: &str, recipe: Recipe) {
        if let Some(free) = self.recipes.iter().find(|entry| entry.per_unit.get() == 0) {
            store_text(&free.name, name.as_bytes());
            free.sum.set(recipe.sum);
            free.unclassified.set(recipe.unclassified);
            free.per_unit.set(recipe.per_unit);
        }
    }

    pub fn recipe(&self, name: &[u8]) -> Option<Recipe> {
        let entry = self.recipes.iter().find(|entry| {
            entry.per_unit.get() != 0 && text_of(&entry.name).eq(name.iter().copied())
        })?;
        Some(Recipe {
            sum: entry.sum.get(),
            unclassified: entry.unclassified.get(),
            per_unit: entry.per_unit.get(),
        })
    }

    /// Makes a quantity of hardware events known to `eaves_read`.
    pub fn add_event_recipe(&self, name: &str, recipe: EventRecipe) {
        if let Some(free) = self.event_recipes.iter().find(|entry| entry.name[0].get() == 0) {
            store_text(&free.name, name.as_bytes());
            free.forbidden_sets.set(recipe.forbidden_sets);
            for ([slot_word, weight_word], (slot, weight)) in free.terms.iter().zip(recipe.terms) {
                slot_word.set(slot as u64);
                weight_word.set(weight.to_bits());
            }
        }
    }

    pub fn event_recipe(&self, name: &[u8]) -> Option<EventRecipe> {
        let is_named = |entry: &&NamedEventRecipe| text_of(&entry.name).eq(name.iter().copied());
        let entry = self.event_recipes.iter().find(is_named).filter(|_| !name.is_empty())?;
        let term = |[slot, weight]: &[Word; 2]| (slot.get() as usize, f64::from_bits(weight.get()));
        Some(EventRecipe {
            terms: entry.terms.each_ref().map(term),
            forbidden_sets: entry.forbidden_sets.get(),
        })
    }
}

#[repr(C)]
struct NamedRecipe {
    name: [Word; 5],
    sum: Word,
    unclassified: Word,
    per_unit: Word,
}

#[repr(C)]
struct NamedEventRecipe {
    name: [Word; 15],
    forbidden_sets: Word,
    terms: [[Word; 2]; MAX_TERMS],
}

/// A description of one instruction, written once.
#[repr(C)]
pub struct InstructionDescription {
    text: [Word; 24],
}

impl InstructionDescription {
    pub fn describe(&self, text: &[u8]) {
        if self.text[0].replace(0, packed(text).next().unwrap_or(0)) {
            store_text(&self.text, text);
        }
    }

    pub fn is_described(&self) -> bool {
        self.text[0].get() != 0
    }

    pub fn text(&self) -> impl Iterator<Item = u8> {
        text_of(&self.text)
    }
}

/// One program image of one process. After `exec` there is another record with the same pid.
#[repr(C)]
pub struct Process {
    link: Link,
    pub pid: Word,
    /// A random number that distinguishes this image from an earlier one with the same pid.
    pub image: Word,
    /// The address of the marker run-time's functions, for further copies of the marker library.
    pub runtime: Word,
    pub(crate) threads: Word,
    pub thread_count: Word,
    /// Nonzero if every thread gets a record as it starts.
    pub knows_all_threads: Word,
    /// Nonzero from the call of `exec` until it fails.
    pub in_exec: Word,
    /// The time of the last call of `exec`.
    pub exec_ticks: Word,
    pub end_ticks: Word,
}

/// One thread. Under instrumentation the record has a page of its own, to which the thread's code
/// adds directly.
#[repr(C)]
pub struct Thread {
    link: Link,
    pub pid: Word,
    pub tid: Word,
    /// The CPU on which the thread was last seen, plus 1.
    pub cpu: Word,
    /// The time at which the thread started, or 0 if it was already running when it was found.
    pub begin_ticks: Word,
    pub end_ticks: Word,
    /// The low half counts the thread's open regions, and the high half its marker calls.
    pub marks: Word,
    pub counters: [StripedCounter; Counter::COUNT],
    /// The time at which the thread entered the engine, or 0 while it runs the program's code.
    pub engine_entry_ticks: Word,
    /// The spill slots for the registers that instrumented code borrows.
    pub spills: [Word; 3 + STRIPES],
    /// For each set of its PMU events, the leader's descriptor in its own process, plus 1.
    pub pmu_leaders: [Word; MAX_SETS],
    last: [Word; MAX_SLOTS],
    last_read: Word,
    /// The number of entries by which the thread's call logs have grown.
    pub(crate) log_entries: Word,
}

const _: () = assert!(size_of::<Thread>() <= 4096);

impl Thread {
    /// The record's offset from the segment base that the engine keeps in GS on x86-64. The engine's own
    /// page comes first; see `crates/measure/exact/patches/03-thread-page.patch`.
    pub const SEGMENT_OFFSET: usize = 4096;

    /// The offset of a counter's first stripe in the record.
    pub const fn counter_offset(position: usize) -> usize {
        core::mem::offset_of!(Self, counters) + size_of::<StripedCounter>() * position
    }

    pub fn seen_on(&self, cpu: Option<u32>) {
        if let Some(cpu) = cpu {
            self.cpu.set(u64::from(cpu) + 1);
        }
    }

    /// Stores the thread's final counts. `read` holds the slots that could be read.
    pub fn set_last_sample(&self, sample: &Sample, read: SlotSet) {
        self.last.iter().zip(sample).for_each(|(word, &count)| word.set(count));
        self.last_read.publish(read);
    }

    pub fn last_sample(&self) -> (Sample, SlotSet) {
        let read = self.last_read.acquire();
        (core::array::from_fn(|slot| self.last[slot].get()), read)
    }
}

// SAFETY: `Process` is `repr(C)`, holds only words, and begins with its link.
unsafe impl Record for Process {
    const KIND: u64 = 0x5052_4f43 << 32;
}
// SAFETY: `Thread` is `repr(C)`, holds only words, and begins with its link.
unsafe impl Record for Thread {
    const KIND: u64 = 0x5448_5244 << 32;
}
