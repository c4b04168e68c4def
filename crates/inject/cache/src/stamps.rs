//! A copy of L1 in which lines keep their ways, and a stamp tells when each was last used.
//!
//! A hit is then a look at the way that a table guesses, and one store. A miss costs a branch that
//! the processor guesses wrong, and a search. So this suits code that seldom misses.

use alloc::boxed::Box;

use crate::by_way::MOST_SETS;
use crate::cache::{Cache, DIRTY, Entry};
use crate::filter::Aligned;
use crate::lanes::{GROUP, Group, Lanes};
use crate::queue::{MOST_WAYS, Queue};

/// Each set has a row of places for loads, and one for stores.
const PLACES: usize = MOST_SETS * 2 * MOST_WAYS;
/// From one stamp to the next, which leaves the low bits for a way.
const TICK: u32 = MOST_WAYS as u32;

/// About in cycles, against the filter and the queue: what an access saves, and what a search and
/// the copying cost.
const SAVING: i32 = 4;
const SEARCH: i32 = 64;
const COPYING: i32 = 2500;
/// What a trial may lose, and the most that earlier savings count for.
const STAKE: i32 = 3 * COPYING;
const MOST_SAVED: i32 = 8 * STAKE;
/// The most jobs between two trials.
const LONGEST_REST: u32 = 63;

/// What one core keeps from job to job. All zeros are a new one.
#[repr(C, align(64))]
pub struct Stamps {
    /// Without [`DIRTY`] in a row for loads, and with it in one for stores.
    entries: [Entry; PLACES],
    /// 0 in the row for stores if the line is clean.
    stamps: [u32; PLACES],
    /// By the low bits of an entry: the place that it may have.
    guesses: [u16; 1 << u16::BITS],
    /// The last stamp, or 0 while L1 is not here.
    clock: u32,
    saved: i32,
    /// Jobs until the next trial, and those before the last one.
    resting: u32,
    last_rest: u32,
}

impl Stamps {
    pub fn new() -> Box<Self> {
        // SAFETY: it is all integers.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[inline(always)]
    pub(crate) fn hold_first_level(&self) -> bool {
        self.clock != 0
    }

    /// Whether the job that begins should use the copy.
    #[inline(always)]
    pub(crate) fn is_due(&mut self) -> bool {
        self.resting = self.resting.saturating_sub(1);
        self.resting == 0
    }

    /// False once the copy costs more than it saves, and should be left for this job.
    #[inline(always)]
    pub(crate) fn pays(&mut self) -> bool {
        if self.saved < -STAKE {
            self.last_rest = (2 * self.last_rest + 1).min(LONGEST_REST);
            (self.resting, self.saved) = (self.last_rest, 0);
        } else if self.saved > MOST_SAVED {
            (self.last_rest, self.saved) = (0, MOST_SAVED);
        }
        self.resting == 0 && self.clock < u32::MAX / 2
    }

    /// From an L1 that can be stored by way.
    #[inline(always)]
    pub(crate) fn copy<L: Lanes>(&mut self, first: &Cache<'_>) {
        let (ways, width) = (first.ways() as u32, first.ways().next_multiple_of(GROUP));
        // SAFETY: the reference ends here.
        let sets = unsafe { first.own_groups() }.chunks_exact(width / GROUP);
        for (set, groups) in sets.enumerate() {
            for (way, &group) in (0..).step_by(GROUP).zip(groups.iter()) {
                let (entries, loads) = (L::of(group), 2 * set * width + way);
                // The newest comes first. Ways beyond the last are never the oldest.
                let ages = L::counting(way as u32, 1);
                let stamps =
                    L::counting(ways.wrapping_sub(way as u32), u32::MAX).shifted_up(TICK.ilog2());
                let stamps = L::all(!(TICK - 1)).replaced(stamps, ages.at_most(L::all(ways - 1)));
                *group_at(&mut self.entries, loads) = entries.without(L::all(DIRTY)).group();
                *group_at(&mut self.entries, loads + width) = entries.or(L::all(DIRTY)).group();
                *group_at(&mut self.stamps, loads) = stamps.group();
                *group_at(&mut self.stamps, loads + width) =
                    stamps.without(entries.lacks(DIRTY)).group();
                for (place, entry) in (loads..).zip(group) {
                    self.guess(entry, place, width);
                }
            }
        }
        self.clock = ways * TICK;
        self.saved -= COPYING;
    }

    /// Puts each set back in the order of use. A vector sorts one way of eight sets.
    #[inline(always)]
    pub(crate) fn copy_back<L: Lanes>(&mut self, first: &Cache<'_>) {
        let (ways, width) = (first.ways(), first.ways().next_multiple_of(GROUP));
        // SAFETY: the reference ends here.
        let sets = unsafe { first.own_groups() }.as_flattened_mut();
        for (start, sets) in (0..).step_by(GROUP).zip(sets.chunks_exact_mut(GROUP * width)) {
            let row = |set: usize| 2 * (start + set) * width;
            let mut keys = Aligned([[0; GROUP]; MOST_WAYS]);
            for (way, keys) in (0..width).step_by(GROUP).zip(keys.0.as_chunks_mut().0) {
                for (set, keys) in keys.iter_mut().enumerate() {
                    *keys = self.keys::<L>(row(set), way, width).group();
                }
                *keys = L::transposed(*keys);
            }
            let keys = &mut keys.0[..ways];
            for rank in 0..ways {
                let mut newest = L::of(keys[rank]);
                for other in &mut keys[rank + 1..] {
                    let older = newest.least(L::of(*other));
                    (newest, *other) = (newest.most(L::of(*other)), older.group());
                }
                for (set, key) in newest.group().into_iter().enumerate() {
                    sets[set * width + rank] = self.entry(row(set) + (key % TICK) as usize, width);
                }
            }
        }
        self.clock = 0;
    }

    /// Takes the queue through L1, and leaves only the misses in it.
    #[inline(always)]
    pub(crate) fn touch_all<L: Lanes>(
        &mut self,
        first: &Cache<'_>,
        queue: &mut Queue,
        moves_origins: bool,
    ) {
        let (length, mut at, mut misses) = (queue.length, 0, 0);
        loop {
            at += self.hit_all(&queue.entries[at..length], self.clock + (at as u32 + 1) * TICK);
            if at == length {
                break;
            }
            let (entry, now) = (queue.entries[at], self.clock + (at as u32 + 1) * TICK);
            let old = match first.ways() {
                ..=GROUP => self.search::<L, 1>(first.sets(), entry, now),
                _ => self.search::<L, 2>(first.sets(), entry, now),
            };
            if let Some(old) = old {
                (queue.entries[misses], queue.found[misses]) = (entry, old);
                if moves_origins {
                    queue.origins[misses] = queue.origins[at];
                }
                misses += 1;
            }
            self.saved -= SEARCH;
            at += 1;
        }
        (queue.length, queue.has_repeats) = (misses, false);
        self.clock += length as u32 * TICK;
        self.saved += length as i32 * SAVING;
    }

    /// Stamps entries up to the first that is not in its guessed place, and gives their number.
    #[inline(always)]
    fn hit_all(&mut self, entries: &[Entry], now: u32) -> usize {
        let ((groups, rest), mut done) = (entries.as_chunks::<GROUP>(), 0);
        // In groups, for the compiler to unroll.
        for group in groups {
            for entry in group {
                if !self.hits(entry, now + done as u32 * TICK) {
                    return done;
                }
                done += 1;
            }
        }
        let stamps = (now + done as u32 * TICK..).step_by(TICK as usize);
        done + rest.iter().zip(stamps).take_while(|&(entry, now)| self.hits(entry, now)).count()
    }

    #[inline(always)]
    fn hits(&mut self, &entry: &Entry, now: u32) -> bool {
        let place = usize::from(self.guesses[usize::from(entry as u16)]);
        // SAFETY: every guess is a place.
        let (known, stamp) =
            unsafe { (*self.entries.get_unchecked(place), self.stamps.get_unchecked_mut(place)) };
        if known == entry {
            *stamp = now;
        }
        known == entry
    }

    /// In a set of `N` groups. If the line missed, gives the entry that made room.
    #[inline(always)]
    fn search<L: Lanes, const N: usize>(
        &mut self,
        sets: usize,
        entry: Entry,
        now: u32,
    ) -> Option<Entry> {
        let (line, width) = (entry & !DIRTY, N * GROUP);
        let row = 2 * width * (((line >> 1) as usize & (sets - 1)) % MOST_SETS);
        let (mut hits, mut oldest) = (0, L::all(u32::MAX));
        for way in (0..width).step_by(GROUP) {
            hits |=
                L::of(*group_at(&mut self.entries, row + way)).equals(L::all(line)).bits() << way;
            oldest = oldest.least(self.keys(row, way, width));
        }
        let (mut place, mut old) = (row + hits.trailing_zeros() as usize % width, None);
        if hits == 0 {
            place = row + oldest.least_lane() as usize % width;
            old = Some(self.entry(place, width));
            (self.entries[place], self.entries[place + width]) = (line, line | DIRTY);
            self.stamps[place + width] = 0;
        }
        self.guess(line, place, width);
        self.stamps[place + width * (entry & DIRTY) as usize] = now;
        old
    }

    /// For the group from `way` on: when each way was last used, above its number.
    #[inline(always)]
    fn keys<L: Lanes>(&mut self, row: usize, way: usize, width: usize) -> L {
        let loaded = L::of(*group_at(&mut self.stamps, row + way));
        let stored = L::of(*group_at(&mut self.stamps, row + width + way));
        loaded.most(stored).or(L::counting(way as u32, 1))
    }

    /// `place` is in a row for loads.
    #[inline(always)]
    fn entry(&self, place: usize, width: usize) -> Entry {
        self.entries[place % PLACES] | Entry::from(self.stamps[(place + width) % PLACES] != 0)
    }

    #[inline(always)]
    fn guess(&mut self, entry: Entry, place: usize, width: usize) {
        self.guesses.as_chunks_mut().0[usize::from(entry as u16) / 2] =
            [place, place + width].map(|place| (place % PLACES) as u16);
    }
}

#[inline(always)]
fn group_at(places: &mut [u32; PLACES], first: usize) -> &mut Group {
    &mut places.as_chunks_mut().0[first % PLACES / GROUP]
}
