//! Sets of CPU or node numbers, and the two ways in which the kernel writes them.

use std::fmt;
use std::str::FromStr;

/// This is far above the 8,192 CPUs that a kernel can be built for. It limits the memory that a
/// garbled range can take.
const ID_LIMIT: u32 = 1 << 18;

/// A set of CPU or node numbers. It is serialised as an ascending array, and displayed in the
/// kernel's list format: `0-3,8`.
#[derive(
    Debug,
    Clone,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(from = "Vec<u32>")]
pub struct IdSet(Vec<u32>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a list such as 0-3,8, of numbers below {ID_LIMIT}")]
pub struct ListError;

impl From<Vec<u32>> for IdSet {
    fn from(ids: Vec<u32>) -> Self {
        ids.into_iter().collect()
    }
}

impl IdSet {
    pub fn contains(&self, id: u32) -> bool {
        self.0.binary_search(&id).is_ok()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().copied()
    }

    pub fn iter(&self) -> std::iter::Copied<std::slice::Iter<'_, u32>> {
        self.0.iter().copied()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (small, large) = if self.len() < other.len() { (self, other) } else { (other, self) };
        Self(small.iter().filter(|&id| large.contains(id)).collect())
    }

    pub fn difference(&self, other: &Self) -> Self {
        Self(self.iter().filter(|&id| !other.contains(id)).collect())
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.iter().all(|id| other.contains(id))
    }

    /// Reads a mask such as `00000001,0000000f`: 32-bit words, the highest first.
    pub fn from_mask(text: &str) -> Option<Self> {
        let mut ids = Vec::new();
        for (place, word) in text.trim().rsplit(',').enumerate() {
            let mut bits = u32::from_str_radix(word, 16).ok()?;
            while bits != 0 {
                let id = place * 32 + bits.trailing_zeros() as usize;
                ids.push(u32::try_from(id).ok().filter(|&id| id < ID_LIMIT)?);
                bits &= bits - 1;
            }
        }
        Some(Self(ids))
    }
}

impl FromStr for IdSet {
    type Err = ListError;

    fn from_str(text: &str) -> Result<Self, ListError> {
        let number = |word: &str| word.trim().parse().ok().filter(|&id: &u32| id < ID_LIMIT);
        let mut ranges = Vec::new();
        for part in text.split(',').filter(|_| !text.trim().is_empty()) {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = number(first).zip(number(last)).filter(|(first, last)| first <= last);
            ranges.push(range.ok_or(ListError)?);
        }
        ranges.sort_unstable();
        let mut ids: Vec<u32> = Vec::new();
        for (first, last) in ranges {
            ids.extend(ids.last().map_or(first, |&end| first.max(end + 1))..=last);
        }
        Ok(Self(ids))
    }
}

impl FromIterator<u32> for IdSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ids: I) -> Self {
        let mut ids: Vec<u32> = ids.into_iter().collect();
        ids.sort_unstable();
        ids.dedup();
        Self(ids)
    }
}

impl fmt::Display for IdSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, run) in self.0.chunk_by(|a, b| a + 1 == *b).enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, run[0])?;
            if let [_, .., last] = run {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_and_masks_mean_what_the_kernel_means() {
        let expected: IdSet = [0, 1, 2, 3, 32].into_iter().collect();
        assert_eq!("32, 0-3,2".parse(), Ok(expected.clone()));
        assert_eq!(IdSet::from_mask("0001,0000000F\n"), Some(expected.clone()));
        assert_eq!(expected.to_string(), "0-3,32");
        assert_eq!("\n".parse(), Ok(IdSet::default()));
        for garbled in ["3-1", "0,,1", "x", "0-4000000000", "1-2-3", "-1"] {
            assert_eq!(garbled.parse::<IdSet>(), Err(ListError), "{garbled}");
        }
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_set_survives_both_notations(ids in prop::collection::vec(0u32..320, 0..200)) {
            let set: IdSet = ids.iter().copied().collect();
            prop_assert_eq!(set.to_string().parse(), Ok(set.clone()));
            let mut words = [0u32; 10];
            ids.iter().for_each(|id| words[9 - *id as usize / 32] |= 1 << (id % 32));
            let mask = words.map(|word| format!("{word:08x}")).join(",");
            prop_assert_eq!(IdSet::from_mask(&mask), Some(set));
        }

        #[test]
        fn whatever_parses_is_ascending(text in "[0-9a-f, é-]{0,12}") {
            for set in text.parse().ok().into_iter().chain(IdSet::from_mask(&text)) {
                prop_assert!(set.0.is_sorted_by(|a, b| a < b));
            }
        }
    }
}
