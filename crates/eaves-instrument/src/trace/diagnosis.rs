//! Books each site's traffic for the profile, with the evidence of strides and conflict misses.

use core::sync::atomic::AtomicU64;

use eaves_cache::{Hierarchy, Observer, Traffic};
use eaves_ledger::Word;
use eaves_trace::{Board, CHUNK_WORDS, SiteTally};

use super::Descriptor;
use super::batch::{BlockBooks, Books};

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
    pub board: Board<'static>,
    pub seat: usize,
    pub history: &'a mut History,
    pub traffic: Traffic,
}

/// Takes the counts for which the profile has no room. That marks it as spoiled.
static NOWHERE: [AtomicU64; CHUNK_WORDS] = [const { AtomicU64::new(0) }; CHUNK_WORDS];

impl Books for Profile<'_> {
    #[inline(always)]
    fn open(&mut self, descriptor: &Descriptor, executions: u64) -> impl BlockBooks {
        let words = descriptor.place.and_then(|place| {
            let chunk = self
                .board
                .chunk(self.seat, place)
                .or_else(|| self.board.add_chunk(self.seat, place));
            Some(&chunk?[place as usize % CHUNK_WORDS..])
        });
        let words = words.unwrap_or(Word::slice(&NOWHERE));
        words[0].add(executions);
        let Self { traffic, history, .. } = self;
        SiteObserver { traffic, history, tallies: &words[1..], site: 0, position: Position::At(0) }
    }

    fn traffic(self) -> Traffic {
        self.traffic
    }
}

struct SiteObserver<'a> {
    traffic: &'a mut Traffic,
    history: &'a mut History,
    tallies: &'static [Word],
    site: usize,
    position: Position,
}

enum Position {
    At(u64),
    Striding(i64),
}

impl SiteObserver<'_> {
    #[inline(always)]
    fn tally(&self) -> &'static SiteTally {
        &SiteTally::over(&self.tallies[self.site * SiteTally::WORDS..][..SiteTally::WORDS])[0]
    }
}

impl BlockBooks for SiteObserver<'_> {
    #[inline(always)]
    fn add_units(&mut self, units: u64) {
        self.tally().units.add(units);
    }
}

impl Observer for SiteObserver<'_> {
    #[inline(always)]
    fn focus(&mut self, site: usize, address: u64) {
        (self.site, self.position) = (site, Position::At(address));
    }

    #[inline(always)]
    fn focus_on_lines(&mut self, site: usize, stride: i64) {
        (self.site, self.position) = (site, Position::Striding(stride));
    }

    #[inline(always)]
    fn loaded(&mut self, level: usize, lines: u64) {
        let tally = self.tally();
        self.traffic.loaded(level, lines);
        tally.loaded[level].add(lines);
        if level != 0 {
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
        self.tally().evicted[level].add(lines);
    }

    fn streamed(&mut self, bytes: u64) {
        self.traffic.streamed(bytes);
        self.tally().streamed_bytes.add(bytes);
    }

    #[inline(always)]
    fn served(&mut self, line: u32, level: usize, weight: u64) {
        let tally = self.tally();
        let History { clock, too_soon, lines } = self.history;
        let slot = &mut lines[(line.wrapping_mul(0x9e37_79b9) >> (32 - HISTORY_BITS)) as usize];
        let (known, then) = core::mem::replace(slot, (line, *clock));
        if known == line {
            for (conflicts, &limit) in tally.conflicts.iter().zip(&*too_soon).take(level) {
                conflicts.add(weight * u64::from(clock.wrapping_sub(then) < limit));
            }
        }
    }
}
