//! Attributes traffic to access sites for the profile, and detects strides, conflict misses and TLB misses.

use core::sync::atomic::AtomicU64;

use eaves_cache::{Hierarchy, Observer, PackedAccess, Traffic};
use eaves_shared_counts::Word;
use eaves_shared_profile::{CHUNK_WORDS, SharedProfile, SiteTally};

use super::batch::{AccessLocation, AddressPattern, Batch, BatchObserver};

const HISTORY_BITS: u32 = 14;
/// The second-level TLBs of x86-64 servers have 1,536 to 4,096 entries.
const TLB_ENTRIES: u32 = 2048;
const LINES_PER_PAGE: u32 = 64;

struct LastMiss {
    /// The number of the line or the page.
    number: u32,
    time: u32,
}

/// When lines last missed L1, on a clock that counts L1 misses.
pub struct MissHistory {
    clock: u32,
    /// For L1 and L2: a line that misses again within this time was not evicted for lack of
    /// capacity. It is half of the capacity, which leaves the other half to lines that keep
    /// hitting.
    conflict_distance: [u32; 2],
    /// A direct-mapped table, in which a newer line replaces an older one.
    lines: [LastMiss; 1 << HISTORY_BITS],
    /// The same for pages, on a clock that counts TLB misses. That models a TLB which replaces its
    /// oldest entry. It sees only L1's misses, because L1 holds fewer lines than it holds pages.
    tlb_clock: u32,
    pages: [LastMiss; 1 << HISTORY_BITS],
}

#[inline(always)]
fn history_index(number: u32) -> usize {
    (number.wrapping_mul(0x9e37_79b9) >> (32 - HISTORY_BITS)) as usize
}

impl MissHistory {
    #[cfg(not(feature = "freestanding"))]
    pub fn new() -> alloc::boxed::Box<Self> {
        // SAFETY: the type holds only integers, so all-zero bytes are a valid value.
        unsafe { alloc::boxed::Box::new_zeroed().assume_init() }
    }

    pub fn fit(&mut self, hierarchy: &Hierarchy) {
        for (level, limit) in
            self.conflict_distance.iter_mut().enumerate().take(hierarchy.levels().len())
        {
            *limit = hierarchy.lines(level) as u32 / 2;
        }
    }
}

/// The observer of a batch in a run that has a profile.
pub struct SiteProfiler<'a> {
    shared_profile: SharedProfile<'a>,
    thread_slot: usize,
    batch: Batch<'a>,
    history: &'a mut MissHistory,
    pub traffic: Traffic,
    /// The chunk of tallies that was used last.
    chunk: &'a [Word],
    chunk_number: usize,
    /// The tally of the site to which traffic is being attributed.
    tally: &'a SiteTally,
    pattern: AddressPattern,
}

/// Takes the counts that the profile has no room for. The profile is then marked as overflowed.
static DISCARDED: [AtomicU64; CHUNK_WORDS] = [const { AtomicU64::new(0) }; CHUNK_WORDS];

impl<'a> SiteProfiler<'a> {
    /// # Safety
    /// The result may observe only this `batch`.
    pub unsafe fn new(
        shared_profile: SharedProfile<'a>,
        thread_slot: usize,
        batch: Batch<'a>,
        history: &'a mut MissHistory,
    ) -> Self {
        let (discarded, pattern) = (Word::slice(&DISCARDED), AddressPattern::At(0));
        let tally = &SiteTally::over(discarded)[0];
        Self {
            shared_profile,
            thread_slot,
            batch,
            history,
            traffic: Traffic::default(),
            chunk: discarded,
            chunk_number: usize::MAX,
            tally,
            pattern,
        }
    }

    /// Returns a block's tallies: its executions, and then its sites.
    #[inline(always)]
    fn tallies(&mut self, tally_offset: u64) -> &'a [Word] {
        let (number, offset) =
            (tally_offset as usize / CHUNK_WORDS, tally_offset as usize % CHUNK_WORDS);
        if number != self.chunk_number {
            let chunk = self.shared_profile.chunk(self.thread_slot, tally_offset);
            match chunk.or_else(|| self.shared_profile.add_chunk(self.thread_slot, tally_offset)) {
                Some(chunk) => (self.chunk_number, self.chunk) = (number, chunk),
                None => return Word::slice(&DISCARDED),
            }
        }
        &self.chunk[offset..]
    }

    #[inline(always)]
    fn site_tally(&mut self, tally_offset: u64, site: usize) -> &'a SiteTally {
        let words = self.tallies(tally_offset).get(1 + site * SiteTally::WORDS..);
        let words = words.and_then(|words| words.get(..SiteTally::WORDS));
        &SiteTally::over(words.unwrap_or(Word::slice(&DISCARDED)))[0]
    }
}

impl BatchObserver for SiteProfiler<'_> {
    #[inline(always)]
    fn add_blocks(&mut self, words: &[u64]) {
        for words in words.chunks(u64::BITS as usize) {
            // The markers are collected in a bit mask, because a branch for each word would often
            // be mispredicted.
            let markers = words
                .iter()
                .enumerate()
                .map(|(at, &word)| u64::from(PackedAccess(word).is_marker()) << at);
            let mut markers = markers.fold(0, |bits, bit| bits | bit);
            while markers != 0 {
                self.add_executions(
                    PackedAccess(words[markers.trailing_zeros() as usize]).address(),
                    1,
                );
                markers &= markers - 1;
            }
        }
    }

    #[inline(always)]
    fn add_executions(&mut self, tally_offset: u64, executions: u64) {
        self.tallies(tally_offset)[0].add(executions);
    }

    fn add_units(&mut self, tally_offset: u64, site: usize, units: u64) {
        self.site_tally(tally_offset, site).units.add(units);
    }
}

impl Observer for SiteProfiler<'_> {
    const NEEDS_ACCESS_IDS: bool = true;

    #[inline(always)]
    fn attribute_to(&mut self, access_id: u32) {
        // SAFETY: the caller of `new` guarantees that the id comes from this batch.
        let AccessLocation { tally_offset, site, pattern } =
            unsafe { self.batch.locate(access_id) };
        (self.tally, self.pattern) = (self.site_tally(tally_offset, site), pattern);
    }

    #[inline(always)]
    fn loaded(&mut self, level: usize, lines: u64) {
        let tally = self.tally;
        self.traffic.loaded(level, lines);
        tally.loaded[level].add(lines);
        if level != 0 || lines == 0 {
            return;
        }
        self.history.clock = self.history.clock.wrapping_add(lines as u32);
        let stride = match self.pattern {
            AddressPattern::Striding(stride) => stride as u64,
            // This is a further line of the same access.
            AddressPattern::At(address) if address == tally.last_miss.get() => tally.stride.get(),
            AddressPattern::At(address) => {
                let (step, before) =
                    (address.wrapping_sub(tally.last_miss.get()), tally.last_step.get());
                tally.last_miss.set(address);
                tally.last_step.set(step);
                if step != before {
                    return;
                }
                step
            }
        };
        tally.regular_misses.add(lines);
        tally.stride.set(stride);
    }

    #[inline(always)]
    fn evicted(&mut self, level: usize, lines: u64) {
        self.traffic.evicted(level, lines);
        self.tally.evicted[level].add(lines);
    }

    fn streamed(&mut self, bytes: u64) {
        self.traffic.streamed(bytes);
        self.tally.non_temporal_bytes.add(bytes);
    }

    #[inline(always)]
    fn served(&mut self, first: u32, count: u64, level: usize) {
        let MissHistory { clock, conflict_distance, lines, tlb_clock, pages } = self.history;
        let page = first / LINES_PER_PAGE;
        let entry = &mut pages[history_index(page)];
        if entry.number != page || tlb_clock.wrapping_sub(entry.time) >= TLB_ENTRIES {
            *tlb_clock = tlb_clock.wrapping_add(1);
            *entry = LastMiss { number: page, time: *tlb_clock };
            self.tally.tlb_misses.add(1);
        }
        for number in (0..count as u32).map(|later| first.wrapping_add(later)) {
            let slot = &mut lines[history_index(number)];
            let last = core::mem::replace(slot, LastMiss { number, time: *clock });
            if last.number == number {
                for (conflicts, &limit) in
                    self.tally.conflicts.iter().zip(&*conflict_distance).take(level)
                {
                    conflicts.add(u64::from(clock.wrapping_sub(last.time) < limit));
                }
            }
        }
    }
}
