//! The fast path for long traces. A [`Pipeline`] queues accesses, simulates L1 for a whole queue,
//! and then forwards the misses.
//!
//! L1 has three interchangeable layouts, and the pipeline switches between them as it goes:
//! set-major behind an MRU filter, way-major for strided loops, and timestamps for code that seldom
//! misses.

use core::marker::PhantomData;

use crate::access_type::AccessType;
use crate::cache::Lookup;
use crate::core_caches::Core;
use crate::entry::{DIRTY, EMPTY, Entry};
use crate::filter::{MruFilter, surviving_lanes};
use crate::packed::PackedAccess;
use crate::queue::{FLUSH_LENGTH, Queue, SPARE};
use crate::simd::{Group, LANES, Simd};
use crate::timestamps::TimestampL1;
use crate::traffic::Observer;
use crate::way_major::WayMajorL1;

/// The number of groups of packed words that are filtered together.
const STAGED_GROUPS: usize = SPARE / LANES;
/// After this many lines outside strided loops, L1 returns to the set-major layout.
const WAY_MAJOR_BUDGET: u32 = 64;

/// Fewer words than this do not repay the copying of L1.
const MIN_WORDS_FOR_TIMESTAMPS: usize = 1024;

/// A producer of accesses. [`Core::simulate`] compiles it once for each instruction set.
pub trait Workload<O> {
    /// Feeds the accesses to the pipeline. Implementations must be `#[inline(always)]`.
    fn run<V: Simd>(self, pipeline: &mut Pipeline<'_, V, O>);
}

/// The entries of the packed words that are about to be queued.
#[repr(C, align(64))]
struct Staged {
    entries: [Group; STAGED_GROUPS],
    /// What the filter held before each entry.
    before: [Group; STAGED_GROUPS],
}

/// A line that has replaced `evicted_entry` in L1.
#[derive(Clone, Copy)]
pub(crate) struct Miss {
    pub entry: Entry,
    pub evicted_entry: Entry,
    pub access_id: u32,
}

/// Takes accesses and simulates them in batches. The caller gives each access an id, with which the
/// observer is told of its traffic some time later.
pub struct Pipeline<'a, V, O> {
    pub observer: O,
    pub(crate) core: &'a Core<'a>,
    queue: Queue,
    filter: MruFilter,
    staged: Staged,
    pub(crate) way_major: WayMajorL1,
    /// While this is not 0, L1 is in `way_major`, the filter is empty, and the queue holds only
    /// lines that have been through L1.
    way_major_budget: u32,
    /// This is `None` while timestamps cost more than they save.
    timestamps: Option<&'a mut TimestampL1>,
    /// Whether L1 is in `timestamps`. The filter is then not used.
    uses_timestamps: bool,
    lanes: PhantomData<V>,
}

impl Core<'_> {
    /// Runs a workload, and returns the observer once it has received all the traffic.
    ///
    /// `timestamps` speeds up [`Pipeline::replay`] and changes no result. It may still hold L1 when
    /// the workload ends, so every later call for this core must pass it too.
    pub fn simulate<O: Observer>(
        &self,
        timestamps: Option<&mut TimestampL1>,
        observer: O,
        workload: impl Workload<O>,
    ) -> O {
        #[cfg(target_arch = "x86_64")]
        if crate::simd::Avx2::is_supported() {
            return self.simulate_with::<crate::simd::Avx2, O>(timestamps, observer, workload);
        }
        self.simulate_with::<Group, O>(timestamps, observer, workload)
    }

    pub(crate) fn simulate_with<V: Simd, O: Observer>(
        &self,
        mut timestamps: Option<&mut TimestampL1>,
        observer: O,
        workload: impl Workload<O>,
    ) -> O {
        timestamps.take_if(|it| !(self.may_copy_l1() && it.is_due()));
        V::outlined(
            #[inline(always)]
            || {
                let mut pipeline = Pipeline::<V, O> {
                    observer,
                    core: self,
                    queue: Queue::EMPTY,
                    filter: MruFilter::new(self.caches[0].sets()),
                    staged: Staged {
                        entries: [[EMPTY; LANES]; STAGED_GROUPS],
                        before: [[EMPTY; LANES]; STAGED_GROUPS],
                    },
                    way_major: WayMajorL1::new(&self.caches[0]),
                    way_major_budget: 0,
                    uses_timestamps: timestamps.as_ref().is_some_and(|it| it.holds_l1()),
                    timestamps,
                    lanes: PhantomData,
                };
                workload.run(&mut pipeline);
                pipeline.use_set_major();
                pipeline.flush();
                pipeline.observer
            },
        )
    }
}

impl<V: Simd, O: Observer> Pipeline<'_, V, O> {
    /// Simulates [`PackedAccess`] words up to the first escape word, and returns their number. The
    /// id of each is `access_id` plus its index.
    #[inline(always)]
    pub fn replay(&mut self, words: &[u64], access_id: u32) -> usize {
        let mut done = self.replay_way_major(words, access_id);
        if words.get(done).is_some_and(|&word| !PackedAccess(word).is_escape()) {
            done = V::outlined(
                #[inline(always)]
                || self.replay_set_major(words, done, access_id),
            );
        }
        done
    }

    /// Simulates the few words between two strided loops without leaving the way-major layout.
    #[inline(always)]
    fn replay_way_major(&mut self, words: &[u64], access_id: u32) -> usize {
        let (lines, mut done) = (self.core.lines, 0);
        for &word in words.iter().take(self.way_major_budget.saturating_sub(1) as usize) {
            let (word, access_id) = (PackedAccess(word), access_id + done);
            if word.is_escape() {
                break;
            }
            if !word.is_marker() {
                let entry = lines.entry(word.address()) | Entry::from(word.writes());
                self.touch_way_major(entry, access_id);
                if lines.touched(word.address(), word.bytes()) != 1 {
                    let next = lines.entry(word.address() + lines.bytes());
                    self.touch_way_major(next | entry & DIRTY, access_id);
                }
            }
            done += 1;
        }
        self.way_major_budget -= done;
        done as usize
    }

    #[inline(always)]
    fn replay_set_major(&mut self, words: &[u64], mut done: usize, access_id: u32) -> usize {
        self.use_set_major();
        if words.len() >= MIN_WORDS_FOR_TIMESTAMPS {
            self.begin_timestamps();
        }
        loop {
            loop {
                let groups = self.stage(&words[done..]);
                match self.uses_timestamps {
                    true => self.queue_unfiltered(groups, access_id + done as u32),
                    false => self.queue_staged(groups, access_id + done as u32),
                }
                done += groups * LANES;
                if groups < STAGED_GROUPS {
                    break;
                }
            }
            for _ in 0..LANES {
                let word = words.get(done).copied().map(PackedAccess);
                let Some(word) = word.filter(|word| !word.is_escape()) else { return done };
                if !word.is_marker() {
                    let access_id = access_id + done as u32;
                    self.load_or_store(word.address(), word.bytes(), word.writes(), access_id);
                }
                done += 1;
            }
        }
    }

    /// Converts whole groups of words to entries, and returns the number of groups. It stops at an
    /// escape word, or at an access that spans two lines. It also stops at a marker unless the
    /// observer needs access ids, since markers are rare otherwise.
    #[inline(always)]
    fn stage(&mut self, words: &[u64]) -> usize {
        let (lines, mut groups) = (self.core.lines, 0);
        let [escape, marker] =
            [PackedAccess::ESCAPE, PackedAccess::MARKER].map(|bit| (bit >> u32::BITS) as u32);
        let (line, stops) =
            (lines.bytes() as u32, escape | if O::NEEDS_ACCESS_IDS { 0 } else { marker });
        for (&group, entries) in words.as_chunks::<LANES>().0.iter().zip(&mut self.staged.entries) {
            let [low, high] = V::split_halves(group);
            let further = high
                .shift_right(PackedAccess::BYTES_SHIFT - u32::BITS)
                .and(V::splat(PackedAccess::MAX_BYTES - 1));
            let last = low.and(V::splat(line - 1)).add(further);
            if last.or(high.and(V::splat(stops))).has_any(line | stops) {
                break;
            }
            let writes = high.shift_right(PackedAccess::WRITES_SHIFT - u32::BITS);
            let accesses = lines.entries([low, high]).or(writes);
            *entries =
                if O::NEEDS_ACCESS_IDS { accesses.and(high.bits_clear(marker)) } else { accesses }
                    .to_group();
            groups += 1;
        }
        groups
    }

    /// Queues the staged entries, except markers and those that the filter drops.
    #[inline(always)]
    fn queue_staged(&mut self, groups: usize, access_id: u32) {
        let Staged { entries, before } = &mut self.staged;
        self.filter.find_previous_in_set::<false>(&entries[..groups], before);
        let mut length = self.queue.length.min(FLUSH_LENGTH);
        for (group, (&entries, &before)) in entries[..groups].iter().zip(&*before).enumerate() {
            let (lanes, count) =
                surviving_lanes(V::from_group(entries), V::from_group(before), O::NEEDS_ACCESS_IDS);
            let access_ids = V::splat(access_id + (group * LANES) as u32).add(lanes);
            // SAFETY: `length` starts at `FLUSH_LENGTH` at most, and at most `SPARE` entries are
            // staged.
            unsafe {
                self.queue.put::<V, O>(length, V::from_group(entries).permute(lanes), access_ids)
            };
            length += count;
        }
        self.queue.has_repeats = true;
        self.set_length(length);
    }

    /// Queues the staged entries, except markers.
    #[inline(always)]
    fn queue_unfiltered(&mut self, groups: usize, access_id: u32) {
        let mut length = self.queue.length.min(FLUSH_LENGTH);
        for (group, &entries) in self.staged.entries[..groups].iter().enumerate() {
            let (mut entries, mut access_ids, mut count) =
                (V::from_group(entries), V::splat(0), LANES);
            if O::NEEDS_ACCESS_IDS {
                let lanes;
                (lanes, count) = surviving_lanes(entries, V::splat(EMPTY), false);
                entries = entries.permute(lanes);
                access_ids = V::splat(access_id + (group * LANES) as u32).add(lanes);
            }
            // SAFETY: `length` starts at `FLUSH_LENGTH` at most, and at most `SPARE` entries are
            // staged.
            unsafe { self.queue.put::<V, O>(length, entries, access_ids) };
            length += count;
        }
        self.set_length(length);
    }

    /// Simulates one access. `bytes` must not be 0.
    #[inline(always)]
    pub fn access(&mut self, address: u64, bytes: u64, access_type: AccessType, access_id: u32) {
        if access_type.is_plain() {
            return self.load_or_store(address, bytes, access_type != AccessType::Load, access_id);
        }
        self.sync_core();
        self.observer.attribute_to(access_id);
        self.core.access(address, bytes, access_type, &mut self.observer);
    }

    #[inline(always)]
    pub fn load_or_store(&mut self, mut address: u64, bytes: u64, writes: bool, access_id: u32) {
        let lines = self.core.lines;
        for _ in 0..lines.touched(address, bytes) {
            self.touch(lines.entry(address) | Entry::from(writes), access_id);
            address = address.wrapping_add(lines.bytes());
        }
    }

    #[inline(always)]
    fn touch(&mut self, entry: Entry, access_id: u32) {
        if self.way_major_budget > 1 {
            self.way_major_budget -= 1;
            self.touch_way_major(entry, access_id);
            return;
        }
        self.use_set_major();
        let passes = self.uses_timestamps || self.filter.lets_through(entry);
        let length = self.queue.length.min(FLUSH_LENGTH);
        self.queue.entries[length] = entry;
        if O::NEEDS_ACCESS_IDS {
            self.queue.access_ids[length] = access_id;
        }
        self.set_length(length + usize::from(passes));
    }

    /// Touches a line in the way-major L1. The lookup branches, which suits predictable accesses.
    #[inline(always)]
    pub(crate) fn touch_way_major(&mut self, entry: Entry, access_id: u32) -> Option<Miss> {
        let Lookup::Miss(evicted_entry) = self.way_major.touch(entry) else { return None };
        let (at, queue) = (self.queue.length.min(FLUSH_LENGTH), &mut self.queue);
        (queue.entries[at], queue.found[at]) = (entry, evicted_entry);
        if O::NEEDS_ACCESS_IDS {
            queue.access_ids[at] = access_id;
        }
        self.set_length(at + 1);
        Some(Miss { entry, evicted_entry, access_id })
    }

    /// Queues the first `count` lanes, which have been through the way-major L1.
    #[inline(always)]
    pub(crate) fn push_misses(&mut self, entries: V, found: V, access_ids: V, count: usize) {
        let length = self.queue.length.min(FLUSH_LENGTH);
        self.queue.found[length..][..LANES].copy_from_slice(&found.to_group());
        self.push_group(entries, access_ids, count);
    }

    /// Queues the first `count` lanes, bypassing the filter.
    #[inline(always)]
    pub(crate) fn push_group(&mut self, entries: V, access_ids: V, count: usize) {
        let length = self.queue.length.min(FLUSH_LENGTH);
        // SAFETY: `length` is at most `FLUSH_LENGTH`.
        unsafe { self.queue.put::<V, O>(length, entries, access_ids) };
        self.set_length(length + count.min(LANES));
    }

    /// Calls [`WayMajorL1::touch_group`] and queues the misses. L1 must be in that layout.
    #[inline(always)]
    pub(crate) fn touch_group(&mut self, first_entry: Entry, active: V, access_id: u32) {
        if let Some(found) = self.way_major.touch_group(first_entry, active) {
            self.push_misses(V::ramp(first_entry, 2), found, V::splat(access_id), LANES);
        }
    }

    #[inline(always)]
    pub(crate) fn is_way_major(&self) -> bool {
        self.way_major_budget != 0
    }

    /// Switches L1 to the way-major layout. Returns false if its geometry does not allow that.
    #[inline(always)]
    pub(crate) fn use_way_major(&mut self) -> bool {
        if !self.is_way_major() {
            if !self.core.may_copy_l1() {
                return false;
            }
            self.sync_core();
            self.transfer(true);
        }
        self.way_major_budget = WAY_MAJOR_BUDGET;
        true
    }

    #[inline(always)]
    pub(crate) fn use_set_major(&mut self) {
        if self.is_way_major() {
            self.flush();
            self.way_major_budget = 0;
            self.transfer(false);
        }
    }

    #[inline(always)]
    fn transfer(&mut self, to_way_major: bool) {
        V::outlined(
            #[inline(always)]
            || self.way_major.transfer::<V>(&self.core.caches[0], to_way_major),
        );
    }

    /// Brings the core's own caches up to date, so that they can be accessed directly.
    #[inline(always)]
    fn sync_core(&mut self) {
        self.use_set_major();
        self.flush();
        self.end_timestamps();
        self.clear_filter();
    }

    #[inline(always)]
    fn begin_timestamps(&mut self) {
        if let Some(timestamps) = self.timestamps.as_mut().filter(|_| !self.uses_timestamps) {
            V::outlined(
                #[inline(always)]
                || timestamps.copy::<V>(&self.core.caches[0]),
            );
            self.uses_timestamps = true;
        }
    }

    #[inline(always)]
    fn end_timestamps(&mut self) {
        if let Some(timestamps) = self.timestamps.as_mut().filter(|_| self.uses_timestamps) {
            V::outlined(
                #[inline(always)]
                || timestamps.copy_back::<V>(&self.core.caches[0]),
            );
            self.uses_timestamps = false;
            self.clear_filter();
        }
    }

    #[inline(always)]
    pub(crate) fn clear_filter(&mut self) {
        self.filter.clear();
    }

    #[inline(always)]
    fn set_length(&mut self, length: usize) {
        self.queue.length = length;
        if length > FLUSH_LENGTH {
            self.flush();
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        V::outlined(
            #[inline(always)]
            || {
                let mut pays = true;
                if let Some(timestamps) = self.timestamps.as_mut().filter(|_| self.uses_timestamps)
                {
                    V::outlined(
                        #[inline(always)]
                        || {
                            timestamps.touch_all::<V>(
                                &self.core.caches[0],
                                &mut self.queue,
                                O::NEEDS_ACCESS_IDS,
                            )
                        },
                    );
                    pays = timestamps.pays();
                }
                let have_passed_l1 = self.uses_timestamps || self.is_way_major();
                self.queue.run::<V, O>(self.core, have_passed_l1, &mut self.observer);
                if !pays {
                    self.end_timestamps();
                    self.timestamps = None;
                }
            },
        );
    }
}
