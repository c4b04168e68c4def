//! The options of code generation, and the errors for options that a kernel cannot satisfy.

use eaves_result::Problem;

use crate::frame::MAX_POINTERS;
use crate::target::Target;

/// The shape of the generated loop. It never changes the FLOPs, or which elements are accessed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct Variant {
    /// The unroll factor: the number of vectors of each part in one trip of the loop.
    pub unroll: usize,
    /// The number of parts into which each array is split. The loop streams through all of them at
    /// once.
    pub split: usize,
    /// The distance of software prefetches in bytes, or 0 for none.
    pub prefetch_bytes: usize,
    /// Whether a multiplication and an addition are fused into an FMA, if the ISA has one.
    pub fused: bool,
    /// Whether the arrays start at different offsets within 4 KiB, which avoids aliasing. It
    /// affects only their allocation, not the code.
    pub staggered: bool,
}

/// Everything besides the kernel that determines the generated code.
#[derive(Debug, Clone)]
pub struct BuildOptions {
    pub target: Target,
    pub variant: Variant,
    pub non_temporal: bool,
    pub iterations: usize,
    /// For each array, the offset of element 0 from a 256-byte boundary, in elements.
    pub shifts: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error("{}", Problem::new(
        format!("the kernel has more live values at once than {} has registers ({})", .0.isa, .0.registers()),
        "use each element and temporary soon after the first time, or in fewer places",
    ))]
    Registers(Target),
    #[error("{}", Problem::new(
        format!("{arrays} arrays in {split} parts need more than {MAX_POINTERS} pointers"),
        "lower --split",
    ))]
    Pointers { arrays: usize, split: usize },
    #[error(
        "{}",
        Problem::new(
            "the unrolled loop would be too long, or span more than 1 GiB",
            "lower --unroll",
        )
    )]
    TooLong,
    #[error(
        "{}",
        Problem::new(
            "the kernel stores nothing, so non-temporal stores would change nothing",
            "leave out --nt",
        )
    )]
    NothingStored,
    #[error("{}", Problem::new(
        format!("non-temporal stores write whole cache lines, and {} is not written contiguously", .0),
        "leave out --nt",
    ))]
    NotContiguous(String),
    #[error("{}", Problem::new(
        format!("non-temporal stores need {} and {} to be aligned alike", .0, .1),
        "give them the same offset",
    ))]
    Misaligned(String, String),
}
