//! The queue of lines that wait for L1, and the branch-free simulation of a set-major L1.
//!
//! Whether and in which way a line hits is unpredictable, and a mispredicted branch costs more than
//! the lookup. So no branch depends on it. No store address does either, because later loads would
//! wait for that address.

use crate::core_caches::Core;
use crate::entry::{DIRTY, EMPTY, Entry};
use crate::filter::{MruFilter, surviving_lanes};
use crate::runs::RunHeuristic;
use crate::simd::{Aligned, Group, LANES, MAX_SIMD_WAYS, Simd};
use crate::traffic::Observer;

/// A queue is flushed once it exceeds this length. It has room for [`SPARE`] more lines.
pub const FLUSH_LENGTH: usize = 512;
pub const SPARE: usize = 256;
/// The capacity, with padding for reads of whole groups.
const SLOTS: usize = FLUSH_LENGTH + SPARE + 2 * LANES;

#[repr(C, align(64))]
pub struct Queue {
    pub entries: [Entry; SLOTS],
    /// These are filled only if the observer needs access ids.
    pub access_ids: [u32; SLOTS],
    /// For a hit, the line's previous entry in L1. For a miss, the evicted entry.
    pub found: [Entry; SLOTS],
    /// This is at most [`FLUSH_LENGTH`], except just before a flush.
    pub length: usize,
    /// Whether the lines come from a [`MruFilter`], which lets repeated stores through.
    pub has_repeats: bool,
    /// Whether dropping repeated stores has turned out to cost more than it saves.
    keeps_repeats: bool,
    /// Whether the most recent lines often missed L2.
    pub often_misses_l2: bool,
    pub heuristic: RunHeuristic,
}

/// How an access reorders a set.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct LruUpdate {
    /// For each way of the first group, the way from which it takes its entry.
    sources: Group,
    /// A mask that is clear for the MRU way if the line missed.
    kept: Group,
    /// A mask of the ways that take another entry.
    moving: [Group; MAX_SIMD_WAYS / LANES],
}

/// The updates, indexed by whether the line hit and then by the way that gives up its entry.
static LRU_UPDATES: [[LruUpdate; MAX_SIMD_WAYS]; 2] = {
    let initial =
        LruUpdate { sources: [0; LANES], kept: [u32::MAX; LANES], moving: [[0; LANES]; 2] };
    let (mut table, mut cell) = ([[initial; MAX_SIMD_WAYS]; 2], 0);
    while cell < 2 * MAX_SIMD_WAYS * MAX_SIMD_WAYS {
        let (hits, last, way) = (cell % 2, cell / 2 / MAX_SIMD_WAYS, cell / 2 % MAX_SIMD_WAYS);
        let change = &mut table[hits][last];
        change.kept[0] = if hits == 1 { u32::MAX } else { 0 };
        change.moving[way / LANES][way % LANES] = if way <= last { u32::MAX } else { 0 };
        if way < LANES {
            change.sources[way] = if way == 0 { last } else { way - (way <= last) as usize } as u32;
        }
        cell += 1;
    }
    table
};

/// The tables of `sources` and of `kept` for an eight-way set, indexed by the way that hit. The
/// last index is for a miss.
static EIGHT_WAY_UPDATES: Aligned<[[Group; LANES + 1]; 2]> = {
    let (mut table, mut way) = ([[[0; LANES]; LANES + 1]; 2], 0);
    while way <= LANES {
        let change = if way < LANES { LRU_UPDATES[1][way] } else { LRU_UPDATES[0][LANES - 1] };
        (table[0][way], table[1][way]) = (change.sources, change.kept);
        way += 1;
    }
    Aligned(table)
};

impl Queue {
    pub const EMPTY: Self = Self {
        entries: [EMPTY; SLOTS],
        access_ids: [0; SLOTS],
        found: [EMPTY; SLOTS],
        length: 0,
        has_repeats: false,
        keeps_repeats: false,
        often_misses_l2: false,
        heuristic: RunHeuristic::TRIAL,
    };

    /// # Safety
    /// `at` must be at most `FLUSH_LENGTH + SPARE`.
    #[inline(always)]
    pub unsafe fn put<V: Simd, O: Observer>(&mut self, at: usize, entries: V, access_ids: V) {
        // SAFETY: the arrays have room for a group beyond that index.
        unsafe {
            self.entries.as_mut_ptr().add(at).cast::<Group>().write(entries.to_group());
            if O::NEEDS_ACCESS_IDS {
                self.access_ids.as_mut_ptr().add(at).cast::<Group>().write(access_ids.to_group());
            }
        }
    }

    /// Filters the queue a second time, now that the loads between two stores are gone, and returns
    /// the new length. If it does not matter which access misses, it runs backwards, and so also
    /// drops a load that is followed by a store.
    #[inline(always)]
    fn drop_repeats<V: Simd, O: Observer>(&mut self, core: &Core<'_>, length: usize) -> usize {
        let (groups, mut kept) = (length.div_ceil(LANES), 0);
        self.entries[length..][..LANES].fill(EMPTY);
        let (entries, found) =
            (&self.entries.as_chunks().0[..groups], self.found.as_chunks_mut().0);
        let mut filter = MruFilter::new(core.caches[0].sets());
        match O::NEEDS_ACCESS_IDS || !core.always_allocates() {
            true => filter.find_previous_in_set::<false>(entries, found),
            false => filter.find_previous_in_set::<true>(entries, found),
        }
        for group in 0..groups {
            let [entries, neighbours, access_ids] = [&self.entries, &self.found, &self.access_ids]
                .map(|it| V::from_group(it.as_chunks().0[group]));
            let (lanes, count) = surviving_lanes(entries, neighbours, true);
            // SAFETY: `kept` never exceeds the number of entries read so far.
            unsafe { self.put::<V, O>(kept, entries.permute(lanes), access_ids.permute(lanes)) };
            kept += count;
        }
        kept
    }

    /// Simulates the lines and empties the queue.
    #[inline(always)]
    pub fn run<V: Simd, O: Observer>(
        &mut self,
        core: &Core<'_>,
        have_passed_l1: bool,
        observer: &mut O,
    ) {
        let mut length = core::mem::take(&mut self.length).min(FLUSH_LENGTH + SPARE);
        if core::mem::take(&mut self.has_repeats) && !self.keeps_repeats {
            let kept = self.drop_repeats::<V, O>(core, length);
            (self.keeps_repeats, length) = (kept > length - length / 4, kept);
        }
        if !core.may_defer_misses() {
            return self.entries[..length].iter().zip(&self.access_ids).for_each(
                |(&entry, &access_id)| {
                    observer.attribute_to(access_id);
                    core.touch_l1(entry, observer);
                },
            );
        }
        match core.caches[0].ways() {
            _ if have_passed_l1 => {}
            LANES => self.touch_eight_way::<V>(core, length),
            ..LANES => self.touch::<V, 1>(core, length),
            _ => self.touch::<V, 2>(core, length),
        }
        self.forward_misses::<V, O>(core, length, observer);
    }

    /// Makes each line the MRU entry of its set, which is `N` groups wide.
    #[inline(always)]
    fn touch<V: Simd, const N: usize>(&mut self, core: &Core<'_>, length: usize) {
        let l1 = core.caches[0];
        let (sets, lru) = (l1.start().cast::<[Group; N]>(), 1u32 << (l1.ways() - 1));
        let (index_mask, rotation) =
            (l1.sets() - 1, V::from_group(LRU_UPDATES[0][LANES - 1].sources));
        for (&entry, found) in self.entries[..length].iter().zip(&mut self.found) {
            // SAFETY: L1 has a power-of-two number of sets of this width, and is private to this
            // thread.
            let set = unsafe { &mut *sets.add((entry >> 1) as usize & index_mask) };
            let (ways, mut hits) = (set.map(V::from_group), 0);
            for (part, ways) in ways.iter().enumerate() {
                hits |= ways.same_lines(V::splat(entry)).bitmask() << (part * LANES);
            }
            let way = (hits | lru).trailing_zeros() as usize % (N * LANES);
            let change = &LRU_UPDATES[usize::from(hits != 0)][way];
            *found = set.as_flattened()[way];
            let mut carried = V::splat(*found).and(V::from_group(change.kept)).or(V::splat(entry));
            for part in 0..N {
                let rotated = ways[part].permute(rotation);
                let moved = rotated.with_first_of(core::mem::replace(&mut carried, rotated));
                set[part] = ways[part].blend(moved, V::from_group(change.moving[part])).to_group();
            }
        }
    }

    /// Does the same as [`Self::touch`] in fewer steps, for an eight-way L1.
    #[inline(always)]
    fn touch_eight_way<V: Simd>(&mut self, core: &Core<'_>, length: usize) {
        let (sets, index_mask) = (core.caches[0].start(), 2 * (core.caches[0].sets() - 1));
        for (entry, found) in self.entries[..length].iter().zip(&mut self.found) {
            let start = (*entry as usize & index_mask) * (LANES / 2);
            // SAFETY: L1 has a power-of-two number of sets of this width, and is private to this
            // thread.
            let set = unsafe { &mut *sets.add(start).cast::<Group>() };
            let (ways, entry, flag) = (V::from_group(*set), V::splat(*entry), V::splat(DIRTY));
            let offset = ways.or(flag).equals(entry.or(flag)).bytes_before_first();
            // SAFETY: the tables have a group for each lane, and one more for a miss.
            let [sources, kept] = EIGHT_WAY_UPDATES
                .0
                .each_ref()
                .map(|it| unsafe { it.as_ptr().byte_add(offset * LANES).read() });
            let moved = ways.permute(V::from_group(sources));
            *found = moved.to_group()[0];
            *set = moved.and(V::from_group(kept)).or(V::splat(0).with_first_of(entry)).to_group();
        }
    }
}
