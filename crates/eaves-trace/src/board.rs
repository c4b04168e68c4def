//! The header, and what the simulation itself needs.

use core::ffi::CStr;
use core::mem::offset_of;
use core::sync::atomic::{AtomicU32, AtomicU64};

use eaves_cache::{Hierarchy, Level, MAX_LEVELS};
use eaves_ledger::segments::{self, Segments};
use eaves_ledger::{Word, sys};

const MAGIC: u64 = u64::from_le_bytes(*b"eavesb\0\x01");

/// Threads that are alive at once, each on a simulated core.
pub const MAX_SEATS: usize = 4096;
pub const MAX_CPUS: usize = 8192;

#[repr(C)]
struct LevelRecord {
    /// The fields of a [`Level`].
    shape: [Word; 5],
    /// Where a shared level's instances begin, and how many there are.
    start: Word,
    instances: Word,
    /// By CPU, its instance plus 1. Without it, neighbouring seats share.
    of_cpu: [Word; MAX_CPUS],
}

#[repr(C)]
pub struct Header {
    magic: Word,
    token: Word,
    used: Word,
    /// Not 0 to leave the waiting of thread runtimes uncounted.
    pub skips_waiting: Word,
    /// Not 0 to count by block.
    pub profiles: Word,
    /// Not 0 once the profile has found no room for something.
    pub overflowed: Word,
    /// The L1 misses after which sets are sampled, and those so far.
    pub sampling_threshold: Word,
    pub misses: Word,
    /// Not 0 once a thread samples.
    pub sampled: Word,
    /// Not 0 once the order in which threads started has put them on different shared caches.
    pub split_by_order: Word,
    pub address_spaces: Word,
    line_bytes: Word,
    depth: Word,
    levels: [LevelRecord; MAX_LEVELS],
    pub(crate) blocks: Word,
    pub(crate) tally_words: Word,
    /// The pid of the thread on each seat, or 0.
    seats: [Word; MAX_SEATS],
    pub(crate) directories: [Word; MAX_SEATS],
}

/// What a program maps for its profile from the start. Few profiles need more.
const PROFILE_WORDS: usize = (32 << 20) / size_of::<Word>();

/// The rest, as the profile grows. The whole board would count against `ulimit -v`.
static SEGMENTS: Segments = Segments::unmapped();

#[derive(Clone, Copy)]
pub struct Board<'a> {
    /// All of it for eaves. For the program, at least the header and the shared caches.
    words: &'a [Word],
    is_in_segments: bool,
}

impl Board<'static> {
    /// `address` is its token in hexadecimal, a colon, and its path.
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

impl<'a> Board<'a> {
    /// Starts a board in zeroed memory. `None` if that is too small.
    pub fn create(memory: &'a [AtomicU64], token: u64) -> Option<Self> {
        let board = Self::over(memory)?;
        board.header().token.set(token);
        board.header().used.set((size_of::<Header>() / size_of::<Word>()) as u64);
        board.header().magic.publish(MAGIC);
        Some(board)
    }

    pub fn over(memory: &'a [AtomicU64]) -> Option<Self> {
        (size_of_val(memory) >= size_of::<Header>())
            .then(|| Self { words: Word::slice(memory), is_in_segments: false })
    }

    pub fn header(&self) -> &'a Header {
        // SAFETY: the header is all words, and `over` checked that it fits.
        unsafe { &*self.words.as_ptr().cast() }
    }

    pub fn is_intact(&self, token: u64) -> bool {
        self.header().magic.get() == MAGIC && self.header().token.get() == token
    }

    #[inline]
    pub(crate) fn span(&self, offset: u64, words: usize) -> Option<&'a [Word]> {
        let mapped = self.words.get(offset as usize..).and_then(|rest| rest.get(..words));
        mapped.or_else(|| self.is_in_segments.then(|| SEGMENTS.span(offset, words))?)
    }

    /// Zeroed words and their offset, which is a multiple of 8 if `words` is.
    pub(crate) fn allocate(&self, words: usize) -> Option<(u64, &'a [Word])> {
        let slack = if words.is_multiple_of(8) { 7 } else { 0 };
        let offset = loop {
            let start = self.header().used.add_shared(words as u64 + slack);
            let offset = start.wrapping_add(slack) & !slack;
            // Another process may see any part of the profile in segments.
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

    /// Makes room for the shared levels of a machine with this many cores. `None` if there is none.
    pub fn set_hierarchy(&self, hierarchy: &Hierarchy, cores: usize) -> Option<()> {
        let header = self.header();
        header.line_bytes.set(hierarchy.line_bytes().into());
        header.depth.set(hierarchy.levels().len() as u64);
        for (index, (record, level)) in header.levels.iter().zip(hierarchy.levels()).enumerate() {
            let (ways, sharers) = (level.ways.into(), level.cores.into());
            let shape =
                [level.bytes, ways, sharers, level.write_allocate.into(), level.victim.into()];
            record.shape.iter().zip(shape).for_each(|(word, value)| word.set(value));
            if level.cores > 1 {
                let instances = cores.div_ceil(level.cores as usize).clamp(1, MAX_SEATS);
                record.instances.set(instances as u64);
                record.start.set(self.allocate(instances * words_for(hierarchy, index))?.0);
            }
        }
        Some(())
    }

    pub fn hierarchy(&self) -> Option<Hierarchy> {
        let header = self.header();
        let levels = header.levels.each_ref().map(|record| {
            let [bytes, ways, cores, allocates, victim] = record.shape.each_ref().map(Word::get);
            let (ways, cores) = (ways as u32, cores as u32);
            Level { bytes, ways, cores, write_allocate: allocates != 0, victim: victim != 0 }
        });
        Hierarchy::new(header.line_bytes.get() as u32, levels.get(..header.depth.get() as usize)?)
            .ok()
    }

    /// Ties a CPU of this host to an instance of a shared level.
    pub fn set_instance(&self, level: usize, cpu: u32, instance: usize) {
        let entry = self.header().levels[level].of_cpu.get(cpu as usize);
        entry.inspect(|entry| entry.set(instance as u64 + 1));
    }

    /// The entries of the instance of a shared level that a thread uses.
    pub fn shared_cache(
        &self,
        hierarchy: &Hierarchy,
        level: usize,
        seat: usize,
        cpu: Option<u32>,
    ) -> Option<&'a [AtomicU32]> {
        let record = &self.header().levels[level];
        let by_cpu = cpu.and_then(|cpu| record.of_cpu.get(cpu as usize)?.get().checked_sub(1));
        let instance = by_cpu.unwrap_or(seat as u64 / u64::from(hierarchy.levels()[level].cores));
        let words = words_for(hierarchy, level);
        let instance = instance.checked_rem(record.instances.get())?;
        if by_cpu.is_none() && instance != 0 {
            self.header().split_by_order.set(1);
        }
        let before = instance.checked_mul(words as u64)?;
        let span = self.span(record.start.get().checked_add(before)?, words)?;
        // SAFETY: any bytes are valid atomics, and these are only ever used in halves.
        Some(unsafe { core::slice::from_raw_parts(span.as_ptr().cast(), 2 * words) })
    }

    /// The lowest free seat. Beyond the last, threads share it and the profile is spoiled.
    pub fn take_seat(&self, pid: u32) -> usize {
        let is_taken = |seat: &Word| seat.get() == 0 && seat.replace(0, pid.into());
        self.header().seats.iter().position(is_taken).unwrap_or_else(|| {
            self.header().overflowed.set(1);
            MAX_SEATS - 1
        })
    }

    pub fn leave_seat(&self, seat: usize) {
        self.header().seats[seat].publish(0);
    }

    pub fn leave_all_seats(&self, pid: u32) {
        let own = self.header().seats.iter().filter(|seat| seat.get() == pid.into());
        own.for_each(|seat| seat.publish(0));
    }
}

fn words_for(hierarchy: &Hierarchy, level: usize) -> usize {
    hierarchy.words(level).div_ceil(2).next_multiple_of(8)
}
