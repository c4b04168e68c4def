//! The counters that instrumented code can keep.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Double,
    Single,
}

/// The SIMD width of a floating-point instruction.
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

/// The figures that become unavailable when an instruction's effect on them is not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnclassifiedKind {
    DoubleFlops,
    SingleFlops,
    Accesses,
    Branches,
}

impl UnclassifiedKind {
    pub const ALL: [Self; 4] =
        [Self::DoubleFlops, Self::SingleFlops, Self::Accesses, Self::Branches];
}

/// The place where simulated traffic is counted: between this level and the one nearer to the core.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    L2,
    L3,
    Memory,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Instructions,
    Branches,
    Loads,
    LoadBytes,
    Stores,
    StoreBytes,
    /// x87 instructions, each of which is one FLOP.
    X87,
    Flops(Precision, Width),
    FlopInstructions(Precision, Width),
    /// Instructions whose effect on these figures is not known.
    Unclassified(UnclassifiedKind),
    /// The time that the thread has spent in the engine, mostly to translate code.
    EngineTicks,
    /// What translated code has done beyond the original, in units of one add to a counter.
    AddedWork,
    /// Simulated bytes that move towards the core.
    BytesIn(Boundary),
    /// Simulated bytes that move away from the core.
    BytesOut(Boundary),
    /// Simulated misses of L1, L2 and L3.
    L1Misses,
    L2Misses,
    L3Misses,
}

impl Counter {
    pub const COUNT: usize = 38;
    /// What looking up the target of a return, or of an indirect call or jump, adds to `AddedWork`.
    pub const INDIRECT_BRANCH_WORK: usize = 16;
    /// The counters of what instrumentation costs, and not of what the program does.
    pub const OVERHEAD: [Self; 2] = [Self::EngineTicks, Self::AddedWork];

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
            Self::EngineTicks => 27,
            Self::AddedWork => 28,
            Self::BytesIn(boundary) => 29 + boundary as usize,
            Self::BytesOut(boundary) => 32 + boundary as usize,
            Self::L1Misses => 35,
            Self::L2Misses => 36,
            Self::L3Misses => 37,
        }
    }

    /// Whether the counter comes from the cache simulation.
    pub const fn is_simulated(self) -> bool {
        self.index() >= Self::BytesIn(Boundary::L2).index()
    }
}

/// The counters that a run keeps. Each one that it omits saves work in every basic block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CounterSet(u64);

impl CounterSet {
    pub const ALL: Self = Self((1 << Counter::COUNT) - 1);

    pub fn insert(&mut self, counter: Counter) {
        self.0 |= 1 << counter.index();
    }

    /// The counter's position among the members of the set.
    pub fn position(self, counter: Counter) -> Option<usize> {
        let bit = 1 << counter.index();
        (self.0 & bit != 0).then(|| (self.0 & (bit - 1)).count_ones() as usize)
    }

    /// The [`Counter::index`] of each member, by position.
    pub fn indices(self) -> impl Iterator<Item = usize> {
        (0..Counter::COUNT).filter(move |index| self.0 >> index & 1 != 0)
    }

    /// Whether only floating-point instructions add to the members, apart from the overhead.
    pub fn has_only_flops(self) -> bool {
        let flops =
            Counter::X87.index()..=Counter::Unclassified(UnclassifiedKind::SingleFlops).index();
        let overhead = Counter::OVERHEAD.map(Counter::index);
        self.indices().all(|index| flops.contains(&index) || overhead.contains(&index))
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits & Self::ALL.0)
    }
}
