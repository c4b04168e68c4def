//! The fast way to make many accesses. It drops those that would change nothing, and queues the rest.

use core::marker::PhantomData;

use crate::by_way::ByWay;
use crate::cache::{DIRTY, EMPTY, Entry, Touched};
use crate::lanes::{GROUP, Group, Lanes};
use crate::queue::{FULL, Queue};
use crate::{Core, Intent, Observer, Packed};

/// Where L1 has more sets, several share a slot of the filter.
const FILTER_SLOTS: usize = 64;

/// Packed words that are filtered together.
const STAGED_GROUPS: usize = 16;
/// After this many lines outside sweeps, L1 goes back to being stored by set.
const PATIENCE: u32 = 64;

/// By a bit for each lane: the numbers of the lanes that have one.
static SET_LANES: [Group; 1 << GROUP] = {
    let (mut table, mut bits) = ([[0; GROUP]; 1 << GROUP], 0usize);
    while bits < 1 << GROUP {
        let (mut left, mut count) = (bits, 0);
        while left != 0 {
            table[bits][count] = left.trailing_zeros();
            (left, count) = (left & (left - 1), count + 1);
        }
        bits += 1;
    }
    table
};

/// What makes many accesses. [`Core::work`] compiles it for each kind of processor.
pub trait Job<O> {
    /// Mark this `#[inline(always)]`.
    fn run<L: Lanes>(self, port: &mut Port<'_, L, O>);
}

/// The observer hears of an access some time later, with the origin that it was given.
pub struct Port<'a, L, O> {
    pub observer: O,
    pub(crate) core: &'a Core<'a>,
    queue: Queue,
    /// The filter: the last access to each set, if known.
    newest: [Entry; FILTER_SLOTS],
    slot_mask: usize,
    /// Entries, and what the filter had before each.
    staged: [[Group; STAGED_GROUPS]; 2],
    by_way: ByWay,
    /// While it is not 0, L1 is in `by_way`, the filter is empty, and the queue has only lines that
    /// have been through L1.
    patience: u32,
    lanes: PhantomData<L>,
}

impl Core<'_> {
    /// Gives the observer back, once it has heard of all that the job did.
    pub fn work<O: Observer>(&self, observer: O, job: impl Job<O>) -> O {
        #[cfg(target_arch = "x86_64")]
        if crate::lanes::Avx2::is_supported() {
            return self.work_with::<crate::lanes::Avx2, O>(observer, job);
        }
        self.work_with::<Group, O>(observer, job)
    }

    pub(crate) fn work_with<L: Lanes, O: Observer>(&self, observer: O, job: impl Job<O>) -> O {
        L::apart(
            #[inline(always)]
            || {
                let mut port = Port::<L, O> {
                    observer,
                    core: self,
                    queue: Queue::EMPTY,
                    newest: [EMPTY; FILTER_SLOTS],
                    slot_mask: self.caches[0].sets().min(FILTER_SLOTS) - 1,
                    staged: [[[EMPTY; GROUP]; STAGED_GROUPS]; 2],
                    by_way: ByWay::new(&self.caches[0]),
                    patience: 0,
                    lanes: PhantomData,
                };
                job.run(&mut port);
                port.settle();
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
        loop {
            loop {
                let groups = self.stage(&words[done..]);
                self.queue_staged(groups, origin + done as u32);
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
    /// Gives their number.
    #[inline(always)]
    fn stage(&mut self, words: &[u64]) -> usize {
        let (lines, mut groups) = (self.core.lines, 0);
        // The low half of a word has eight bits of the address.
        let granule = 1 << lines.shift.min(u32::BITS - Packed::TAG_BITS);
        for (&group, entries) in words.as_chunks::<GROUP>().0.iter().zip(&mut self.staged[0]) {
            let low = L::of_words(group, 0);
            let further = low.shifted_down(Packed::BYTES_SHIFT).and(L::all(Packed::MOST_BYTES - 1));
            let last = low.shifted_down(Packed::TAG_BITS).and(L::all(granule - 1)).plus(further);
            let unusual = last.and(L::all(granule)).or(low.and(L::all(Packed::FOREIGN as u32)));
            if unusual.equals(L::all(0)).bits() != (1 << GROUP) - 1 {
                break;
            }
            let accesses = lines.entries::<L>(group).or(low.and(L::all(DIRTY)));
            *entries = accesses.and(low.lacks(Packed::BLANK)).group();
            groups += 1;
        }
        groups
    }

    /// Leaves out blanks, and each line that is the newest of its set, and dirty if need be.
    #[inline(always)]
    fn queue_staged(&mut self, groups: usize, origin: u32) {
        let ([entries, before], doubled_mask) =
            (&mut self.staged, 2 * (self.slot_mask % FILTER_SLOTS));
        for (entries, before) in entries[..groups].iter().zip(before) {
            for (entry, before) in entries.iter().zip(before) {
                // Lane by lane, which the compiler would turn into slower vector code.
                // SAFETY: both are references.
                unsafe {
                    let entry = core::ptr::read_volatile(entry);
                    let newest = &mut self.newest[(entry as usize & doubled_mask) / 2];
                    core::ptr::write_volatile(before, core::mem::replace(newest, entry));
                }
            }
        }
        for group in 0..groups {
            let (entries, before) = (L::of(self.staged[0][group]), L::of(self.staged[1][group]));
            let is_known = before.and(entries.or(L::all(!DIRTY))).equals(entries);
            let kept = is_known.or(entries.equals(L::all(EMPTY))).bits() as u8 ^ u8::MAX;
            let lanes = L::of(SET_LANES[usize::from(kept)]);
            let origins = L::all(origin + (group * GROUP) as u32).plus(lanes);
            self.push_group(entries.picked(lanes), origins, kept.count_ones() as usize);
        }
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
            return self.touch_by_way(entry, origin);
        }
        self.store_by_set();
        let slot = (entry >> 1) as usize & self.slot_mask;
        let before = core::mem::replace(&mut self.newest[slot % FILTER_SLOTS], entry);
        let length = self.queue.length.min(FULL);
        self.queue.entries[length] = entry;
        if O::FOCUSES {
            self.queue.origins[length] = origin;
        }
        self.set_length(length + usize::from(before & (entry | !DIRTY) != entry));
    }

    /// With branches, which suits accesses that follow a pattern.
    #[inline(always)]
    pub(crate) fn touch_by_way(&mut self, entry: Entry, origin: u32) {
        if let Touched::Miss(old) = self.by_way.touch(entry) {
            let (at, queue) = (self.queue.length.min(FULL), &mut self.queue);
            (queue.entries[at], queue.found[at], queue.origins[at]) = (entry, old, origin);
            self.set_length(at + 1);
        }
    }

    /// Queues the first `count` of these, past the filter.
    #[inline(always)]
    pub(crate) fn push_group(&mut self, entries: L, origins: L, count: usize) {
        let length = self.queue.length.min(FULL);
        self.queue.entries[length..][..GROUP].copy_from_slice(&entries.group());
        if O::FOCUSES {
            self.queue.origins[length..][..GROUP].copy_from_slice(&origins.group());
        }
        self.set_length(length + count.min(GROUP));
    }

    /// As [`ByWay::touch_group`], while L1 is stored so.
    #[inline(always)]
    pub(crate) fn touch_group(&mut self, leader: Entry, active: L, origin: u32) {
        if let Some(found) = self.by_way.touch_group(leader, active) {
            let length = self.queue.length.min(FULL);
            self.queue.found[length..][..GROUP].copy_from_slice(&found.group());
            self.push_group(L::counting(leader, 2), L::all(origin), GROUP);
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
            if !(self.core.may_defer_misses() && ByWay::fits(&self.core.caches[0])) {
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
        self.forget_newest();
    }

    #[inline(always)]
    pub(crate) fn forget_newest(&mut self) {
        self.newest = [EMPTY; FILTER_SLOTS];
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
            || self.queue.run::<L, O>(self.core, self.patience != 0, &mut self.observer),
        );
    }
}
