//! The enums of a report, and their names in JSON and CSV.

use eaves_result::{Level, Named, Width, stat};

/// The levels that a report has figures for, from the core outwards.
pub const LEVELS: [Level; 4] = [Level::Cache(1), Level::Cache(2), Level::Cache(3), Level::Memory];

/// The name of one of a level's figures, such as `l2_bytes` or `mem_intensity`.
pub fn level_figure(level: Level, suffix: &str) -> String {
    format!("{}_{suffix}", level.name())
}

/// A level's name in a sentence: `L2`, or `memory`.
pub fn level_label(level: Level) -> String {
    if level == Level::Memory { "memory".into() } else { level.to_string() }
}

/// What a row covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The whole run, or a marked region.
    Region(stat::Scope),
    Loop,
    /// The part of a function that is in none of its loops.
    OutsideLoops,
    Function,
    Waiting,
    Generated,
    /// A loop nest of the source.
    Nest,
    /// A line, with all that it calls.
    Line,
    Activity(ActivityKind),
    Data(Storage),
}

/// What a row of data stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Storage {
    /// A global or static variable.
    Variable,
    /// The large blocks that one place allocates.
    Allocation,
    Other,
}

/// What a thread does while it does not compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ActivityKind {
    PageFaults,
    SystemCall,
    /// Time in the kernel of which no stack was taken.
    Kernel,
    Io,
    Lock,
    /// Waiting for another thread or process, other than in the ways below.
    Wait,
    Barrier,
    Mpi,
    Sleep,
    /// A pool's worker has no work.
    Idle,
    Preempted,
}

impl ActivityKind {
    /// Whether the thread itself does something, as opposed to waiting for others.
    pub fn is_work(self) -> bool {
        matches!(self, Self::PageFaults | Self::SystemCall | Self::Kernel | Self::Io)
    }

    /// Its name in a sentence.
    pub fn label(self) -> &'static str {
        match self {
            Self::PageFaults => "page faults",
            Self::SystemCall => "system calls",
            Self::Kernel => "other time in the kernel",
            Self::Io => "I/O",
            Self::Lock => "locks",
            Self::Wait => "waiting for other threads",
            Self::Barrier => "OpenMP barriers",
            Self::Mpi => "MPI",
            Self::Sleep => "sleep",
            Self::Idle => "idle workers",
            Self::Preempted => "waiting for a CPU",
        }
    }
}

impl Named for ActivityKind {
    const ALL: &'static [Self] = &[
        Self::PageFaults,
        Self::SystemCall,
        Self::Kernel,
        Self::Io,
        Self::Lock,
        Self::Wait,
        Self::Barrier,
        Self::Mpi,
        Self::Sleep,
        Self::Idle,
        Self::Preempted,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::PageFaults => "page faults",
            Self::SystemCall => "system call",
            Self::Kernel => "kernel",
            Self::Io => "io",
            Self::Lock => "lock",
            Self::Wait => "wait",
            Self::Barrier => "barrier",
            Self::Mpi => "mpi",
            Self::Sleep => "sleep",
            Self::Idle => "idle",
            Self::Preempted => "preempted",
        }
    }
}

impl Named for Scope {
    const ALL: &'static [Self] = &[
        Self::Region(stat::Scope::Program),
        Self::Region(stat::Scope::Thread),
        Self::Region(stat::Scope::Process),
        Self::Region(stat::Scope::Cpus),
        Self::Loop,
        Self::OutsideLoops,
        Self::Function,
        Self::Waiting,
        Self::Generated,
        Self::Nest,
        Self::Line,
        Self::Data(Storage::Variable),
        Self::Data(Storage::Allocation),
        Self::Data(Storage::Other),
        Self::Activity(ActivityKind::PageFaults),
        Self::Activity(ActivityKind::SystemCall),
        Self::Activity(ActivityKind::Kernel),
        Self::Activity(ActivityKind::Io),
        Self::Activity(ActivityKind::Lock),
        Self::Activity(ActivityKind::Wait),
        Self::Activity(ActivityKind::Barrier),
        Self::Activity(ActivityKind::Mpi),
        Self::Activity(ActivityKind::Sleep),
        Self::Activity(ActivityKind::Idle),
        Self::Activity(ActivityKind::Preempted),
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Region(scope) => scope.name(),
            Self::Loop => "loop",
            Self::OutsideLoops => "outside loops",
            Self::Function => "function",
            Self::Waiting => "waiting",
            Self::Generated => "generated",
            Self::Nest => "nest",
            Self::Line => "line",
            Self::Data(Storage::Variable) => "variable",
            Self::Data(Storage::Allocation) => "allocation",
            Self::Data(Storage::Other) => "other data",
            Self::Activity(kind) => kind.name(),
        }
    }
}

/// The kind of instruction that does most of a row's FLOPs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VectorWidth {
    X87,
    Simd(Width),
}

impl VectorWidth {
    /// Its spelling in text, such as `256-bit`.
    pub fn label(self) -> &'static str {
        match self {
            Self::X87 => "x87",
            Self::Simd(width) => width.label(),
        }
    }
}

impl Named for VectorWidth {
    const ALL: &'static [Self] = &[
        Self::X87,
        Self::Simd(Width::Scalar),
        Self::Simd(Width::Bits128),
        Self::Simd(Width::Bits256),
        Self::Simd(Width::Bits512),
    ];

    fn name(self) -> &'static str {
        match self {
            Self::X87 => "x87",
            Self::Simd(width) => width.name(),
        }
    }
}

/// The resource that sets a ceiling.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CeilingKind {
    Bandwidth(Level),
    LoadStorePorts,
    /// The throughput of additions, multiplications and FMAs.
    Arithmetic,
    /// The throughput of divisions and square roots.
    Division,
    /// The latency of a loop-carried dependency chain.
    Chain,
}

impl Named for CeilingKind {
    const ALL: &'static [Self] = &[
        Self::Bandwidth(Level::Cache(1)),
        Self::Bandwidth(Level::Cache(2)),
        Self::Bandwidth(Level::Cache(3)),
        Self::Bandwidth(Level::Memory),
        Self::LoadStorePorts,
        Self::Arithmetic,
        Self::Division,
        Self::Chain,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Bandwidth(level) => level.name(),
            Self::LoadStorePorts => "accesses",
            Self::Arithmetic => "arithmetic",
            Self::Division => "division",
            Self::Chain => "chain",
        }
    }
}

/// The diagnosis that a verdict makes. `docs/report.md` gives the rule for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VerdictKind {
    MemoryBound,
    MemoryLimited,
    CacheBound,
    ComputeBound,
    Unoptimised,
    Scalar,
    Remainder,
    Chain,
    WriteAllocate,
    Strided,
    Conflict,
    DivisionBound,
    Imbalance,
    Latency,
    PageFaults,
    LockContention,
    FalseSharing,
    TrueSharing,
    Mispredicted,
    Tlb,
    Denormals,
    StoreForwarding,
    Spills,
    Unexplained,
}

impl Named for VerdictKind {
    const ALL: &'static [Self] = &[
        Self::MemoryBound,
        Self::MemoryLimited,
        Self::CacheBound,
        Self::ComputeBound,
        Self::Unoptimised,
        Self::Scalar,
        Self::Remainder,
        Self::Chain,
        Self::WriteAllocate,
        Self::Strided,
        Self::Conflict,
        Self::DivisionBound,
        Self::Imbalance,
        Self::Latency,
        Self::PageFaults,
        Self::LockContention,
        Self::FalseSharing,
        Self::TrueSharing,
        Self::Mispredicted,
        Self::Tlb,
        Self::Denormals,
        Self::StoreForwarding,
        Self::Spills,
        Self::Unexplained,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::MemoryBound => "memory-bound",
            Self::MemoryLimited => "memory-limited",
            Self::CacheBound => "cache-bound",
            Self::ComputeBound => "compute-bound",
            Self::Unoptimised => "unoptimised",
            Self::Scalar => "scalar",
            Self::Remainder => "remainder",
            Self::Chain => "chain",
            Self::WriteAllocate => "write-allocate",
            Self::Strided => "strided",
            Self::Conflict => "conflict",
            Self::DivisionBound => "division-bound",
            Self::Imbalance => "imbalance",
            Self::Latency => "latency",
            Self::PageFaults => "page-faults",
            Self::LockContention => "lock-contention",
            Self::FalseSharing => "false-sharing",
            Self::TrueSharing => "true-sharing",
            Self::Mispredicted => "mispredicted",
            Self::Tlb => "tlb",
            Self::Denormals => "denormals",
            Self::StoreForwarding => "store-forwarding",
            Self::Spills => "spills",
            Self::Unexplained => "unexplained",
        }
    }
}
