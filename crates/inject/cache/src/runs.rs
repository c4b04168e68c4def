//! Takes runs of consecutive lines through the levels beyond L1, a stretch of sets at a time.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

use crate::cache::{Cache, EMPTY, Entry, NEXT_LINE, Touched};
use crate::lanes::Lanes;
use crate::search::{Search, find, holder, touch};
use crate::stretches::Position;
use crate::{Core, Observer};

/// Searches for the first of so many lines. Each set that it meets starts a stretch of as many.
#[derive(Clone, Copy)]
struct Stretch<L> {
    lines: usize,
    lanes: PhantomData<L>,
}

impl<L: Lanes> Search for Stretch<L> {
    #[inline(always)]
    fn touch(self, cache: &Cache<'_>, entry: Entry) -> Touched {
        touch::<L>(cache, entry)
    }

    #[inline(always)]
    fn find<'a>(self, cache: &Cache<'a>, entry: Entry) -> Option<&'a AtomicU32> {
        find::<L>(cache, entry)
    }

    #[inline(always)]
    fn lines(self) -> u64 {
        self.lines as u64
    }
}

/// Whether runs are worth it. Where scattered lines keep the sets apart, single lines are quicker.
pub struct Payoff {
    /// In lines. Above 0 it is what runs have saved, and below 0 the lines left of a rest.
    balance: i32,
}

impl Payoff {
    /// What a stretch costs, what a trial may lose, the most that savings count for, and a rest.
    const STRETCH: i32 = 6;
    const STAKE: i32 = 256;
    const MOST_SAVED: i32 = 4096;
    const REST: i32 = 16384;
    /// Single lines cut stretches apart, and each such cut costs about as much as a stretch. So even
    /// runs that are too short to pay are worth keeping.
    const LEAST_MEAN_RUN: u32 = 4;
    pub const TRIAL: Self = Self { balance: Self::STAKE };

    /// Whether to take so many lines as runs, which they form so many of.
    #[inline(always)]
    pub fn is_due(&mut self, lines: u32, runs: u32) -> bool {
        let are_long = lines >= Self::LEAST_MEAN_RUN * runs;
        if self.balance <= 0 {
            self.balance += lines as i32;
            if self.balance > 0 {
                *self = Self::TRIAL;
            }
        } else if !are_long {
            self.add(-Self::STRETCH * lines as i32);
        }
        self.balance > 0 && are_long
    }

    /// A stretch that has been joined to another costs nothing, as it saves the next time.
    #[inline(always)]
    fn note(&mut self, lines: usize, is_joined: bool) {
        let saved = lines as i32 - Self::STRETCH;
        self.add(if is_joined { saved.max(0) } else { saved });
    }

    #[inline(always)]
    fn add(&mut self, saved: i32) {
        let balance = (self.balance + saved).min(Self::MOST_SAVED);
        self.balance = if balance > 0 { balance } else { -Self::REST };
    }
}

/// A set that a run meets, and the oldest way that it looks at there.
#[derive(Clone, Copy)]
struct Met<'a> {
    position: Position<'a>,
    way: usize,
}

impl<'a> Met<'a> {
    /// Also gives whether the set holds the line.
    #[inline(always)]
    fn of<L: Lanes>(cache: &Cache<'a>, entry: Entry) -> (Self, bool) {
        let position = Position::of(cache, entry);
        position.split::<L>(0);
        let found = holder::<L>(cache.groups(entry), entry);
        let way = found.unwrap_or(cache.ways() - 1).min(cache.ways() - 1);
        position.share_up_to::<L>(way);
        (Self { position, way }, found.is_some())
    }
}

impl Core<'_> {
    /// For lines that have missed L1, or else that it has written back. The number of none but the
    /// first is a multiple of [`Core::longest_run`].
    #[inline(always)]
    pub(crate) fn pass_run<L: Lanes>(
        &self,
        mut entry: Entry,
        mut left: usize,
        is_fetch: bool,
        payoff: &mut Payoff,
        observer: &mut impl Observer,
    ) {
        let [_, second, third] = &self.caches;
        while left != 0 {
            let (own, is_hit) = Met::of::<L>(second, entry);
            let (lines, is_joined) = if is_hit || third.ways() == 0 {
                self.pass_stretch::<L, 1>([own], entry, left, is_fetch, observer)
            } else {
                // In L3 it meets its own set, and that of the line which it displaces.
                let oldest = second.oldest(entry);
                let (sought, _) = Met::of::<L>(third, entry);
                let (displaced, _) =
                    Met::of::<L>(third, if oldest == EMPTY { entry } else { oldest });
                self.pass_stretch::<L, 3>([own, sought, displaced], entry, left, is_fetch, observer)
            };
            payoff.note(lines, is_joined);
            entry = entry.wrapping_add(NEXT_LINE * lines as u32);
            left -= lines;
        }
    }

    /// For as many of the lines as meet the same stretches as the first. Gives their number, and
    /// whether all those stretches have been joined to the ones before them.
    #[inline(always)]
    fn pass_stretch<L: Lanes, const N: usize>(
        &self,
        met: [Met<'_>; N],
        entry: Entry,
        mut lines: usize,
        is_fetch: bool,
        observer: &mut impl Observer,
    ) -> (usize, bool) {
        // The compiler leaves a loop rolled, and then no longer knows the shapes of the caches.
        macro_rules! for_each {
            (|$met:ident| $body:expr) => {
                for_each!(|$met| $body, 0, 1, 2)
            };
            (|$met:ident| $body:expr, $($index:literal),*) => {
                $(if let Some($met) = met.get($index) { $body })*
            };
        }
        for_each!(|met| lines = lines.min(met.position.remaining()));
        for_each!(|met| met.position.split::<L>(lines));
        let search = Stretch::<L> { lines, lanes: PhantomData };
        match is_fetch {
            true => self.fetch_into_first(search, entry, observer),
            false => self.accept(search, 1, entry, observer),
        }
        let mut is_joined = true;
        for_each!(|met| is_joined &= met.position.join::<L>(met.way));
        (lines, is_joined)
    }
}
