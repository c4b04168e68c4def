//! Why a benchmark did not run.

use std::io;

use eaves_kernel::{BuildError, LoadError};
use eaves_result::Isa;
use eaves_text::units::format;
use eaves_topo::{ExprError, MemoryRoom, NoCpus};

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Kernel(#[from] LoadError),
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Expression(#[from] ExprError),
    #[error(transparent)]
    NoCpus(#[from] NoCpus),
    /// What was asked for contradicts itself or the machine.
    #[error("{0}")]
    Request(String),
    #[error("this CPU lacks {isa}\n  fix: choose from {available}")]
    Isa { isa: Isa, available: String },
    #[error("this needs {} of memory, and {} allows {} more\n  fix: choose a smaller size", format(*.needed as f64, "B"), .room.limit, format(.room.bytes as f64, "B"))]
    Memory { needed: u64, room: MemoryRoom },
    #[error("cannot {what}: {cause}")]
    System { what: String, cause: io::Error },
    #[error(
        "the generated code is wrong, so nothing was measured: {0}\n  this is a fault in eaves; please report it with the kernel and its options"
    )]
    Wrong(String),
}

impl BenchError {
    pub(crate) fn system(what: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::System { what: what.into(), cause }
    }

    /// Whether the cause lies in what the user typed.
    pub fn is_usage(&self) -> bool {
        !matches!(self, Self::NoCpus(_) | Self::System { .. } | Self::Wrong(_))
    }
}
