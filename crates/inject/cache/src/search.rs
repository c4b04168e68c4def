//! Two methods of searching a set, which have the same effect.

use core::marker::PhantomData;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{Cache, DIRTY, Entry, Touched};
use crate::filter::Aligned;
use crate::hierarchy::MAX_WAYS;
use crate::lanes::{GROUP, Group, Lanes};
use crate::stretches::Position;

/// For the levels beyond L1.
pub trait Search: Copy {
    /// As [`Cache::touch`].
    fn touch(self, cache: &Cache<'_>, entry: Entry) -> Touched;
    /// As [`Cache::find`].
    fn find<'a>(self, cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32>;

    /// How many consecutive lines the one that is searched for stands for.
    #[inline(always)]
    fn lines(self) -> u64 {
        1
    }
}

#[derive(Clone, Copy)]
pub struct WayByWay;

impl Search for WayByWay {
    #[inline(always)]
    fn touch(self, cache: &Cache<'_>, entry: Entry) -> Touched {
        Position::of(cache, entry).isolate::<Group>();
        cache.touch(entry)
    }

    #[inline(always)]
    fn find<'a>(self, cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
        Position::of(cache, entry).isolate::<Group>();
        cache.find(entry)
    }
}

/// No branch depends on the way that holds the line, which cannot be predicted.
#[derive(Clone, Copy)]
pub struct AllWays<L>(PhantomData<L>);

impl<L> Default for AllWays<L> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

static WAYS_UP_TO: Aligned<[[Group; MAX_WAYS / GROUP]; MAX_WAYS]> = {
    let (mut table, mut cell) = ([[[0; GROUP]; MAX_WAYS / GROUP]; MAX_WAYS], 0);
    while cell < MAX_WAYS * MAX_WAYS {
        let (last, way) = (cell / MAX_WAYS, cell % MAX_WAYS);
        table[last][way / GROUP][way % GROUP] = if way <= last { u32::MAX } else { 0 };
        cell += 1;
    }
    Aligned(table)
};

/// For each group of a set: a comparison that holds for its ways up to `last`.
#[inline(always)]
pub fn ways_up_to(last: usize) -> &'static [Group; MAX_WAYS / GROUP] {
    &WAYS_UP_TO.0[last % MAX_WAYS]
}

/// The way that holds the line. The padding never does.
#[inline(always)]
pub fn holder<L: Lanes>(groups: &[[AtomicU32; GROUP]], entry: Entry) -> Option<usize> {
    let (mut bits, flag, wanted) = (0, L::all(DIRTY), L::all(entry | DIRTY).opaque());
    for group in groups.iter().rev() {
        bits = bits << GROUP | u64::from(L::read(group).or(flag).equals(wanted).bits());
    }
    (bits != 0).then(|| bits.trailing_zeros() as usize)
}

/// Moves the ways before `last` on by one, and puts `entry` in the first.
#[inline(always)]
fn shift_in<L: Lanes>(groups: &[[AtomicU32; GROUP]], last: usize, entry: Entry) {
    // From the back, so that nothing is read after it has been written.
    for (index, (group, moving)) in groups.iter().zip(ways_up_to(last)).enumerate().rev() {
        let old = L::read(group);
        let moved = match groups.as_flattened()[(index * GROUP).saturating_sub(1)..].first_chunk() {
            Some(earlier) if index != 0 => L::read(earlier),
            _ => old.picked(L::counting(GROUP as u32 - 1, 1)).with_first_of(L::all(entry)),
        };
        old.replaced(moved, L::of(*moving)).write(group);
    }
}

/// As [`Cache::touch`], with vectors.
#[inline(always)]
pub fn touch<L: Lanes>(cache: &Cache<'_>, entry: Entry) -> Touched {
    let groups = cache.groups(entry);
    // SAFETY: the groups have all ways of the set.
    let at = |way: usize| unsafe { groups.as_flattened().get_unchecked(way) }.load(Relaxed);
    if let Some(way) = holder::<L>(groups, entry) {
        shift_in::<L>(groups, way, entry | at(way));
        return Touched::Hit;
    }
    let oldest = at(cache.ways() - 1);
    shift_in::<L>(groups, cache.ways() - 1, entry);
    Touched::Miss(oldest)
}

/// As [`Cache::find`], with vectors.
#[inline(always)]
pub fn find<'a, L: Lanes>(cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
    let groups = cache.groups(entry);
    holder::<L>(groups, entry).map(|way| &groups.as_flattened()[way])
}

impl<L: Lanes> Search for AllWays<L> {
    #[inline(always)]
    fn touch(self, cache: &Cache<'_>, entry: Entry) -> Touched {
        Position::of(cache, entry).isolate::<L>();
        touch::<L>(cache, entry)
    }

    #[inline(always)]
    fn find<'a>(self, cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
        Position::of(cache, entry).isolate::<L>();
        find::<L>(cache, entry)
    }
}
