//! Scalar and SIMD lookups in a set of L2 or L3. Both have the same effect.

use core::marker::PhantomData;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{Cache, Lookup};
use crate::entry::{DIRTY, Entry};
use crate::set_ranges::{SetPosition, ways_up_to};
use crate::simd::{Group, LANES, Simd};

/// A method of looking lines up in the levels beyond L1.
pub trait Search: Copy {
    /// Does the same as [`Cache::touch`].
    fn touch(self, cache: &Cache<'_>, entry: Entry) -> Lookup;
    /// Does the same as [`Cache::find`].
    fn find<'a>(self, cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32>;

    /// The number of consecutive lines that each looked-up line represents.
    #[inline(always)]
    fn lines(self) -> u64 {
        1
    }
}

#[derive(Clone, Copy)]
pub struct ScalarSearch;

impl Search for ScalarSearch {
    #[inline(always)]
    fn touch(self, cache: &Cache<'_>, entry: Entry) -> Lookup {
        SetPosition::of(cache, entry).isolate::<Group>();
        cache.touch(entry)
    }

    #[inline(always)]
    fn find<'a>(self, cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
        SetPosition::of(cache, entry).isolate::<Group>();
        cache.find(entry)
    }
}

/// Compares all ways at once, so that no branch depends on which of them hits.
#[derive(Clone, Copy)]
pub struct SimdSearch<V>(PhantomData<V>);

impl<V> Default for SimdSearch<V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

/// Returns the way that holds the line. The padding never matches.
#[inline(always)]
pub fn matching_way<V: Simd>(groups: &[[AtomicU32; LANES]], entry: Entry) -> Option<usize> {
    let (mut bits, flag, wanted) = (0, V::splat(DIRTY), V::splat(entry | DIRTY).opaque());
    for group in groups.iter().rev() {
        bits = bits << LANES | u64::from(V::load(group).or(flag).equals(wanted).bitmask());
    }
    (bits != 0).then(|| bits.trailing_zeros() as usize)
}

/// Shifts the ways before `last` by one towards the LRU end, and makes `entry` the MRU one.
#[inline(always)]
fn shift_in<V: Simd>(groups: &[[AtomicU32; LANES]], last: usize, entry: Entry) {
    // The loop runs backwards, so that nothing is read after it has been written.
    for (index, (group, moving)) in groups.iter().zip(ways_up_to(last)).enumerate().rev() {
        let previous = V::load(group);
        let moved = match groups.as_flattened()[(index * LANES).saturating_sub(1)..].first_chunk() {
            Some(earlier) if index != 0 => V::load(earlier),
            _ => previous.permute(V::ramp(LANES as u32 - 1, 1)).with_first_of(V::splat(entry)),
        };
        previous.blend(moved, V::from_group(*moving)).store(group);
    }
}

/// Does the same as [`Cache::touch`], with SIMD code.
#[inline(always)]
pub fn touch<V: Simd>(cache: &Cache<'_>, entry: Entry) -> Lookup {
    let groups = cache.groups(entry);
    // SAFETY: `way` is always below the associativity, and the groups cover all ways.
    let at = |way: usize| unsafe { groups.as_flattened().get_unchecked(way) }.load(Relaxed);
    if let Some(way) = matching_way::<V>(groups, entry) {
        shift_in::<V>(groups, way, entry | at(way));
        return Lookup::Hit;
    }
    let lru = at(cache.ways() - 1);
    shift_in::<V>(groups, cache.ways() - 1, entry);
    Lookup::Miss(lru)
}

/// Does the same as [`Cache::find`], with SIMD code.
#[inline(always)]
pub fn find<'a, V: Simd>(cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
    let groups = cache.groups(entry);
    matching_way::<V>(groups, entry).map(|way| &groups.as_flattened()[way])
}

impl<V: Simd> Search for SimdSearch<V> {
    #[inline(always)]
    fn touch(self, cache: &Cache<'_>, entry: Entry) -> Lookup {
        SetPosition::of(cache, entry).isolate::<V>();
        touch::<V>(cache, entry)
    }

    #[inline(always)]
    fn find<'a>(self, cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
        SetPosition::of(cache, entry).isolate::<V>();
        find::<V>(cache, entry)
    }
}
