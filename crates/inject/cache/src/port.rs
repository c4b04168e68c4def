//! The fast way to make many accesses. It drops those that would change nothing, and queues the rest.

use core::marker::PhantomData;

use crate::by_way::ByWay;
use crate::cache::{DIRTY, EMPTY, Entry, Touched};
use crate::filter::{Aligned, Filter, passing};
use crate::lanes::{GROUP, Group, Lanes};
use crate::queue::{FULL, Queue, SPARE};
use crate::{Core, Intent, Observer, Packed, Stamps};

/// Packed words that are filtered together.
const STAGED_GROUPS: usize = SPARE / GROUP;
/// After this many lines outside sweeps, L1 goes back to being stored by set.
const PATIENCE: u32 = 64;

/// Fewer words are not worth copying L1 for.
const MANY_WORDS: usize = 1024;

/// What makes many accesses. [`Core::work`] compiles it for each kind of processor.
pub trait Job<O> {
    /// Mark this `#[inline(always)]`.
    fn run<L: Lanes>(self, port: &mut Port<'_, L, O>);
}

/// A line that has taken the place of `old` in L1.
#[derive(Clone, Copy)]
pub(crate) struct Miss {
    pub entry: Entry,
    pub old: Entry,
    pub origin: u32,
}

/// The observer hears of an access some time later, with the origin that it was given.
pub struct Port<'a, L, O> {
    pub observer: O,
    pub(crate) core: &'a Core<'a>,
    queue: Queue,
    filter: Filter,
    /// Entries, and what the filter had before each.
    staged: Aligned<[[Group; STAGED_GROUPS]; 2]>,
    pub(crate) by_way: ByWay,
    /// While it is not 0, L1 is in `by_way`, the filter is empty, and the queue has only lines that
    /// have been through L1.
    patience: u32,
    /// `None` where they do not pay.
    stamps: Option<&'a mut Stamps>,
    /// Whether L1 is in `stamps`. The filter is then not used.
    is_stamped: bool,
    lanes: PhantomData<L>,
}

impl Core<'_> {
    /// Gives the observer back, once it has heard of all that the job did.
    ///
    /// Stamps speed up [`Port::replay`], and change no result. They may keep L1 when the job has
    /// ended, so all later work of this core needs them too.
    pub fn work<O: Observer>(
        &self,
        stamps: Option<&mut Stamps>,
        observer: O,
        job: impl Job<O>,
    ) -> O {
        #[cfg(target_arch = "x86_64")]
        if crate::lanes::Avx2::is_supported() {
            return self.work_with::<crate::lanes::Avx2, O>(stamps, observer, job);
        }
        self.work_with::<Group, O>(stamps, observer, job)
    }

    pub(crate) fn work_with<L: Lanes, O: Observer>(
        &self,
        mut stamps: Option<&mut Stamps>,
        observer: O,
        job: impl Job<O>,
    ) -> O {
        stamps.take_if(|it| !(self.may_copy_first() && it.is_due()));
        L::apart(
            #[inline(always)]
            || {
                let mut port = Port::<L, O> {
                    observer,
                    core: self,
                    queue: Queue::EMPTY,
                    filter: Filter::new(self.caches[0].sets()),
                    staged: Aligned([[[EMPTY; GROUP]; STAGED_GROUPS]; 2]),
                    by_way: ByWay::new(&self.caches[0]),
                    patience: 0,
                    is_stamped: stamps.as_ref().is_some_and(|it| it.hold_first_level()),
                    stamps,
                    lanes: PhantomData,
                };
                job.run(&mut port);
                port.store_by_set();
                port.flush();
                port.observer
            },
        )
    }
}

impl<L: Lanes, O: Observer> Port<'_, L, O> {
    /// Simulates [`Packed`] words up to the first that is foreign, and gives their number. The
    /// origin of each is its index plus `origin`.
    #[inline(always)]
    pub fn replay(&mut self, words: &[u64], origin: u32) -> usize {
        let mut done = self.replay_by_way(words, origin);
        if words.get(done).is_some_and(|&word| !Packed(word).is_foreign()) {
            done = L::apart(
                #[inline(always)]
                || self.replay_by_set(words, done, origin),
            );
        }
        done
    }

    /// For the few words between two sweeps.
    #[inline(always)]
    fn replay_by_way(&mut self, words: &[u64], origin: u32) -> usize {
        let (lines, mut done) = (self.core.lines, 0);
        for &word in words.iter().take(self.patience.saturating_sub(1) as usize) {
            let (word, origin) = (Packed(word), origin + done);
            if word.is_foreign() {
                break;
            }
            if !word.is_blank() {
                let entry = lines.entry(word.address()) | Entry::from(word.writes());
                self.touch_by_way(entry, origin);
                if lines.touched(word.address(), word.bytes()) != 1 {
                    let next = lines.entry(word.address() + lines.bytes());
                    self.touch_by_way(next | entry & DIRTY, origin);
                }
            }
            done += 1;
        }
        self.patience -= done;
        done as usize
    }

    #[inline(always)]
    fn replay_by_set(&mut self, words: &[u64], mut done: usize, origin: u32) -> usize {
        self.store_by_set();
        if words.len() >= MANY_WORDS {
            self.begin_stamping();
        }
        loop {
            loop {
                let groups = self.stage(&words[done..]);
                match self.is_stamped {
                    true => self.queue_unfiltered(groups, origin + done as u32),
                    false => self.queue_staged(groups, origin + done as u32),
                }
                done += groups * GROUP;
                if groups < STAGED_GROUPS {
                    break;
                }
            }
            for _ in 0..GROUP {
                let word = words.get(done).copied().map(Packed);
                let Some(word) = word.filter(|word| !word.is_foreign()) else { return done };
                if !word.is_blank() {
                    let origin = origin + done as u32;
                    self.load_or_store(word.address(), word.bytes(), word.writes(), origin);
                }
                done += 1;
            }
        }
    }

    /// As far as whole groups go in which no word is foreign, and no access may span two lines.
    /// Gives their number. Blanks are rare unless the observer focuses, and then stop it too.
    #[inline(always)]
    fn stage(&mut self, words: &[u64]) -> usize {
        let (lines, mut groups) = (self.core.lines, 0);
        let [foreign, blank] =
            [Packed::FOREIGN, Packed::BLANK].map(|bit| (bit >> u32::BITS) as u32);
        let (line, stops) = (lines.bytes() as u32, foreign | if O::FOCUSES { 0 } else { blank });
        for (&group, entries) in words.as_chunks::<GROUP>().0.iter().zip(&mut self.staged.0[0]) {
            let [low, high] = L::halves(group);
            let further = high
                .shifted_down(Packed::BYTES_SHIFT - u32::BITS)
                .and(L::all(Packed::MOST_BYTES - 1));
            let last = low.and(L::all(line - 1)).plus(further);
            if last.or(high.and(L::all(stops))).has_any(line | stops) {
                break;
            }
            let writes = high.shifted_down(Packed::WRITES_SHIFT - u32::BITS);
            let accesses = lines.entries([low, high]).or(writes);
            *entries = if O::FOCUSES { accesses.and(high.lacks(blank)) } else { accesses }.group();
            groups += 1;
        }
        groups
    }

    /// Leaves out blanks, and what the filter drops.
    #[inline(always)]
    fn queue_staged(&mut self, groups: usize, origin: u32) {
        let [entries, before] = &mut self.staged.0;
        self.filter.find_neighbours::<false>(&entries[..groups], before);
        let mut length = self.queue.length.min(FULL);
        for (group, (&entries, &before)) in entries[..groups].iter().zip(&*before).enumerate() {
            let (lanes, count) = passing(L::of(entries), L::of(before), O::FOCUSES);
            let origins = L::all(origin + (group * GROUP) as u32).plus(lanes);
            // SAFETY: a full queue has room for all that is staged.
            unsafe { self.queue.put::<L, O>(length, L::of(entries).picked(lanes), origins) };
            length += count;
        }
        self.queue.has_repeats = true;
        self.set_length(length);
    }

    /// Leaves out only blanks.
    #[inline(always)]
    fn queue_unfiltered(&mut self, groups: usize, origin: u32) {
        let mut length = self.queue.length.min(FULL);
        for (group, &entries) in self.staged.0[0][..groups].iter().enumerate() {
            let (mut entries, mut origins, mut count) = (L::of(entries), L::all(0), GROUP);
            if O::FOCUSES {
                let lanes;
                (lanes, count) = passing(entries, L::all(EMPTY), false);
                entries = entries.picked(lanes);
                origins = L::all(origin + (group * GROUP) as u32).plus(lanes);
            }
            // SAFETY: a full queue has room for all that is staged.
            unsafe { self.queue.put::<L, O>(length, entries, origins) };
            length += count;
        }
        self.set_length(length);
    }

    /// `bytes` is not 0.
    #[inline(always)]
    pub fn access(&mut self, address: u64, bytes: u64, intent: Intent, origin: u32) {
        if intent.is_plain() {
            return self.load_or_store(address, bytes, intent != Intent::Load, origin);
        }
        self.settle();
        self.observer.focus(origin);
        self.core.access(address, bytes, intent, &mut self.observer);
    }

    #[inline(always)]
    pub fn load_or_store(&mut self, mut address: u64, bytes: u64, writes: bool, origin: u32) {
        let lines = self.core.lines;
        for _ in 0..lines.touched(address, bytes) {
            self.touch(lines.entry(address) | Entry::from(writes), origin);
            address = address.wrapping_add(lines.bytes());
        }
    }

    #[inline(always)]
    fn touch(&mut self, entry: Entry, origin: u32) {
        if self.patience > 1 {
            self.patience -= 1;
            self.touch_by_way(entry, origin);
            return;
        }
        self.store_by_set();
        let passes = self.is_stamped || self.filter.lets_through(entry);
        let length = self.queue.length.min(FULL);
        self.queue.entries[length] = entry;
        if O::FOCUSES {
            self.queue.origins[length] = origin;
        }
        self.set_length(length + usize::from(passes));
    }

    /// With branches, which suits accesses that follow a pattern.
    #[inline(always)]
    pub(crate) fn touch_by_way(&mut self, entry: Entry, origin: u32) -> Option<Miss> {
        let Touched::Miss(old) = self.by_way.touch(entry) else { return None };
        let (at, queue) = (self.queue.length.min(FULL), &mut self.queue);
        (queue.entries[at], queue.found[at]) = (entry, old);
        if O::FOCUSES {
            queue.origins[at] = origin;
        }
        self.set_length(at + 1);
        Some(Miss { entry, old, origin })
    }

    /// Queues the first `count` of these, which have been through L1 while it is stored by way.
    #[inline(always)]
    pub(crate) fn push_misses(&mut self, entries: L, found: L, origins: L, count: usize) {
        let length = self.queue.length.min(FULL);
        self.queue.found[length..][..GROUP].copy_from_slice(&found.group());
        self.push_group(entries, origins, count);
    }

    /// Queues the first `count` of these, past the filter.
    #[inline(always)]
    pub(crate) fn push_group(&mut self, entries: L, origins: L, count: usize) {
        let length = self.queue.length.min(FULL);
        // SAFETY: a full queue has room for more.
        unsafe { self.queue.put::<L, O>(length, entries, origins) };
        self.set_length(length + count.min(GROUP));
    }

    /// As [`ByWay::touch_group`], while L1 is stored so.
    #[inline(always)]
    pub(crate) fn touch_group(&mut self, leader: Entry, active: L, origin: u32) {
        if let Some(found) = self.by_way.touch_group(leader, active) {
            self.push_misses(L::counting(leader, 2), found, L::all(origin), GROUP);
        }
    }

    #[inline(always)]
    pub(crate) fn is_stored_by_way(&self) -> bool {
        self.patience != 0
    }

    /// False if L1 has a shape that cannot be.
    #[inline(always)]
    pub(crate) fn store_by_way(&mut self) -> bool {
        if !self.is_stored_by_way() {
            if !self.core.may_copy_first() {
                return false;
            }
            self.settle();
            self.transfer(true);
        }
        self.patience = PATIENCE;
        true
    }

    #[inline(always)]
    pub(crate) fn store_by_set(&mut self) {
        if self.is_stored_by_way() {
            self.flush();
            self.patience = 0;
            self.transfer(false);
        }
    }

    #[inline(always)]
    fn transfer(&mut self, to_copy: bool) {
        L::apart(
            #[inline(always)]
            || self.by_way.transfer::<L>(&self.core.caches[0], to_copy),
        );
    }

    /// Brings the core up to date, so that it may change behind the port's back.
    #[inline(always)]
    fn settle(&mut self) {
        self.store_by_set();
        self.flush();
        self.end_stamping();
        self.forget_newest();
    }

    #[inline(always)]
    fn begin_stamping(&mut self) {
        if let Some(stamps) = self.stamps.as_mut().filter(|_| !self.is_stamped) {
            L::apart(
                #[inline(always)]
                || stamps.copy::<L>(&self.core.caches[0]),
            );
            self.is_stamped = true;
        }
    }

    #[inline(always)]
    fn end_stamping(&mut self) {
        if let Some(stamps) = self.stamps.as_mut().filter(|_| self.is_stamped) {
            L::apart(
                #[inline(always)]
                || stamps.copy_back::<L>(&self.core.caches[0]),
            );
            self.is_stamped = false;
            self.forget_newest();
        }
    }

    #[inline(always)]
    pub(crate) fn forget_newest(&mut self) {
        self.filter.forget();
    }

    #[inline(always)]
    fn set_length(&mut self, length: usize) {
        self.queue.length = length;
        if length > FULL {
            self.flush();
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        L::apart(
            #[inline(always)]
            || {
                let mut pays = true;
                if let Some(stamps) = self.stamps.as_mut().filter(|_| self.is_stamped) {
                    L::apart(
                        #[inline(always)]
                        || stamps.touch_all::<L>(&self.core.caches[0], &mut self.queue, O::FOCUSES),
                    );
                    pays = stamps.pays();
                }
                let are_touched = self.is_stamped || self.is_stored_by_way();
                self.queue.run::<L, O>(self.core, are_touched, &mut self.observer);
                if !pays {
                    self.end_stamping();
                    self.stamps = None;
                }
            },
        );
    }
}
