//! A copy of L1 that implements LRU with timestamps, so that lines never move between ways.
//!
//! A hit then costs one comparison with the way that a table predicts, and one store. A miss costs
//! a mispredicted branch and a search. So this layout suits code that seldom misses.

use alloc::boxed::Box;

use crate::cache::Cache;
use crate::entry::{DIRTY, Entry};
use crate::queue::Queue;
use crate::simd::{Aligned, Group, LANES, MAX_SIMD_WAYS, Simd};
use crate::way_major::MAX_SETS;

/// Each set has one row of slots for loads, and one for stores.
const SLOTS: usize = MAX_SETS * 2 * MAX_SIMD_WAYS;
/// The increment between timestamps, which leaves the low bits free for a way number.
const TICK: u32 = MAX_SIMD_WAYS as u32;

/// The cycles, roughly, that each access saves compared with the filter and the queue. The next two
/// constants are costs in the same unit.
const HIT_SAVING: i32 = 4;
const SEARCH_COST: i32 = 64;
const COPY_COST: i32 = 2500;
/// What a trial of this layout may lose before it is given up.
const TRIAL_BUDGET: i32 = 3 * COPY_COST;
/// The cap on the savings that are remembered.
const MAX_SAVED: i32 = 8 * TRIAL_BUDGET;
/// The most workloads between two trials.
const MAX_BACK_OFF: u32 = 63;

/// The timestamp layout of one core's L1, which persists between workloads. All-zero bytes are a
/// valid initial value.
#[repr(C, align(64))]
pub struct TimestampL1 {
    /// The entries, without [`DIRTY`] in the rows for loads and with it in the rows for stores.
    entries: [Entry; SLOTS],
    /// The time of each slot's last access. A clean line has 0 in the row for stores.
    timestamps: [u32; SLOTS],
    /// The slot in which an entry probably is, indexed by its low 16 bits.
    predicted_slots: [u16; 1 << u16::BITS],
    /// The latest timestamp, or 0 while L1 is in another layout.
    clock: u32,
    /// The estimated cycles that this layout has saved.
    saved: i32,
    /// The number of workloads until the next trial.
    back_off: u32,
    /// The length of the previous back-off.
    last_back_off: u32,
}

impl TimestampL1 {
    pub fn new() -> Box<Self> {
        // SAFETY: the type holds only integers, so all-zero bytes are a valid value.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[inline(always)]
    pub(crate) fn holds_l1(&self) -> bool {
        self.clock != 0
    }

    /// Whether the next workload should use this layout.
    #[inline(always)]
    pub(crate) fn is_due(&mut self) -> bool {
        self.back_off = self.back_off.saturating_sub(1);
        self.back_off == 0
    }

    /// Returns false once this layout costs more than it saves, or the clock nears overflow. The
    /// workload must then stop using it.
    #[inline(always)]
    pub(crate) fn pays(&mut self) -> bool {
        if self.saved < -TRIAL_BUDGET {
            self.last_back_off = (2 * self.last_back_off + 1).min(MAX_BACK_OFF);
            (self.back_off, self.saved) = (self.last_back_off, 0);
        } else if self.saved > MAX_SAVED {
            (self.last_back_off, self.saved) = (0, MAX_SAVED);
        }
        self.back_off == 0 && self.clock < u32::MAX / 2
    }

    /// Fills this layout from an L1 that would also fit the way-major one.
    #[inline(always)]
    pub(crate) fn copy<V: Simd>(&mut self, l1: &Cache<'_>) {
        let (ways, width) = (l1.ways() as u32, l1.ways().next_multiple_of(LANES));
        // SAFETY: the cache is L1, and the reference does not outlive this call.
        let sets = unsafe { l1.private_groups() }.chunks_exact(width / LANES);
        for (set, groups) in sets.enumerate() {
            for (way, &group) in (0..).step_by(LANES).zip(groups.iter()) {
                let (entries, loads) = (V::from_group(group), 2 * set * width + way);
                // The MRU way comes first. Padding gets the highest timestamp, so it is never
                // evicted.
                let ages = V::ramp(way as u32, 1);
                let timestamps =
                    V::ramp(ways.wrapping_sub(way as u32), u32::MAX).shift_left(TICK.ilog2());
                let timestamps =
                    V::splat(!(TICK - 1)).blend(timestamps, ages.at_most(V::splat(ways - 1)));
                *group_at(&mut self.entries, loads) = entries.and_not(V::splat(DIRTY)).to_group();
                *group_at(&mut self.entries, loads + width) =
                    entries.or(V::splat(DIRTY)).to_group();
                *group_at(&mut self.timestamps, loads) = timestamps.to_group();
                *group_at(&mut self.timestamps, loads + width) =
                    timestamps.and_not(entries.bits_clear(DIRTY)).to_group();
                for (slot, entry) in (loads..).zip(group) {
                    self.predict(entry, slot, width);
                }
            }
        }
        self.clock = ways * TICK;
        self.saved -= COPY_COST;
    }

    /// Writes each set back in LRU order. It sorts eight sets at once, one in each lane.
    #[inline(always)]
    pub(crate) fn copy_back<V: Simd>(&mut self, l1: &Cache<'_>) {
        let (ways, width) = (l1.ways(), l1.ways().next_multiple_of(LANES));
        // SAFETY: the cache is L1, and the reference does not outlive this call.
        let sets = unsafe { l1.private_groups() }.as_flattened_mut();
        for (start, sets) in (0..).step_by(LANES).zip(sets.chunks_exact_mut(LANES * width)) {
            let row = |set: usize| 2 * (start + set) * width;
            let mut keys = Aligned([[0; LANES]; MAX_SIMD_WAYS]);
            for (way, keys) in (0..width).step_by(LANES).zip(keys.0.as_chunks_mut().0) {
                for (set, keys) in keys.iter_mut().enumerate() {
                    *keys = self.keys::<V>(row(set), way, width).to_group();
                }
                *keys = V::transposed(*keys);
            }
            let keys = &mut keys.0[..ways];
            for rank in 0..ways {
                let mut mru = V::from_group(keys[rank]);
                for other in &mut keys[rank + 1..] {
                    let older = mru.lane_min(V::from_group(*other));
                    (mru, *other) = (mru.lane_max(V::from_group(*other)), older.to_group());
                }
                for (set, key) in mru.to_group().into_iter().enumerate() {
                    sets[set * width + rank] = self.entry(row(set) + (key % TICK) as usize, width);
                }
            }
        }
        self.clock = 0;
    }

    /// Runs the queue through L1, and leaves only the misses in it.
    #[inline(always)]
    pub(crate) fn touch_all<V: Simd>(
        &mut self,
        l1: &Cache<'_>,
        queue: &mut Queue,
        keeps_access_ids: bool,
    ) {
        let (length, mut at, mut misses) = (queue.length, 0, 0);
        loop {
            at += self.hit_all(&queue.entries[at..length], self.clock + (at as u32 + 1) * TICK);
            if at == length {
                break;
            }
            let (entry, now) = (queue.entries[at], self.clock + (at as u32 + 1) * TICK);
            let evicted_entry = match l1.ways() {
                ..=LANES => self.search::<V, 1>(l1.sets(), entry, now),
                _ => self.search::<V, 2>(l1.sets(), entry, now),
            };
            if let Some(evicted_entry) = evicted_entry {
                (queue.entries[misses], queue.found[misses]) = (entry, evicted_entry);
                if keeps_access_ids {
                    queue.access_ids[misses] = queue.access_ids[at];
                }
                misses += 1;
            }
            self.saved -= SEARCH_COST;
            at += 1;
        }
        (queue.length, queue.has_repeats) = (misses, false);
        self.clock += length as u32 * TICK;
        self.saved += length as i32 * HIT_SAVING;
    }

    /// Timestamps the entries up to the first that is not in its predicted slot, and returns their
    /// number.
    #[inline(always)]
    fn hit_all(&mut self, entries: &[Entry], now: u32) -> usize {
        let ((groups, rest), mut done) = (entries.as_chunks::<LANES>(), 0);
        // Whole groups let the compiler unroll the loop.
        for group in groups {
            for entry in group {
                if !self.hits(entry, now + done as u32 * TICK) {
                    return done;
                }
                done += 1;
            }
        }
        let timestamps = (now + done as u32 * TICK..).step_by(TICK as usize);
        done + rest.iter().zip(timestamps).take_while(|&(entry, now)| self.hits(entry, now)).count()
    }

    #[inline(always)]
    fn hits(&mut self, &entry: &Entry, now: u32) -> bool {
        let slot = usize::from(self.predicted_slots[usize::from(entry as u16)]);
        // SAFETY: `predict` stores only values below `SLOTS`.
        let (known, stamp) =
            unsafe { (*self.entries.get_unchecked(slot), self.timestamps.get_unchecked_mut(slot)) };
        if known == entry {
            *stamp = now;
        }
        known == entry
    }

    /// Looks a line up in a set of `N` groups. Returns the evicted entry if it missed.
    #[inline(always)]
    fn search<V: Simd, const N: usize>(
        &mut self,
        sets: usize,
        entry: Entry,
        now: u32,
    ) -> Option<Entry> {
        let (line, width) = (entry & !DIRTY, N * LANES);
        let row = 2 * width * (((line >> 1) as usize & (sets - 1)) % MAX_SETS);
        let (mut hits, mut lru) = (0, V::splat(u32::MAX));
        for way in (0..width).step_by(LANES) {
            hits |= V::from_group(*group_at(&mut self.entries, row + way))
                .equals(V::splat(line))
                .bitmask()
                << way;
            lru = lru.lane_min(self.keys(row, way, width));
        }
        let (mut slot, mut evicted_entry) = (row + hits.trailing_zeros() as usize % width, None);
        if hits == 0 {
            slot = row + lru.reduce_min() as usize % width;
            evicted_entry = Some(self.entry(slot, width));
            (self.entries[slot], self.entries[slot + width]) = (line, line | DIRTY);
            self.timestamps[slot + width] = 0;
        }
        self.predict(line, slot, width);
        self.timestamps[slot + width * (entry & DIRTY) as usize] = now;
        evicted_entry
    }

    /// Returns sort keys for the group that starts at `way`: the time of last use, with the way
    /// number in the low bits.
    #[inline(always)]
    fn keys<V: Simd>(&mut self, row: usize, way: usize, width: usize) -> V {
        let loaded = V::from_group(*group_at(&mut self.timestamps, row + way));
        let stored = V::from_group(*group_at(&mut self.timestamps, row + width + way));
        loaded.lane_max(stored).or(V::ramp(way as u32, 1))
    }

    /// Returns the entry with its dirty bit. `slot` must be in a row for loads.
    #[inline(always)]
    fn entry(&self, slot: usize, width: usize) -> Entry {
        self.entries[slot % SLOTS] | Entry::from(self.timestamps[(slot + width) % SLOTS] != 0)
    }

    #[inline(always)]
    fn predict(&mut self, entry: Entry, slot: usize, width: usize) {
        self.predicted_slots.as_chunks_mut().0[usize::from(entry as u16) / 2] =
            [slot, slot + width].map(|slot| (slot % SLOTS) as u16);
    }
}

#[inline(always)]
fn group_at(slots: &mut [u32; SLOTS], first: usize) -> &mut Group {
    &mut slots.as_chunks_mut().0[first % SLOTS / LANES]
}
