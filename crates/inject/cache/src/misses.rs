//! Passes L1's misses on, many at a time.

use crate::cache::{DIRTY, Entry, NEXT_LINE};
use crate::lanes::{GROUP, Lanes};
use crate::queue::Queue;
use crate::runs::Payoff;
use crate::search::AllWays;
use crate::{Core, MAX_LEVELS, Observer, Traffic};

/// The lines that one word has a bit for.
const CHUNK: usize = u64::BITS as usize;

/// Of a chunk of lines that went through L1, a bit for each.
#[derive(Default)]
struct Misses {
    loads: u64,
    write_backs: u64,
    /// Loads that the next continues as a run, and the same for write-backs.
    continued: [u64; 2],
    /// Those that have the same origin as the next.
    same_origin: u64,
}

/// Keeps the counts of one origin in registers.
struct Counting<'a, O> {
    traffic: Traffic,
    observer: &'a mut O,
}

impl<O: Observer> Observer for Counting<'_, O> {
    #[inline(always)]
    fn loaded(&mut self, level: usize, lines: u64) {
        self.traffic.loaded(level, lines);
    }

    #[inline(always)]
    fn evicted(&mut self, level: usize, lines: u64) {
        self.traffic.evicted(level, lines);
    }

    fn streamed(&mut self, bytes: u64) {
        self.observer.streamed(bytes);
    }

    #[inline(always)]
    fn served(&mut self, first: u32, lines: u64, level: usize) {
        self.observer.served(first, lines, level);
    }
}

impl Queue {
    /// Takes the misses among the first `length` lines through the further levels.
    #[inline(always)]
    pub fn pass_on<L: Lanes, O: Observer>(
        &mut self,
        core: &Core<'_>,
        length: usize,
        observer: &mut O,
    ) {
        // The usual shapes get code of their own, which is about twice as fast.
        macro_rules! by_shape {
            ($($groups:expr),*) => {
                match length {
                    0 => {}
                    $(_ if core.has_shape($groups) => L::apart(
                        #[inline(always)]
                        || self.pass_on_chunks::<L, O>(&core.of_shape($groups), length, observer),
                    ),)*
                    _ => self.pass_on_chunks::<L, O>(core, length, observer),
                }
            };
        }
        by_shape!([2, 2], [1, 2], [2, 3]);
    }

    #[inline(always)]
    fn pass_on_chunks<L: Lanes, O: Observer>(
        &mut self,
        core: &Core<'_>,
        length: usize,
        observer: &mut O,
    ) {
        for start in (0..length).step_by(CHUNK) {
            let misses = self.misses::<L, O>(core, start, (length - start).min(CHUNK));
            let [entries, old] = [&self.entries, &self.found].map(|it| chunk(it, start));
            // The processor foresees the sets of neighbouring lines by itself.
            let mut left = if self.reaches_far { misses.loads & !misses.continued[0] } else { 0 };
            while left != 0 {
                core.prepare_fetch(entries[left.trailing_zeros() as usize]);
                left &= left - 1;
            }
            let [lines, runs] =
                [misses.loads, misses.loads & !misses.continued[0]].map(u64::count_ones);
            let takes_runs = self.payoff.is_due(lines, runs);
            let mut beyond_second = 0;
            left = misses.loads | misses.write_backs;
            while left != 0 {
                let mut lanes = left;
                if O::FOCUSES {
                    let lane = left.trailing_zeros();
                    lanes &= span(misses.same_origin, lane);
                    observer.focus(self.origins[start + lane as usize]);
                }
                beyond_second += misses.pass_on::<L>(
                    core,
                    lanes,
                    [entries, old],
                    takes_runs.then_some(&mut self.payoff),
                    observer,
                );
                left &= !lanes;
            }
            self.reaches_far = 4 * beyond_second >= misses.loads.count_ones().into();
        }
    }

    #[inline(always)]
    fn misses<L: Lanes, O: Observer>(&self, core: &Core<'_>, start: usize, count: usize) -> Misses {
        let lists = [&self.entries, &self.found, &self.origins];
        let [own, next] =
            [0, 1].map(|ahead| lists.map(|it| chunk(it, start + ahead).as_chunks().0));
        let (mut hits, mut clean, mut reads, mut run_starts) = (0, 0, 0, 0);
        let (mut continued, mut same_origin) = ([0; 2], 0);
        for index in (0..count.div_ceil(GROUP)).rev() {
            let [entries, found, origins] = own.map(|it| L::of(it[index]));
            let next = next.map(|it| L::of(it[index]));
            let add = |bits: &mut u64, comparison: L| {
                *bits = *bits << GROUP | u64::from(comparison.bits())
            };
            add(&mut hits, found.same_lines(entries));
            add(&mut clean, found.lacks(DIRTY));
            add(&mut continued[0], entries.plus(L::all(NEXT_LINE)).equals(next[0]));
            add(&mut continued[1], found.plus(L::all(NEXT_LINE)).equals(next[1]));
            add(&mut run_starts, next[0].lacks((core.longest_run - 1) * NEXT_LINE));
            if !core.caches[0].write_allocate {
                add(&mut reads, entries.lacks(DIRTY));
            }
            if O::FOCUSES {
                add(&mut same_origin, origins.equals(next[2]));
            }
        }
        let missed = !hits & u64::MAX >> (CHUNK - count);
        let loads = if core.caches[0].write_allocate { missed } else { missed & reads };
        let write_backs = missed & !clean;
        let in_run = continued[0] & !run_starts & loads & loads >> 1;
        let continued = [in_run, in_run & continued[1] & write_backs];
        Misses { loads, write_backs, continued, same_origin }
    }
}

/// A bit for each lane from `first` on, up to and with the first that is not `continued`.
#[inline(always)]
fn span(continued: u64, first: u32) -> u64 {
    let bits = continued >> first;
    (bits ^ bits.wrapping_add(1)) << first
}

#[inline(always)]
fn chunk(list: &[Entry], start: usize) -> &[Entry; CHUNK] {
    list[start..].first_chunk().expect("a chunk is spare")
}

impl Misses {
    /// For those that have a bit in `lanes`. With a `payoff` they go as runs. Gives how many lines L2 had to load.
    #[inline(always)]
    fn pass_on<L: Lanes>(
        &self,
        core: &Core<'_>,
        lanes: u64,
        [entries, old]: [&[Entry; CHUNK]; 2],
        payoff: Option<&mut Payoff>,
        observer: &mut impl Observer,
    ) -> u64 {
        let (loads, write_backs) = (self.loads & lanes, self.write_backs & lanes);
        observer.loaded(0, loads.count_ones().into());
        observer.evicted(0, write_backs.count_ones().into());
        let (mut counting, mut left) = (Counting { traffic: Traffic::default(), observer }, lanes);
        if let Some(payoff) = payoff {
            let continued = self.continued.map(|bits| bits & lanes >> 1);
            while left != 0 {
                // The lines of a run never meet, so all its loads may come before its write-backs.
                let lane = left.trailing_zeros();
                let run = span(continued[0], lane);
                let (first, lines) = (entries[lane as usize], (run & loads).count_ones());
                core.pass_run::<L>(first, lines as usize, true, payoff, &mut counting);
                let mut dirty = run & write_backs;
                while dirty != 0 {
                    let lane = dirty.trailing_zeros();
                    let part = span(continued[1], lane);
                    let (first, lines) = (old[lane as usize], part.count_ones());
                    core.pass_run::<L>(first, lines as usize, false, payoff, &mut counting);
                    dirty &= !part;
                }
                left &= !run;
            }
        }
        while left != 0 {
            let (lane, search) = (left.trailing_zeros() as usize, AllWays::<L>::default());
            left &= left - 1;
            if core.caches[0].write_allocate || loads >> lane & 1 != 0 {
                core.fetch_into_first(search, entries[lane], &mut counting);
            }
            if write_backs >> lane & 1 != 0 {
                core.accept(search, 1, old[lane], &mut counting);
            }
        }
        let Counting { traffic, observer } = counting;
        for level in 1..MAX_LEVELS {
            observer.loaded(level, traffic.loaded[level]);
            observer.evicted(level, traffic.evicted[level]);
        }
        traffic.loaded[1]
    }
}
