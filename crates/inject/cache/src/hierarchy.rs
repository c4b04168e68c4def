//! The geometry and policies of the simulated cache levels.

use core::fmt;

use crate::simd::LANES;

pub const MAX_LEVELS: usize = 3;
pub(crate) const MAX_WAYS: usize = 64;
const MAX_BYTES: u64 = 2 << 30;
/// The sets of L2 and L3 form blocks of this many, whose [ranges](crate::set_ranges) one word
/// describes. A block's first set always starts a range.
pub(crate) const SETS_PER_BLOCK: usize = u32::BITS as usize;

/// The parameters of one cache level.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Level {
    /// The capacity of one instance.
    pub bytes: u64,
    pub ways: u32,
    /// The number of cores that share one instance.
    pub cores: u32,
    /// Whether a store that misses first loads the line.
    pub write_allocate: bool,
    /// Whether this is a victim cache, which is filled by all evictions from the level above and
    /// not by loads.
    pub victim: bool,
}

impl Level {
    /// Returns a private, write-allocate level that is not a victim cache.
    pub const fn new(bytes: u64, ways: u32) -> Self {
        Self { bytes, ways, cores: 1, write_allocate: true, victim: false }
    }
}

/// A list of cache levels that the simulator supports, with their common line size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hierarchy {
    line_bytes: u32,
    levels: [Level; MAX_LEVELS],
    depth: usize,
}

/// Why a hierarchy cannot be simulated. Levels count from 1.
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
        let l1 = new.levels[0];
        match new.sets(0).is_power_of_two() && !l1.victim && l1.cores == 1 {
            true => Ok(new),
            false => Err(HierarchyError::FirstLevel),
        }
    }

    pub fn line_bytes(&self) -> u32 {
        self.line_bytes
    }

    /// The levels, starting with L1.
    pub fn levels(&self) -> &[Level] {
        &self.levels[..self.depth]
    }

    /// The number of sets of the level with this index. A partial set is dropped.
    pub fn sets(&self, index: usize) -> usize {
        let level = self.levels[index];
        (level.bytes / u64::from(level.ways * self.line_bytes)) as usize
    }

    /// The number of lines that one instance of the level holds.
    pub fn lines(&self, index: usize) -> usize {
        self.sets(index) * self.levels[index].ways as usize
    }

    /// The 32-bit words needed to simulate one instance: its sets and the state of its set ranges,
    /// rounded up to whole pairs of groups.
    pub fn words(&self, index: usize) -> usize {
        let sets = self.sets(index);
        (sets * self.pitch(index) + 2 * sets.div_ceil(SETS_PER_BLOCK)).next_multiple_of(2 * LANES)
    }

    /// The number of words from one set to the next. Sets are padded to whole vectors.
    pub(crate) fn pitch(&self, index: usize) -> usize {
        (self.levels[index].ways as usize).next_multiple_of(LANES)
    }
}

impl fmt::Display for HierarchyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Depth(levels) => {
                write!(
                    f,
                    "there are {levels} cache levels, but only 1 to {MAX_LEVELS} can be simulated"
                )
            }
            Self::Line(bytes) => {
                write!(f, "the line size is {bytes} bytes, but it must be a power of two from 16 to 1024")
            }
            Self::Ways { level, ways } => {
                write!(f, "L{level} has {ways} ways, but only 1 to {MAX_WAYS} can be simulated")
            }
            Self::Size { level, bytes } => {
                write!(f, "L{level} has {bytes} bytes, but its size must be between one set and 2 GiB")
            }
            Self::FirstLevel => f.write_str(
                "L1 must be private to a core and not a victim cache, and its number of sets must be a power of two",
            ),
        }
    }
}

impl core::error::Error for HierarchyError {}
