//! Books each site's traffic for the profile, with the evidence of strides and conflict misses.

use core::sync::atomic::AtomicU64;

use eaves_cache::{Hierarchy, Observer, Packed, Traffic};
use eaves_shared_counts::Word;
use eaves_shared_profile::{CHUNK_WORDS, SharedProfile, SiteTally};

use super::batch::{Batch, Books, Position};

const HISTORY_BITS: u32 = 14;

/// When lines last missed L1, on a clock that counts those misses.
pub struct History {
    clock: u32,
    /// For L1 and L2: a line that comes again sooner would not have been evicted for lack of room.
    /// It is half of the capacity, which leaves the other half to lines that keep hitting.
    too_soon: [u32; 2],
    /// Each with its line. A newer line may take the place.
    lines: [(u32, u32); 1 << HISTORY_BITS],
}

impl History {
    pub fn fit(&mut self, hierarchy: &Hierarchy) {
        for (level, limit) in self.too_soon.iter_mut().enumerate().take(hierarchy.levels().len()) {
            *limit = hierarchy.lines(level) as u32 / 2;
        }
    }
}

pub struct Profile<'a> {
    shared_profile: SharedProfile<'static>,
    seat: usize,
    batch: Batch<'a>,
    history: &'a mut History,
    pub traffic: Traffic,
    /// The chunk of tallies that was used last, with its number.
    chunk: (usize, &'static [Word]),
    /// Of the site in focus.
    tally: &'static SiteTally,
    position: Position,
}

/// Takes the counts for which the profile has no room. That marks it as spoiled.
static NOWHERE: [AtomicU64; CHUNK_WORDS] = [const { AtomicU64::new(0) }; CHUNK_WORDS];

impl<'a> Profile<'a> {
    /// # Safety
    /// It observes only that batch.
    pub unsafe fn new(
        shared_profile: SharedProfile<'static>,
        seat: usize,
        batch: Batch<'a>,
        history: &'a mut History,
    ) -> Self {
        let (nowhere, position) = (Word::slice(&NOWHERE), Position::At(0));
        let (chunk, tally) = ((usize::MAX, nowhere), &SiteTally::over(nowhere)[0]);
        Self {
            shared_profile,
            seat,
            batch,
            history,
            traffic: Traffic::default(),
            chunk,
            tally,
            position,
        }
    }

    /// A block's executions, and then its sites.
    #[inline(always)]
    fn tallies(&mut self, place: u64) -> &'static [Word] {
        let (number, offset) = (place as usize / CHUNK_WORDS, place as usize % CHUNK_WORDS);
        if number != self.chunk.0 {
            let chunk = self.shared_profile.chunk(self.seat, place);
            match chunk.or_else(|| self.shared_profile.add_chunk(self.seat, place)) {
                Some(chunk) => self.chunk = (number, chunk),
                None => return Word::slice(&NOWHERE),
            }
        }
        &self.chunk.1[offset..]
    }

    #[inline(always)]
    fn site_tally(&mut self, place: u64, site: usize) -> &'static SiteTally {
        let words = self.tallies(place).get(1 + site * SiteTally::WORDS..);
        let words = words.and_then(|words| words.get(..SiteTally::WORDS));
        &SiteTally::over(words.unwrap_or(Word::slice(&NOWHERE)))[0]
    }
}

impl Books for Profile<'_> {
    #[inline(always)]
    fn add_blocks(&mut self, words: &[u64]) {
        for words in words.chunks(u64::BITS as usize) {
            // A bit for each, as a branch for each would often be guessed wrong.
            let blanks = words
                .iter()
                .enumerate()
                .map(|(at, &word)| u64::from(Packed(word).is_blank()) << at);
            let mut blanks = blanks.fold(0, |bits, bit| bits | bit);
            while blanks != 0 {
                self.add_executions(Packed(words[blanks.trailing_zeros() as usize]).address(), 1);
                blanks &= blanks - 1;
            }
        }
    }

    #[inline(always)]
    fn add_executions(&mut self, place: u64, executions: u64) {
        self.tallies(place)[0].add(executions);
    }

    fn add_units(&mut self, place: u64, site: usize, units: u64) {
        self.site_tally(place, site).units.add(units);
    }
}

impl Observer for Profile<'_> {
    const FOCUSES: bool = true;

    #[inline(always)]
    fn focus(&mut self, origin: u32) {
        // SAFETY: the origin is of this batch, as `new` was promised.
        let (place, site, position) = unsafe { self.batch.trace_back(origin) };
        (self.tally, self.position) = (self.site_tally(place, site), position);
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
        let stride = match self.position {
            Position::Striding(stride) => stride as u64,
            // A further line of the same access.
            Position::At(address) if address == tally.last_miss.get() => tally.stride.get(),
            Position::At(address) => {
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
        self.tally.streamed_bytes.add(bytes);
    }

    #[inline(always)]
    fn served(&mut self, first: u32, count: u64, level: usize) {
        let History { clock, too_soon, lines } = self.history;
        for line in (0..count as u32).map(|later| first.wrapping_add(later)) {
            let slot = &mut lines[(line.wrapping_mul(0x9e37_79b9) >> (32 - HISTORY_BITS)) as usize];
            let (known, then) = core::mem::replace(slot, (line, *clock));
            if known == line {
                for (conflicts, &limit) in self.tally.conflicts.iter().zip(&*too_soon).take(level) {
                    conflicts.add(u64::from(clock.wrapping_sub(then) < limit));
                }
            }
        }
    }
}
