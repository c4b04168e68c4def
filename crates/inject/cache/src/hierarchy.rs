//! The shape of the caches.

use core::fmt;

use crate::lanes::GROUP;
use crate::stretches::BLOCK;

pub const MAX_LEVELS: usize = 3;
pub(crate) const MAX_WAYS: usize = 64;
const MAX_BYTES: u64 = 2 << 30;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Level {
    /// Of one instance.
    pub bytes: u64,
    pub ways: u32,
    /// How many cores share one instance.
    pub cores: u32,
    /// Whether a store that misses first loads the line.
    pub write_allocate: bool,
    /// Whether it is filled by all that the level above evicts, and not by loads.
    pub victim: bool,
}

impl Level {
    /// Private, write-allocate, and filled by loads.
    pub const fn new(bytes: u64, ways: u32) -> Self {
        Self { bytes, ways, cores: 1, write_allocate: true, victim: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hierarchy {
    line_bytes: u32,
    levels: [Level; MAX_LEVELS],
    depth: usize,
}

/// Levels count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HierarchyError {
    Depth(usize),
    Line(u32),
    Ways { level: usize, ways: u32 },
    Size { level: usize, bytes: u64 },
    FirstLevel,
}

impl Hierarchy {
    pub fn new(line_bytes: u32, levels: &[Level]) -> Result<Self, HierarchyError> {
        if !(1..=MAX_LEVELS).contains(&levels.len()) {
            return Err(HierarchyError::Depth(levels.len()));
        }
        if !line_bytes.is_power_of_two() || !(16..=1024).contains(&line_bytes) {
            return Err(HierarchyError::Line(line_bytes));
        }
        let mut new = Self { line_bytes, levels: Default::default(), depth: levels.len() };
        for (index, &Level { bytes, ways, cores, .. }) in levels.iter().enumerate() {
            if !(1..=MAX_WAYS).contains(&(ways as usize)) {
                return Err(HierarchyError::Ways { level: index + 1, ways });
            }
            if !(u64::from(ways * line_bytes)..=MAX_BYTES).contains(&bytes) {
                return Err(HierarchyError::Size { level: index + 1, bytes });
            }
            new.levels[index] = Level { cores: cores.max(1), ..levels[index] };
        }
        let first = new.levels[0];
        match new.sets(0).is_power_of_two() && !first.victim && first.cores == 1 {
            true => Ok(new),
            false => Err(HierarchyError::FirstLevel),
        }
    }

    pub fn line_bytes(&self) -> u32 {
        self.line_bytes
    }

    /// From the first level on.
    pub fn levels(&self) -> &[Level] {
        &self.levels[..self.depth]
    }

    /// Of the level with this index. A size that is no whole number of sets is rounded down.
    pub fn sets(&self, index: usize) -> usize {
        let level = self.levels[index];
        (level.bytes / u64::from(level.ways * self.line_bytes)) as usize
    }

    /// What one instance of the level with this index holds.
    pub fn lines(&self, index: usize) -> usize {
        self.sets(index) * self.levels[index].ways as usize
    }

    /// What it takes to simulate that: its sets and their stretches, in whole pairs of groups.
    pub fn words(&self, index: usize) -> usize {
        let sets = self.sets(index);
        (sets * self.pitch(index) + 2 * sets.div_ceil(BLOCK)).next_multiple_of(2 * GROUP)
    }

    /// The words from one set to the next. Sets are padded to whole vectors.
    pub(crate) fn pitch(&self, index: usize) -> usize {
        (self.levels[index].ways as usize).next_multiple_of(GROUP)
    }
}

impl fmt::Display for HierarchyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Depth(levels) => {
                write!(
                    f,
                    "there are {levels} levels of cache, and 1 to {MAX_LEVELS} can be simulated"
                )
            }
            Self::Line(bytes) => {
                write!(f, "a line has {bytes} bytes, and must have a power of two from 16 to 1024")
            }
            Self::Ways { level, ways } => {
                write!(f, "L{level} has {ways} ways, and 1 to {MAX_WAYS} can be simulated")
            }
            Self::Size { level, bytes } => {
                write!(f, "L{level} has {bytes} bytes, and must have from one set to 2 GiB")
            }
            Self::FirstLevel => f.write_str(
                "L1 must be private to a core, no victim cache, and have a power of two of sets",
            ),
        }
    }
}

impl core::error::Error for HierarchyError {}
