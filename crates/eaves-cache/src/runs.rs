//! Takes runs of consecutive lines through the levels beyond L1, a stretch of sets at a time.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

use crate::cache::{Cache, EMPTY, Entry, NEXT_LINE, Touched};
use crate::lanes::Lanes;
use crate::search::{Search, find, touch};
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

impl Core<'_> {
    /// For lines that have missed L1, or else that it has written back. The number of none but the
    /// first is a multiple of [`Core::longest_run`].
    #[inline(always)]
    pub(crate) fn pass_run<L: Lanes>(
        &self,
        mut entry: Entry,
        mut left: usize,
        is_fetch: bool,
        observer: &mut impl Observer,
    ) {
        let [_, second, third] = &self.caches;
        while left != 0 {
            let own = Position::of(second, entry);
            own.split::<L>(0);
            let mut lines = left.min(own.remaining());
            if third.ways() == 0 || find::<L>(second, entry).is_some() {
                self.pass_stretch::<L, 1>([own], entry, lines, is_fetch, observer);
            } else {
                // In L3 it meets its own set, and that of the line which it displaces.
                let oldest = second.oldest(entry);
                let displaced = Position::of(third, if oldest == EMPTY { entry } else { oldest });
                let sought = Position::of(third, entry);
                lines = lines.min(sought.remaining()).min(displaced.remaining());
                self.pass_stretch::<L, 3>(
                    [own, sought, displaced],
                    entry,
                    lines,
                    is_fetch,
                    observer,
                );
            }
            entry = entry.wrapping_add(NEXT_LINE * lines as u32);
            left -= lines;
        }
    }

    /// `met` has all sets that the first line may meet. Each has `lines` remaining.
    #[inline(always)]
    fn pass_stretch<L: Lanes, const N: usize>(
        &self,
        met: [Position<'_>; N],
        entry: Entry,
        lines: usize,
        is_fetch: bool,
        observer: &mut impl Observer,
    ) {
        for position in &met {
            position.split::<L>(0);
            position.split::<L>(lines);
        }
        let search = Stretch::<L> { lines, lanes: PhantomData };
        match is_fetch {
            true => self.fetch_into_first(search, entry, observer),
            false => self.accept(search, 1, entry, observer),
        }
        for position in &met {
            position.join::<L>();
        }
    }
}
