//! Forwards runs of consecutive lines through L2 and L3, one [range of sets](crate::set_ranges) at
//! a time.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

use crate::cache::{Cache, Lookup};
use crate::core_caches::Core;
use crate::entry::{EMPTY, Entry, NEXT_LINE};
use crate::search::{Search, find, matching_way, touch};
use crate::set_ranges::SetPosition;
use crate::simd::Simd;
use crate::traffic::Observer;

/// Looks up the first of `lines` consecutive lines on behalf of all. Each set that it visits must
/// start a range of that length.
#[derive(Clone, Copy)]
struct RangeSearch<V> {
    lines: usize,
    lanes: PhantomData<V>,
}

impl<V: Simd> Search for RangeSearch<V> {
    #[inline(always)]
    fn touch(self, cache: &Cache<'_>, entry: Entry) -> Lookup {
        touch::<V>(cache, entry)
    }

    #[inline(always)]
    fn find<'a>(self, cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
        find::<V>(cache, entry)
    }

    #[inline(always)]
    fn lines(self) -> u64 {
        self.lines as u64
    }
}

/// Decides whether runs pay. When scattered lines keep splitting the ranges, single lines are
/// faster.
pub struct RunHeuristic {
    /// If positive, the work that runs have saved, in lines. If negative, the lines until the next
    /// trial.
    balance: i32,
}

impl RunHeuristic {
    /// The cost of handling one range, in lines.
    const RANGE_COST: i32 = 6;
    /// What a trial may lose before it is given up.
    const TRIAL_BUDGET: i32 = 256;
    /// The cap on the savings that are remembered.
    const MAX_SAVED: i32 = 4096;
    /// The number of lines between a failed trial and the next one.
    const BACK_OFF_LINES: i32 = 16384;
    /// Single lines split ranges, and each split costs about as much as handling a range. So even
    /// runs that are too short to pay by themselves are worth keeping.
    const MIN_MEAN_RUN: u32 = 4;
    pub const TRIAL: Self = Self { balance: Self::TRIAL_BUDGET };

    /// Whether to forward these `lines` as the `runs` that they form.
    #[inline(always)]
    pub fn is_due(&mut self, lines: u32, runs: u32) -> bool {
        let are_long = lines >= Self::MIN_MEAN_RUN * runs;
        if self.balance <= 0 {
            self.balance += lines as i32;
            if self.balance > 0 {
                *self = Self::TRIAL;
            }
        } else if !are_long {
            self.add(-Self::RANGE_COST * lines as i32);
        }
        self.balance > 0 && are_long
    }

    /// Accounts for one range. A range that was joined to another is free, as it saves work next
    /// time.
    #[inline(always)]
    fn record(&mut self, lines: usize, is_joined: bool) {
        let saved = lines as i32 - Self::RANGE_COST;
        self.add(if is_joined { saved.max(0) } else { saved });
    }

    #[inline(always)]
    fn add(&mut self, saved: i32) {
        let balance = (self.balance + saved).min(Self::MAX_SAVED);
        self.balance = if balance > 0 { balance } else { -Self::BACK_OFF_LINES };
    }
}

/// A set that a run visits, and the least recently used way that it inspects there.
#[derive(Clone, Copy)]
struct VisitedSet<'a> {
    position: SetPosition<'a>,
    way: usize,
}

impl<'a> VisitedSet<'a> {
    /// Also returns whether the set holds the line.
    #[inline(always)]
    fn of<V: Simd>(cache: &Cache<'a>, entry: Entry) -> (Self, bool) {
        let position = SetPosition::of(cache, entry);
        position.split::<V>(0);
        let found = matching_way::<V>(cache.groups(entry), entry);
        let way = found.unwrap_or(cache.ways() - 1).min(cache.ways() - 1);
        position.share_up_to::<V>(way);
        (Self { position, way }, found.is_some())
    }
}

impl Core<'_> {
    /// Forwards consecutive lines that L1 has missed (`is_fetch`) or written back. Only the first
    /// line's number may be a multiple of [`Core::max_run_lines`].
    #[inline(always)]
    pub(crate) fn forward_run<V: Simd>(
        &self,
        mut entry: Entry,
        mut left: usize,
        is_fetch: bool,
        heuristic: &mut RunHeuristic,
        observer: &mut impl Observer,
    ) {
        let [_, l2, l3] = &self.caches;
        while left != 0 {
            let (own, is_hit) = VisitedSet::of::<V>(l2, entry);
            let (lines, is_joined) = if is_hit || l3.ways() == 0 {
                self.forward_range::<V, 1>([own], entry, left, is_fetch, observer)
            } else {
                // In L3 the line visits its own set, and the set of the line that it evicts from
                // L2.
                let lru = l2.lru(entry);
                let (sought, _) = VisitedSet::of::<V>(l3, entry);
                let (displaced, _) =
                    VisitedSet::of::<V>(l3, if lru == EMPTY { entry } else { lru });
                self.forward_range::<V, 3>(
                    [own, sought, displaced],
                    entry,
                    left,
                    is_fetch,
                    observer,
                )
            };
            heuristic.record(lines, is_joined);
            entry = entry.wrapping_add(NEXT_LINE * lines as u32);
            left -= lines;
        }
    }

    /// Forwards as many lines as visit the same ranges as the first. Returns their number, and
    /// whether all those ranges were joined to their predecessors.
    #[inline(always)]
    fn forward_range<V: Simd, const N: usize>(
        &self,
        visited: [VisitedSet<'_>; N],
        entry: Entry,
        mut lines: usize,
        is_fetch: bool,
        observer: &mut impl Observer,
    ) -> (usize, bool) {
        // This unrolls by hand. The compiler would keep a loop, and lose the constant cache shapes.
        macro_rules! for_each {
            (|$visited:ident| $body:expr) => {
                for_each!(|$visited| $body, 0, 1, 2)
            };
            (|$visited:ident| $body:expr, $($index:literal),*) => {
                $(if let Some($visited) = visited.get($index) { $body })*
            };
        }
        for_each!(|visited| lines = lines.min(visited.position.remaining()));
        for_each!(|visited| visited.position.split::<V>(lines));
        let search = RangeSearch::<V> { lines, lanes: PhantomData };
        match is_fetch {
            true => self.fetch_into_l1(search, entry, observer),
            false => self.write_back(search, 1, entry, observer),
        }
        let mut is_joined = true;
        for_each!(|visited| is_joined &= visited.position.join::<V>(visited.way));
        (lines, is_joined)
    }
}
