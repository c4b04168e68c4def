//! The records of a shared counts. Offsets count words from its start, and 0 means none.

use crate::events::MAX_SETS;
use crate::word::{packed, store_text, text_of};
use crate::{
    Counter, EventRecipe, Gap, MAX_SLOTS, MAX_TERMS, Recipe, RegionHead, Sample, SlotSet, Slots,
    Word,
};

pub const MAX_NAME_BYTES: usize = 4096;

const PROCESS_LISTS: usize = 1024;
const MAX_RECIPES: usize = 128;
const MAX_EVENT_RECIPES: usize = 64;

/// A struct that any bytes of the shared counts can be viewed as.
///
/// # Safety
/// It is `repr(C)`, holds nothing but [`Word`]s, and begins with a [`Link`].
pub unsafe trait Record {
    const KIND: u64;
}

/// What puts a record on a list.
#[repr(C)]
pub struct Link {
    /// The record's kind mixed with its offset, which stray data is unlikely to match.
    pub(crate) tag: Word,
    pub(crate) next: Word,
}

/// Something that the program's side could not do. The header counts each.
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
    /// A signal such as SIGSEGV, which leaves an instrumented block halfway.
    Fault,
}

#[repr(C)]
pub struct Header {
    pub(crate) magic: Word,
    /// Random, and repeated in the shared counts' address.
    pub(crate) token: Word,
    pub(crate) used: Word,
    pub(crate) slots: Word,
    /// Not 0 under `-m`.
    pub markers: Word,
    /// Not 0 where markers must tell eaves when to read the counters of sockets.
    pub shared_units: Word,
    /// An [`crate::events::Layout`].
    pub events: [Word; MAX_SETS],
    /// Not 0 where ticks come from the processor's counter, and not from the kernel's clock.
    pub fast_clock: Word,
    /// Ticks and nanoseconds at the start of the run.
    pub epoch: [Word; 2],
    /// The instrumented counters that show whether a thread did work that a region should hold.
    pub work: Word,
    /// The processes that have a marker library of their own.
    pub marked_processes: Word,
    incidents: [Word; Incident::Fault as usize + 1],
    unclassified: [Place; Gap::ALL.len()],
    /// An instruction that the engine could not decode, and so could not run.
    pub undecodable: Place,
    recipes: [NamedRecipe; MAX_RECIPES],
    event_recipes: [NamedEventRecipe; MAX_EVENT_RECIPES],
    pub(crate) regions: Word,
    /// Hashed by pid, so that a process finds its record at once among thousands.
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

    /// The first instruction that left this gap.
    pub fn unclassified(&self, gap: Gap) -> &Place {
        &self.unclassified[gap as usize]
    }

    /// Makes a quantity known to `eaves_read`.
    pub fn add_recipe(&self, name: &str, recipe: Recipe) {
        if let Some(free) = self.recipes.iter().find(|entry| entry.per_unit.get() == 0) {
            store_text(&free.name, name.as_bytes());
            free.sum.set(recipe.sum);
            free.spoilers.set(recipe.spoilers);
            free.per_unit.set(recipe.per_unit);
        }
    }

    pub fn recipe(&self, name: &[u8]) -> Option<Recipe> {
        let entry = self.recipes.iter().find(|entry| {
            entry.per_unit.get() != 0 && text_of(&entry.name).eq(name.iter().copied())
        })?;
        Some(Recipe {
            sum: entry.sum.get(),
            spoilers: entry.spoilers.get(),
            per_unit: entry.per_unit.get(),
        })
    }

    /// Makes a quantity of hardware events known to `eaves_read`.
    pub fn add_event_recipe(&self, name: &str, recipe: EventRecipe) {
        if let Some(free) = self.event_recipes.iter().find(|entry| entry.name[0].get() == 0) {
            store_text(&free.name, name.as_bytes());
            free.barred.set(recipe.barred);
            for ([slot, weight], term) in free.terms.iter().zip(recipe.terms) {
                slot.set(term.0 as u64);
                weight.set(term.1.to_bits());
            }
        }
    }

    pub fn event_recipe(&self, name: &[u8]) -> Option<EventRecipe> {
        let is_named = |entry: &&NamedEventRecipe| text_of(&entry.name).eq(name.iter().copied());
        let entry = self.event_recipes.iter().find(is_named).filter(|_| !name.is_empty())?;
        let term = |[slot, weight]: &[Word; 2]| (slot.get() as usize, f64::from_bits(weight.get()));
        Some(EventRecipe { terms: entry.terms.each_ref().map(term), barred: entry.barred.get() })
    }
}

#[repr(C)]
struct NamedRecipe {
    name: [Word; 5],
    sum: Word,
    spoilers: Word,
    per_unit: Word,
}

#[repr(C)]
struct NamedEventRecipe {
    name: [Word; 15],
    barred: Word,
    terms: [[Word; 2]; MAX_TERMS],
}

/// A description of one instruction, written once.
#[repr(C)]
pub struct Place {
    text: [Word; 24],
}

impl Place {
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

/// One image of one process: `exec` starts another record with the same pid.
#[repr(C)]
pub struct Process {
    link: Link,
    pub pid: Word,
    /// Tells this image from an earlier one with the same pid.
    pub image: Word,
    /// The address of the marker run-time's functions, for further copies of the marker library.
    pub runtime: Word,
    pub(crate) threads: Word,
    pub thread_count: Word,
    /// Not 0 where every thread gets a record as it starts.
    pub knows_all_threads: Word,
    /// Not 0 from the call of `exec` until it fails.
    pub in_exec: Word,
    pub end_ticks: Word,
}

/// Under instrumentation this is a page of its own, which the thread's code adds to directly.
#[repr(C)]
pub struct Thread {
    link: Link,
    pub pid: Word,
    pub tid: Word,
    /// The CPU on which it was last seen, plus 1.
    pub cpu: Word,
    /// 0 if the thread was already running when it was found.
    pub begin_ticks: Word,
    pub end_ticks: Word,
    /// The low half counts its open regions, the high half its marker calls.
    pub marks: Word,
    pub counters: [Word; Counter::COUNT],
    /// Where instrumented code keeps the registers that it borrows.
    pub spills: [Word; 3],
    /// For each set of its PMU events, the leader's descriptor in its own process, plus 1.
    pub pmu_leaders: [Word; MAX_SETS],
    last: [Word; MAX_SLOTS],
    last_read: Word,
    /// By how many entries the logs of its calls have grown.
    pub(crate) log_entries: Word,
}

impl Thread {
    pub fn seen_on(&self, cpu: Option<u32>) {
        if let Some(cpu) = cpu {
            self.cpu.set(u64::from(cpu) + 1);
        }
    }

    /// Keeps the thread's counts at its end. `read` holds the slots that could be read.
    pub fn set_last_sample(&self, sample: &Sample, read: SlotSet) {
        self.last.iter().zip(sample).for_each(|(word, &count)| word.set(count));
        self.last_read.publish(read);
    }

    pub fn last_sample(&self) -> (Sample, SlotSet) {
        let read = self.last_read.acquire();
        (core::array::from_fn(|slot| self.last[slot].get()), read)
    }
}

// SAFETY: `repr(C)`, all words, link first.
unsafe impl Record for Process {
    const KIND: u64 = 0x5052_4f43 << 32;
}
// SAFETY: as above.
unsafe impl Record for Thread {
    const KIND: u64 = 0x5448_5244 << 32;
}
// SAFETY: as above.
unsafe impl Record for RegionHead {
    const KIND: u64 = 0x5245_474e << 32;
}
