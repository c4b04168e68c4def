//! The errors of `eaves validate`.

use eaves_bench::BenchError;
use eaves_result::Problem;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request names CPUs, levels or groups that do not exist, which is a usage error.
    #[error("{0}")]
    Request(Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Bench(#[from] BenchError),
    #[error(transparent)]
    Run(#[from] eaves_count::RunError),
    #[error(transparent)]
    Launch(#[from] eaves_launch::LaunchError),
    #[error(transparent)]
    Markers(#[from] eaves_marker::MarksError),
    #[error("the list of cases is malformed: {0}")]
    Cases(#[from] serde_json::Error),
    #[error("the process that runs the kernels ended with status {0}")]
    Child(u8),
    #[error(
        "{}",
        Problem::new("the process that runs the kernels reported no region", "run `eaves doctor`")
    )]
    NoRegion,
}

impl Error {
    pub(super) fn request(mistake: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Request(Box::new(mistake))
    }
}
