//! The layout of a thread's hardware events in a sample, and how multiplexing scales their counts.
//!
//! Events come in sets, which the kernel schedules as one group. A set takes two slots for its
//! times: the nanoseconds for which it was enabled, and how many of those it waited for counters.
//! One slot for each event follows.

use core::ops::Range;

use crate::Word;

pub const MAX_SETS: usize = 12;
pub const MAX_SET_EVENTS: usize = 14;
pub const MAX_EVENT_SLOTS: usize = 56;
pub const TIME_SLOTS: usize = 2;

/// On a hybrid processor, this fraction of a thread's time must have been seen on some kind of
/// core.
const MIN_COVERAGE: f64 = 0.98;

/// A group of events that the kernel schedules together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Set {
    /// The number of events.
    pub events: u8,
    /// On a hybrid processor, the set that always counts on this set's kind of core. Its time
    /// separates waiting for a counter from running on another kind of core.
    pub witness: Option<u8>,
    /// Whether the counters can be read in user space.
    pub user_reads: bool,
}

/// The sets of a run, in the order of their slots.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Layout {
    sets: [Set; MAX_SETS],
}

/// The fraction of the time in which a set was counting, out of the time in which it should have
/// been.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Share {
    All,
    Part(f64),
    Nothing,
    /// A thread on a hybrid processor spent time that no kind of core accounts for.
    Unknown,
}

impl Share {
    pub fn of(running: u64, due: u64) -> Self {
        match running {
            _ if running >= due => Self::All,
            0 => Self::Nothing,
            _ => Self::Part(running as f64 / due as f64),
        }
    }
}

impl Layout {
    /// Returns `None` if there are too many sets or events.
    pub fn new(sets: impl IntoIterator<Item = Set>) -> Option<Self> {
        let mut layout = Self::default();
        for (index, set) in sets.into_iter().enumerate() {
            *layout.sets.get_mut(index)? = set;
        }
        let count = layout.sets().count();
        let is_valid = |(set, _): (Set, _)| {
            usize::from(set.events) <= MAX_SET_EVENTS
                && set.witness.is_none_or(|witness| usize::from(witness) < count)
        };
        (layout.slots() <= MAX_EVENT_SLOTS && layout.sets().all(is_valid)).then_some(layout)
    }

    /// Returns each set with its slots.
    #[inline]
    pub fn sets(&self) -> impl Iterator<Item = (Set, Range<usize>)> + Clone {
        self.sets.iter().take_while(|set| set.events != 0).scan(0, |end, &set| {
            let start = *end;
            *end += TIME_SLOTS + usize::from(set.events);
            Some((set, start..*end))
        })
    }

    pub fn slots(&self) -> usize {
        self.sets().last().map_or(0, |(_, slots)| slots.end)
    }

    /// Returns the nanoseconds for which a set was enabled, and those for which it counted.
    fn times(&self, set: usize, counts: &[u64]) -> (u64, u64) {
        self.sets().nth(set).map_or((0, 0), |(_, slots)| {
            (counts[slots.start], counts[slots.start].saturating_sub(counts[slots.start + 1]))
        })
    }

    /// The nanoseconds for which a set counted.
    pub fn running_ns(&self, set: usize, counts: &[u64]) -> u64 {
        let (_, running) = self.times(set, counts);
        running
    }

    /// The share of the time in which the event in this slot was counted.
    pub fn share(&self, slot: usize, counts: &[u64]) -> Share {
        let Some(set) = self.sets().position(|(_, slots)| slots.contains(&slot)) else {
            return Share::Nothing;
        };
        let (enabled, running) = self.times(set, counts);
        match self.sets[set].witness {
            None => Share::of(running, enabled),
            Some(_) if !self.is_covered(counts) => Share::Unknown,
            Some(witness) => {
                Share::of(running, self.running_ns(witness.into(), counts).min(enabled))
            }
        }
    }

    fn is_covered(&self, counts: &[u64]) -> bool {
        let witnesses = (0..MAX_SETS).filter(|&set| self.sets[set].witness == Some(set as u8));
        let times = witnesses.map(|set| self.times(set, counts));
        let seen: f64 = times.clone().map(|(_, running)| running as f64).sum();
        // The sets are read one after another, so in a short region their times differ.
        times.clone().any(|(enabled, running)| enabled != 0 && running == enabled)
            || times.clone().all(|(enabled, _)| seen >= MIN_COVERAGE * enabled as f64)
    }

    pub fn store(&self, words: &[Word; MAX_SETS]) {
        for (word, set) in words.iter().zip(self.sets) {
            let witness = set.witness.map_or(0, |witness| witness + 1);
            word.set(u32::from_le_bytes([set.events, witness, set.user_reads.into(), 0]).into());
        }
    }

    /// Reads what [`Self::store`] wrote. The layout is empty if the words have been overwritten.
    pub fn load(words: &[Word; MAX_SETS]) -> Self {
        let set = |word: &Word| {
            let [events, witness, user_reads, ..] = word.get().to_le_bytes();
            Set { events, witness: witness.checked_sub(1), user_reads: user_reads != 0 }
        };
        Self::new(words.iter().map(set)).unwrap_or_default()
    }
}

/// Fills a set's slots from a `read` of its group leader, which has `PERF_FORMAT_GROUP` and both
/// times. Returns `None` if events are missing, as in a pinned set that lost its counter.
pub fn fill_from_read(words: &[u64], slots: &mut [u64]) -> Option<()> {
    let &[members, enabled, running, ref values @ ..] = words else { return None };
    if members != values.len() as u64 || TIME_SLOTS + values.len() != slots.len() {
        return None;
    }
    slots[..TIME_SLOTS].copy_from_slice(&[enabled, enabled.saturating_sub(running)]);
    slots[TIME_SLOTS..].copy_from_slice(values);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(witnesses: &[Option<u8>]) -> Layout {
        Layout::new(witnesses.iter().map(|&witness| Set { events: 1, witness, user_reads: true }))
            .unwrap()
    }

    fn shares<const SETS: usize>(layout: Layout, times: [(u64, u64); SETS]) -> [Share; SETS] {
        let counts = times.map(|(enabled, running)| [enabled, enabled - running, 0]);
        core::array::from_fn(|set| layout.share(3 * set + 2, counts.as_flattened()))
    }

    #[test]
    fn each_set_is_scaled_by_its_own_time() {
        assert_eq!(
            shares(layout(&[None; 4]), [(1000, 1000), (1000, 250), (1000, 0), (0, 0)]),
            [Share::All, Share::Part(0.25), Share::Nothing, Share::All]
        );
    }

    #[test]
    fn time_on_the_other_kind_of_core_is_not_multiplexing() {
        let two_kinds = layout(&[Some(0), Some(1)]);
        assert_eq!(shares(two_kinds, [(1000, 700), (1000, 300)]), [Share::All; 2]);
        assert_eq!(shares(two_kinds, [(1000, 1000), (1900, 0)]), [Share::All; 2]);
        assert_eq!(shares(two_kinds, [(1000, 350), (1000, 300)]), [Share::Unknown; 2]);
        // Two sets take turns in the 600 ns on the first kind.
        assert_eq!(
            shares(
                layout(&[Some(0), Some(0), Some(0), Some(3)]),
                [(1000, 600), (1000, 150), (1000, 0), (1000, 400)]
            ),
            [Share::All, Share::Part(0.25), Share::Nothing, Share::All]
        );
    }

    #[test]
    fn a_layout_survives_the_shared_counts_and_a_damaged_one_is_empty() {
        let (words, hybrid) = (Default::default(), layout(&[Some(0), None, Some(2)]));
        hybrid.store(&words);
        assert_eq!(Layout::load(&words), hybrid);
        words[1].set(u64::MAX);
        assert_eq!(Layout::load(&words).slots(), 0);
    }

    #[test]
    fn a_short_read_is_no_count() {
        let mut slots = [0; 4];
        assert_eq!(fill_from_read(&[2, 900, 600, 7, 8], &mut slots), Some(()));
        assert_eq!(slots, [900, 300, 7, 8]);
        assert_eq!(fill_from_read(&[], &mut slots), None);
        assert_eq!(fill_from_read(&[1, 900, 600, 7], &mut slots), None);
    }
}
