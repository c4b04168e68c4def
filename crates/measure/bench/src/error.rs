//! The errors of the benchmarks.

use std::io;

use eaves_kernel::{BuildError, LoadError};
use eaves_result::{Isa, Problem};
use eaves_text::units::format;
use eaves_topo::{AvailableMemory, ExprError, NoCpus};

/// Why a benchmark did not run.
#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Kernel(#[from] LoadError),
    #[error(transparent)]
    BuildOptions(#[from] BuildError),
    #[error(transparent)]
    Expression(#[from] ExprError),
    #[error(transparent)]
    NoCpus(#[from] NoCpus),
    /// The request contradicts itself or the machine.
    #[error("{0}")]
    Request(String),
    /// The request cannot be met, and there is a remedy.
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error("{}", Problem::new(format!("this CPU lacks {isa}"), format!("choose from {available}")))]
    Isa { isa: Isa, available: String },
    #[error("{}", out_of_memory(*.needed, .room))]
    Memory { needed: u64, room: AvailableMemory },
    #[error("cannot {what}: {cause}")]
    System { what: String, cause: io::Error },
    #[error(
        "the generated code is wrong, so nothing was measured: {0}\n  this is a fault in eaves; please report it with the kernel and its options"
    )]
    WrongResult(String),
}

fn out_of_memory(needed: u64, room: &AvailableMemory) -> Problem {
    let [needed, free] = [needed, room.bytes].map(|bytes| format(bytes as f64, "B"));
    let cause = format!("this needs {needed} of memory, and {} allows {free} more", room.limit);
    Problem::new(cause, "choose a smaller size")
}

impl BenchError {
    pub(crate) fn system(what: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::System { what: what.into(), cause }
    }

    /// Whether this is a usage error, which the user's options caused.
    pub fn is_usage(&self) -> bool {
        !matches!(self, Self::NoCpus(_) | Self::System { .. } | Self::WrongResult(_))
    }
}
