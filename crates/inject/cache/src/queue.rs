//! Lines that wait for L1, and their way through it.
//!
//! Whether and where a line hits cannot be predicted, and a wrong guess costs more than the work. So
//! no branch depends on it, and no address of a store either, which later loads would wait for.

use crate::cache::{DIRTY, EMPTY, Entry};
use crate::filter::{Aligned, Filter, passing};
use crate::lanes::{GROUP, Group, Lanes};
use crate::runs::Payoff;
use crate::{Core, Observer};

/// A queue with this many lines has room for [`SPARE`] more.
pub const FULL: usize = 512;
pub const SPARE: usize = 256;
/// With padding for what is read many at a time.
const SLOTS: usize = FULL + SPARE + 2 * GROUP;
/// The widest set that vectors handle.
pub const MOST_WAYS: usize = 2 * GROUP;

#[repr(C, align(64))]
pub struct Queue {
    pub entries: [Entry; SLOTS],
    /// Only for an observer that focuses.
    pub origins: [u32; SLOTS],
    /// The entry that each line had in L1, or else the one that made room.
    pub found: [Entry; SLOTS],
    /// At most [`FULL`], once the queue has been looked after.
    pub length: usize,
    /// Whether the lines come from a [`Filter`], which lets repeated stores through.
    pub has_repeats: bool,
    /// Whether dropping those has been seen to cost more than it saves.
    keeps_repeats: bool,
    /// Whether the last lines often missed L2.
    pub reaches_far: bool,
    pub payoff: Payoff,
}

/// What becomes of a set.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Change {
    /// The way of the first group that each of its ways takes its entry from.
    sources: Group,
    /// A comparison that fails for the newest way if the line missed.
    kept: Group,
    /// One that holds for the ways that take another entry.
    moving: [Group; MOST_WAYS / GROUP],
}

/// By the way that gives up its entry, and whether it holds the line.
static CHANGES: [[Change; MOST_WAYS]; 2] = {
    let blank = Change { sources: [0; GROUP], kept: [u32::MAX; GROUP], moving: [[0; GROUP]; 2] };
    let (mut table, mut cell) = ([[blank; MOST_WAYS]; 2], 0);
    while cell < 2 * MOST_WAYS * MOST_WAYS {
        let (hits, last, way) = (cell % 2, cell / 2 / MOST_WAYS, cell / 2 % MOST_WAYS);
        let change = &mut table[hits][last];
        change.kept[0] = if hits == 1 { u32::MAX } else { 0 };
        change.moving[way / GROUP][way % GROUP] = if way <= last { u32::MAX } else { 0 };
        if way < GROUP {
            change.sources[way] = if way == 0 { last } else { way - (way <= last) as usize } as u32;
        }
        cell += 1;
    }
    table
};

/// The same for a set of one whole group: `sources` and `kept`, by the way that holds the line. The
/// last is for a miss.
static USUAL_CHANGES: Aligned<[[Group; GROUP + 1]; 2]> = {
    let (mut table, mut way) = ([[[0; GROUP]; GROUP + 1]; 2], 0);
    while way <= GROUP {
        let change = if way < GROUP { CHANGES[1][way] } else { CHANGES[0][GROUP - 1] };
        (table[0][way], table[1][way]) = (change.sources, change.kept);
        way += 1;
    }
    Aligned(table)
};

impl Queue {
    pub const EMPTY: Self = Self {
        entries: [EMPTY; SLOTS],
        origins: [0; SLOTS],
        found: [EMPTY; SLOTS],
        length: 0,
        has_repeats: false,
        keeps_repeats: false,
        reaches_far: false,
        payoff: Payoff::TRIAL,
    };

    /// # Safety
    /// `at` is at most `FULL + SPARE`.
    #[inline(always)]
    pub unsafe fn put<L: Lanes, O: Observer>(&mut self, at: usize, entries: L, origins: L) {
        // SAFETY: a group fits there.
        unsafe {
            self.entries.as_mut_ptr().add(at).cast::<Group>().write(entries.group());
            if O::FOCUSES {
                self.origins.as_mut_ptr().add(at).cast::<Group>().write(origins.group());
            }
        }
    }

    /// A second filter, which no longer sees the loads between two stores. Where it does not matter
    /// which access misses, it goes backwards, and so also drops a load for the store that follows
    /// it. Gives the new length.
    #[inline(always)]
    fn drop_repeats<L: Lanes, O: Observer>(&mut self, core: &Core<'_>, length: usize) -> usize {
        let (groups, mut kept) = (length.div_ceil(GROUP), 0);
        self.entries[length..][..GROUP].fill(EMPTY);
        let (entries, found) =
            (&self.entries.as_chunks().0[..groups], self.found.as_chunks_mut().0);
        let mut filter = Filter::new(core.caches[0].sets());
        match O::FOCUSES || !core.always_allocates() {
            true => filter.find_neighbours::<false>(entries, found),
            false => filter.find_neighbours::<true>(entries, found),
        }
        for group in 0..groups {
            let [entries, neighbours, origins] = [&self.entries, &self.found, &self.origins]
                .map(|it| L::of(it.as_chunks().0[group]));
            let (lanes, count) = passing(entries, neighbours, true);
            // SAFETY: no more are kept than have been read.
            unsafe { self.put::<L, O>(kept, entries.picked(lanes), origins.picked(lanes)) };
            kept += count;
        }
        kept
    }

    /// Simulates the lines, and empties the queue. They may have been through L1 already.
    #[inline(always)]
    pub fn run<L: Lanes, O: Observer>(
        &mut self,
        core: &Core<'_>,
        are_touched: bool,
        observer: &mut O,
    ) {
        let mut length = core::mem::take(&mut self.length).min(FULL + SPARE);
        if core::mem::take(&mut self.has_repeats) && !self.keeps_repeats {
            let kept = self.drop_repeats::<L, O>(core, length);
            (self.keeps_repeats, length) = (kept > length - length / 4, kept);
        }
        if !core.may_defer_misses() {
            return self.entries[..length].iter().zip(&self.origins).for_each(
                |(&entry, &origin)| {
                    observer.focus(origin);
                    core.touch_first(entry, observer);
                },
            );
        }
        match core.caches[0].ways() {
            _ if are_touched => {}
            GROUP => self.touch_usual::<L>(core, length),
            ..GROUP => self.touch::<L, 1>(core, length),
            _ => self.touch::<L, 2>(core, length),
        }
        self.pass_on::<L, O>(core, length, observer);
    }

    /// Makes each line the newest of its set, which is `N` groups wide.
    #[inline(always)]
    fn touch<L: Lanes, const N: usize>(&mut self, core: &Core<'_>, length: usize) {
        let first = core.caches[0];
        let (sets, oldest) = (first.start().cast::<[Group; N]>(), 1u32 << (first.ways() - 1));
        let (index_mask, rotation) = (first.sets() - 1, L::of(CHANGES[0][GROUP - 1].sources));
        for (&entry, found) in self.entries[..length].iter().zip(&mut self.found) {
            // SAFETY: L1 has a power of two of sets, of this width, and is one thread's alone.
            let set = unsafe { &mut *sets.add((entry >> 1) as usize & index_mask) };
            let (ways, mut hits) = (set.map(L::of), 0);
            for (part, ways) in ways.iter().enumerate() {
                hits |= ways.same_lines(L::all(entry)).bits() << (part * GROUP);
            }
            let way = (hits | oldest).trailing_zeros() as usize % (N * GROUP);
            let change = &CHANGES[usize::from(hits != 0)][way];
            *found = set.as_flattened()[way];
            let mut carried = L::all(*found).and(L::of(change.kept)).or(L::all(entry));
            for part in 0..N {
                let rotated = ways[part].picked(rotation);
                let moved = rotated.with_first_of(core::mem::replace(&mut carried, rotated));
                set[part] = ways[part].replaced(moved, L::of(change.moving[part])).group();
            }
        }
    }

    /// The same in fewer steps, for sets of one whole group.
    #[inline(always)]
    fn touch_usual<L: Lanes>(&mut self, core: &Core<'_>, length: usize) {
        let (sets, index_mask) = (core.caches[0].start(), 2 * (core.caches[0].sets() - 1));
        for (entry, found) in self.entries[..length].iter().zip(&mut self.found) {
            let start = (*entry as usize & index_mask) * (GROUP / 2);
            // SAFETY: as above.
            let set = unsafe { &mut *sets.add(start).cast::<Group>() };
            let (ways, entry, flag) = (L::of(*set), L::all(*entry), L::all(DIRTY));
            let offset = ways.or(flag).equals(entry.or(flag)).bytes_before_first();
            // SAFETY: the tables have a group for each lane, and one more.
            let [sources, kept] = USUAL_CHANGES
                .0
                .each_ref()
                .map(|it| unsafe { it.as_ptr().byte_add(offset * GROUP).read() });
            let moved = ways.picked(L::of(sources));
            *found = moved.group()[0];
            *set = moved.and(L::of(kept)).or(L::all(0).with_first_of(entry)).group();
        }
    }
}
