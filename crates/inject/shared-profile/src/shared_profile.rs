//! The layout of the shared profile's header, its allocator, and the simulated caches that cores
//! share.

use core::ffi::CStr;
use core::mem::offset_of;
use core::sync::atomic::{AtomicU32, AtomicU64};

use eaves_cache::{Hierarchy, Level, MAX_LEVELS};
use eaves_shared_counts::Word;
use eaves_shared_counts::segments::{self, Segments};
use eaves_sys::sys;

use crate::thread_slot::{MAX_THREAD_SLOTS, ThreadSlot};

const MAGIC: u64 = u64::from_le_bytes(*b"eavesb\0\x01");

/// The number of host CPUs that can be tied to instances of a shared cache.
pub const MAX_CPUS: usize = 8192;

#[repr(C)]
struct LevelRecord {
    /// The fields of a [`Level`].
    bytes: Word,
    ways: Word,
    cores: Word,
    write_allocate: Word,
    victim: Word,
    /// The offset of a shared level's first instance.
    start: Word,
    instances: Word,
    /// For each CPU, its instance plus 1. If that is 0, neighbouring simulated cores share an
    /// instance.
    of_cpu: [Word; MAX_CPUS],
}

impl LevelRecord {
    fn instance_of(&self, cpu: Option<u32>) -> Option<u64> {
        self.of_cpu.get(cpu? as usize)?.get().checked_sub(1)
    }
}

/// The start of the shared profile.
#[repr(C)]
pub struct Header {
    magic: Word,
    token: Word,
    used: Word,
    /// Nonzero if spin loops and thread runtimes are left uncounted.
    pub skips_waiting: Word,
    /// Nonzero if the run keeps counts for each basic block.
    pub profiles: Word,
    /// Nonzero once the profile has run out of room.
    pub overflowed: Word,
    /// The number of processes so far, from which each takes its address space number.
    pub address_spaces: Word,
    line_bytes: Word,
    depth: Word,
    levels: [LevelRecord; MAX_LEVELS],
    /// The offset of the newest block's record.
    pub(crate) blocks: Word,
    pub(crate) tally_words: Word,
    pub(crate) thread_slots: [ThreadSlot; MAX_THREAD_SLOTS],
    /// For each thread slot, the offset of its table of chunks, or 0.
    pub(crate) directories: [Word; MAX_THREAD_SLOTS],
}

/// The part of the profile that a program maps from the start. Few profiles need more.
const PROFILE_WORDS: usize = (32 << 20) / size_of::<Word>();

/// The rest is mapped as the profile grows, because mapping it all would count against `ulimit -v`.
static SEGMENTS: Segments = Segments::unmapped();

/// A view of the shared profile, in eaves or in the measured program.
#[derive(Clone, Copy)]
pub struct SharedProfile<'a> {
    /// In eaves this is the whole memory. In the program it covers at least the header and the
    /// shared caches.
    words: &'a [Word],
    is_in_segments: bool,
}

impl SharedProfile<'static> {
    /// Maps the profile into the measured program. `address` is its token in hexadecimal, a colon,
    /// and its path.
    pub fn attach(address: &CStr) -> Option<Self> {
        let file = sys::open_identified(address, MAGIC)?;
        let mut start = [0; offset_of!(Header, used) + size_of::<Word>()];
        file.read_at_start(&mut start)?;
        let used = usize::from_ne_bytes(*start.last_chunk()?);
        let capacity = file.bytes()? / size_of::<Word>();
        let words = used.saturating_add(PROFILE_WORDS.min(capacity / 8)).min(capacity);
        let first = Self::over(file.map(words * size_of::<Word>())?)?;
        SEGMENTS.adopt(first.words, capacity as u64);
        Some(Self { is_in_segments: true, ..first })
    }
}

impl<'a> SharedProfile<'a> {
    /// Initialises a shared profile in zeroed memory. Returns `None` if the memory is too small.
    pub fn create(memory: &'a [AtomicU64], token: u64) -> Option<Self> {
        let shared_profile = Self::over(memory)?;
        shared_profile.header().token.set(token);
        shared_profile.header().used.set((size_of::<Header>() / size_of::<Word>()) as u64);
        shared_profile.header().magic.publish(MAGIC);
        Some(shared_profile)
    }

    /// Views memory that already holds a shared profile. Returns `None` if the memory is too small.
    pub fn over(memory: &'a [AtomicU64]) -> Option<Self> {
        (size_of_val(memory) >= size_of::<Header>())
            .then(|| Self { words: Word::slice(memory), is_in_segments: false })
    }

    pub fn header(&self) -> &'a Header {
        // SAFETY: `Header` holds only words, and `over` has checked that it fits.
        unsafe { &*self.words.as_ptr().cast() }
    }

    /// Whether the header still has its magic number and this token.
    pub fn is_intact(&self, token: u64) -> bool {
        self.header().magic.get() == MAGIC && self.header().token.get() == token
    }

    #[inline]
    pub(crate) fn span(&self, offset: u64, words: usize) -> Option<&'a [Word]> {
        let mapped = self.words.get(offset as usize..).and_then(|rest| rest.get(..words));
        mapped.or_else(|| self.is_in_segments.then(|| SEGMENTS.span(offset, words))?)
    }

    /// Returns zeroed words and their offset, which is a multiple of 8 if `words` is.
    pub(crate) fn allocate(&self, words: usize) -> Option<(u64, &'a [Word])> {
        let slack = if words.is_multiple_of(8) { 7 } else { 0 };
        let offset = loop {
            let start = self.header().used.add_shared(words as u64 + slack);
            let offset = start.wrapping_add(slack) & !slack;
            // Another process may map any part of the profile in segments, so a record must not
            // span two.
            if !self.is_in_segments
                || segments::fit(offset, words as u64).is_none_or(|fit| fit == offset)
            {
                break offset;
            }
        };
        let span = self.span(offset, words);
        if span.is_none() {
            self.header().overflowed.set(1);
        }
        Some((offset, span?))
    }

    /// Stores the hierarchy, and allocates the shared levels of a machine with this many cores.
    /// Returns `None` if they do not fit.
    pub fn set_hierarchy(&self, hierarchy: &Hierarchy, cores: usize) -> Option<()> {
        let header = self.header();
        header.line_bytes.set(hierarchy.line_bytes().into());
        header.depth.set(hierarchy.levels().len() as u64);
        for (index, (record, level)) in header.levels.iter().zip(hierarchy.levels()).enumerate() {
            record.bytes.set(level.bytes);
            record.ways.set(level.ways.into());
            record.cores.set(level.cores.into());
            record.write_allocate.set(level.write_allocate.into());
            record.victim.set(level.victim.into());
            if level.cores > 1 {
                let instances = cores.div_ceil(level.cores as usize).clamp(1, MAX_THREAD_SLOTS);
                record.instances.set(instances as u64);
                let (start, _) = self.allocate(instances * words_for(hierarchy, index))?;
                record.start.set(start);
            }
        }
        Some(())
    }

    /// Returns the hierarchy to simulate, if there is one.
    pub fn hierarchy(&self) -> Option<Hierarchy> {
        let header = self.header();
        let levels = header.levels.each_ref().map(|record| Level {
            bytes: record.bytes.get(),
            ways: record.ways.get() as u32,
            cores: record.cores.get() as u32,
            write_allocate: record.write_allocate.get() != 0,
            victim: record.victim.get() != 0,
        });
        Hierarchy::new(header.line_bytes.get() as u32, levels.get(..header.depth.get() as usize)?)
            .ok()
    }

    /// Ties a CPU of this host to an instance of a shared level.
    pub fn set_instance(&self, level: usize, cpu: u32, instance: usize) {
        let entry = self.header().levels[level].of_cpu.get(cpu as usize);
        entry.inspect(|entry| entry.set(instance as u64 + 1));
    }

    /// Whether some level has several instances, and this CPU is tied to none of them.
    pub fn has_unmapped_instances(&self, cpu: Option<u32>) -> bool {
        self.header()
            .levels
            .iter()
            .any(|it| it.instances.get() > 1 && it.instance_of(cpu).is_none())
    }

    /// Returns the memory of the instance of a shared level that a thread on this simulated core
    /// and host CPU uses.
    pub fn shared_cache(
        &self,
        hierarchy: &Hierarchy,
        level: usize,
        core: usize,
        cpu: Option<u32>,
    ) -> Option<&'a [AtomicU32]> {
        let record = &self.header().levels[level];
        let instance = record
            .instance_of(cpu)
            .unwrap_or(core as u64 / u64::from(hierarchy.levels()[level].cores));
        let words = words_for(hierarchy, level);
        let instance = instance.checked_rem(record.instances.get())?;
        let before = instance.checked_mul(words as u64)?;
        let span = self.span(record.start.get().checked_add(before)?, words)?;
        // SAFETY: any bytes are valid atomics, and these words are only ever accessed as 32-bit
        // halves.
        Some(unsafe { core::slice::from_raw_parts(span.as_ptr().cast(), 2 * words) })
    }
}

fn words_for(hierarchy: &Hierarchy, level: usize) -> usize {
    hierarchy.words(level).div_ceil(2).next_multiple_of(8)
}
