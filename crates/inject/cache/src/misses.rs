//! Forwards the queue's L1 misses and write-backs to the outer levels, 64 lines at a time.

use crate::core_caches::Core;
use crate::entry::{DIRTY, Entry, NEXT_LINE};
use crate::hierarchy::MAX_LEVELS;
use crate::queue::Queue;
use crate::runs::RunHeuristic;
use crate::search::SimdSearch;
use crate::simd::{LANES, Simd};
use crate::traffic::{Observer, Traffic};

/// The number of lines that one bit mask covers.
const CHUNK: usize = u64::BITS as usize;

/// Bit masks over a chunk of lines that have been through L1.
#[derive(Default)]
struct ChunkMisses {
    loads: u64,
    write_backs: u64,
    /// The loads whose run the next line continues.
    continued_loads: u64,
    /// The write-backs whose run the next line continues.
    continued_write_backs: u64,
    /// The lines that come from the same access as the next one.
    same_access: u64,
}

/// An observer that keeps the counts of one access in registers.
struct LocalCounts<'a, O> {
    traffic: Traffic,
    observer: &'a mut O,
}

impl<O: Observer> Observer for LocalCounts<'_, O> {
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
    /// Forwards the misses among the first `length` lines.
    #[inline(always)]
    pub fn forward_misses<V: Simd, O: Observer>(
        &mut self,
        core: &Core<'_>,
        length: usize,
        observer: &mut O,
    ) {
        // The common cache shapes get specialised code, which is about twice as fast.
        macro_rules! by_shape {
            ($($groups:expr),*) => {
                match length {
                    0 => {}
                    $(_ if core.has_shape($groups) => V::outlined(
                        #[inline(always)]
                        || self.forward_chunks::<V, O>(&core.specialised($groups), length, observer),
                    ),)*
                    _ => self.forward_chunks::<V, O>(core, length, observer),
                }
            };
        }
        by_shape!([2, 2], [1, 2], [2, 3]);
    }

    #[inline(always)]
    fn forward_chunks<V: Simd, O: Observer>(
        &mut self,
        core: &Core<'_>,
        length: usize,
        observer: &mut O,
    ) {
        for start in (0..length).step_by(CHUNK) {
            let misses = self.misses::<V, O>(core, start, (length - start).min(CHUNK));
            let [entries, evicted_entry] = [&self.entries, &self.found].map(|it| chunk(it, start));
            // The host's hardware prefetcher covers the sets of consecutive lines.
            let mut left =
                if self.often_misses_l2 { misses.loads & !misses.continued_loads } else { 0 };
            while left != 0 {
                core.prefetch_l3_sets(entries[left.trailing_zeros() as usize]);
                left &= left - 1;
            }
            let [lines, runs] =
                [misses.loads, misses.loads & !misses.continued_loads].map(u64::count_ones);
            let takes_runs = self.heuristic.is_due(lines, runs);
            let mut l2_misses = 0;
            left = misses.loads | misses.write_backs;
            while left != 0 {
                let mut lanes = left;
                if O::NEEDS_ACCESS_IDS {
                    let lane = left.trailing_zeros();
                    lanes &= span(misses.same_access, lane);
                    observer.attribute_to(self.access_ids[start + lane as usize]);
                }
                l2_misses += misses.forward_misses::<V>(
                    core,
                    lanes,
                    [entries, evicted_entry],
                    takes_runs.then_some(&mut self.heuristic),
                    observer,
                );
                left &= !lanes;
            }
            self.often_misses_l2 = 4 * l2_misses >= misses.loads.count_ones().into();
        }
    }

    #[inline(always)]
    fn misses<V: Simd, O: Observer>(
        &self,
        core: &Core<'_>,
        start: usize,
        count: usize,
    ) -> ChunkMisses {
        let lists = [&self.entries, &self.found, &self.access_ids];
        let [own, next] =
            [0, 1].map(|ahead| lists.map(|it| chunk(it, start + ahead).as_chunks().0));
        let (mut hits, mut clean, mut reads, mut run_starts) = (0, 0, 0, 0);
        let (mut next_follows, mut next_evicted_follows, mut same_access) = (0, 0, 0);
        for index in (0..count.div_ceil(LANES)).rev() {
            let [entries, found, access_ids] = own.map(|it| V::from_group(it[index]));
            let [next_entries, next_found, next_access_ids] =
                next.map(|it| V::from_group(it[index]));
            let add = |bits: &mut u64, comparison: V| {
                *bits = *bits << LANES | u64::from(comparison.bitmask())
            };
            add(&mut hits, found.same_lines(entries));
            add(&mut clean, found.bits_clear(DIRTY));
            add(&mut next_follows, entries.add(V::splat(NEXT_LINE)).equals(next_entries));
            add(&mut next_evicted_follows, found.add(V::splat(NEXT_LINE)).equals(next_found));
            add(&mut run_starts, next_entries.bits_clear((core.max_run_lines - 1) * NEXT_LINE));
            if !core.caches[0].write_allocate {
                add(&mut reads, entries.bits_clear(DIRTY));
            }
            if O::NEEDS_ACCESS_IDS {
                add(&mut same_access, access_ids.equals(next_access_ids));
            }
        }
        let missed = !hits & u64::MAX >> (CHUNK - count);
        let loads = if core.caches[0].write_allocate { missed } else { missed & reads };
        let write_backs = missed & !clean;
        let in_run = next_follows & !run_starts & loads & loads >> 1;
        let continued_write_backs = in_run & next_evicted_follows & write_backs;
        ChunkMisses {
            loads,
            write_backs,
            continued_loads: in_run,
            continued_write_backs,
            same_access,
        }
    }
}

/// Returns a mask of the lanes from `first` up to and including the first one that is not
/// `continued`.
#[inline(always)]
fn span(continued: u64, first: u32) -> u64 {
    let bits = continued >> first;
    (bits ^ bits.wrapping_add(1)) << first
}

#[inline(always)]
fn chunk(list: &[Entry], start: usize) -> &[Entry; CHUNK] {
    list[start..].first_chunk().expect("a chunk is spare")
}

impl ChunkMisses {
    /// Forwards the lines that have a bit in `lanes`, as runs if there is a `heuristic`. Returns
    /// how many lines L2 had to load.
    #[inline(always)]
    fn forward_misses<V: Simd>(
        &self,
        core: &Core<'_>,
        lanes: u64,
        [entries, evicted_entry]: [&[Entry; CHUNK]; 2],
        heuristic: Option<&mut RunHeuristic>,
        observer: &mut impl Observer,
    ) -> u64 {
        let (loads, write_backs) = (self.loads & lanes, self.write_backs & lanes);
        observer.loaded(0, loads.count_ones().into());
        observer.evicted(0, write_backs.count_ones().into());
        let (mut counting, mut left) =
            (LocalCounts { traffic: Traffic::default(), observer }, lanes);
        if let Some(heuristic) = heuristic {
            let continued_loads = self.continued_loads & lanes >> 1;
            let continued_write_backs = self.continued_write_backs & lanes >> 1;
            while left != 0 {
                // The lines of a run never share a set, so all its loads may precede its
                // write-backs.
                let lane = left.trailing_zeros();
                let run = span(continued_loads, lane);
                let (first, lines) = (entries[lane as usize], (run & loads).count_ones());
                core.forward_run::<V>(first, lines as usize, true, heuristic, &mut counting);
                let mut dirty = run & write_backs;
                while dirty != 0 {
                    let lane = dirty.trailing_zeros();
                    let part = span(continued_write_backs, lane);
                    let (first, lines) = (evicted_entry[lane as usize], part.count_ones());
                    core.forward_run::<V>(first, lines as usize, false, heuristic, &mut counting);
                    dirty &= !part;
                }
                left &= !run;
            }
        }
        while left != 0 {
            let (lane, search) = (left.trailing_zeros() as usize, SimdSearch::<V>::default());
            left &= left - 1;
            if core.caches[0].write_allocate || loads >> lane & 1 != 0 {
                core.fetch_into_l1(search, entries[lane], &mut counting);
            }
            if write_backs >> lane & 1 != 0 {
                core.write_back(search, 1, evicted_entry[lane], &mut counting);
            }
        }
        let LocalCounts { traffic, observer } = counting;
        for level in 1..MAX_LEVELS {
            observer.loaded(level, traffic.loaded[level]);
            observer.evicted(level, traffic.evicted[level]);
        }
        traffic.loaded[1]
    }
}
