//! What instrumented code can count.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Double,
    Single,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Scalar,
    Bits128,
    Bits256,
    Bits512,
}

impl Width {
    pub const ALL: [Self; 4] = [Self::Scalar, Self::Bits128, Self::Bits256, Self::Bits512];
}

/// The figures that an instruction spoils when its effect on them is not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    DoubleFlops,
    SingleFlops,
    Accesses,
    Branches,
}

impl Gap {
    pub const ALL: [Self; 4] =
        [Self::DoubleFlops, Self::SingleFlops, Self::Accesses, Self::Branches];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Instructions,
    Branches,
    Loads,
    LoadBytes,
    Stores,
    StoreBytes,
    /// Each is one instruction and one FLOP.
    X87,
    Flops(Precision, Width),
    FlopInstructions(Precision, Width),
    Unclassified(Gap),
}

impl Counter {
    pub const COUNT: usize = 27;

    pub const fn index(self) -> usize {
        match self {
            Self::Instructions => 0,
            Self::Branches => 1,
            Self::Loads => 2,
            Self::LoadBytes => 3,
            Self::Stores => 4,
            Self::StoreBytes => 5,
            Self::X87 => 6,
            Self::Flops(precision, width) => 7 + 4 * precision as usize + width as usize,
            Self::FlopInstructions(precision, width) => {
                15 + 4 * precision as usize + width as usize
            }
            Self::Unclassified(gap) => 23 + gap as usize,
        }
    }
}

/// The counters that a run keeps. Each one that it does without saves work in every block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CounterSet(u32);

impl CounterSet {
    pub const ALL: Self = Self((1 << Counter::COUNT) - 1);

    pub fn insert(&mut self, counter: Counter) {
        self.0 |= 1 << counter.index();
    }

    /// Where the counter is kept, among those of the set.
    pub fn position(self, counter: Counter) -> Option<usize> {
        let bit = 1 << counter.index();
        (self.0 & bit != 0).then(|| (self.0 & (bit - 1)).count_ones() as usize)
    }

    /// The [`Counter::index`] of each member, by position.
    pub fn indices(self) -> impl Iterator<Item = usize> {
        (0..Counter::COUNT).filter(move |index| self.0 >> index & 1 != 0)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    pub(crate) fn from_bits(bits: u32) -> Self {
        Self(bits & Self::ALL.0)
    }
}
