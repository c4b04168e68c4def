//! Two methods of searching a set, which have the same effect.

use core::marker::PhantomData;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{Cache, Entry, Touched};
use crate::lanes::{GROUP, Lanes};

pub trait Search {
    /// As [`Cache::touch`].
    fn touch(cache: &Cache<'_>, entry: Entry) -> Touched;
    /// As [`Cache::find`].
    fn find<'a>(cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32>;
}

pub struct WayByWay;

impl Search for WayByWay {
    #[inline(always)]
    fn touch(cache: &Cache<'_>, entry: Entry) -> Touched {
        cache.touch(entry)
    }

    #[inline(always)]
    fn find<'a>(cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
        cache.find(entry)
    }
}

/// No branch depends on the way that holds the line, which cannot be predicted.
pub struct AllWays<L>(PhantomData<L>);

/// A bit for each way that holds the line. Other sets, into which the groups may reach, never do.
#[inline(always)]
fn holders<L: Lanes>(groups: &[[AtomicU32; GROUP]], entry: Entry) -> u64 {
    let mut bits = 0;
    for group in groups.iter().rev() {
        bits = bits << GROUP | u64::from(L::read(group).same_lines(L::all(entry)).bits());
    }
    bits
}

#[inline(always)]
fn touch<L: Lanes>(groups: &[[AtomicU32; GROUP]], ways: usize, entry: Entry) -> Touched {
    let hits = holders::<L>(groups, entry);
    let last = (hits | 1 << (ways - 1)).trailing_zeros();
    let found = groups.as_flattened()[last as usize].load(Relaxed);
    let mut carried = L::all(entry | core::hint::select_unpredictable(hits != 0, found, 0));
    for (first, group) in (0..).step_by(GROUP).zip(groups) {
        let old = L::read(group);
        let rotated = old.picked(L::counting(GROUP as u32 - 1, 1));
        let moved = rotated.with_first_of(core::mem::replace(&mut carried, rotated));
        old.replaced(moved, L::counting(first, 1).at_most(L::all(last))).write(group);
    }
    if hits != 0 { Touched::Hit } else { Touched::Miss(found) }
}

/// The usual shapes get loops that are unrolled.
macro_rules! unrolled {
    ($groups:ident, $body:expr) => {
        match $groups.len() {
            1 => {
                let $groups = &$groups[..1];
                $body
            }
            2 => {
                let $groups = &$groups[..2];
                $body
            }
            _ => $body,
        }
    };
}

impl<L: Lanes> Search for AllWays<L> {
    #[inline(always)]
    fn touch(cache: &Cache<'_>, entry: Entry) -> Touched {
        let groups = cache.groups(entry);
        unrolled!(groups, touch::<L>(groups, cache.ways(), entry))
    }

    #[inline(always)]
    fn find<'a>(cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
        let groups = cache.groups(entry);
        let hits = unrolled!(groups, holders::<L>(groups, entry));
        groups.as_flattened().get(hits.trailing_zeros() as usize)
    }
}
