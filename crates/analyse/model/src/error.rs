//! The errors that end a prediction. A figure that is merely missing is explained in the report.

use eaves_ecm::ProcessorError;
use eaves_result::Problem;
use eaves_source::SourceError;

use crate::incore::AnalysisError;
use crate::traffic::SimulationError;

/// Why `eaves model` has no report.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("{}", Problem::new(
    format!("{file} is no C or Fortran source"),
    "name a source file; `eaves report -- PROGRAM` measures the loops of any program",
))]
    NotSource { file: String },
    #[error("{cores} cores are more than the {available} of {machine}")]
    TooManyCores { cores: i64, available: u32, machine: String },
    #[error(
        "-D {name}={value} cannot be used: a size or variable must be a whole number, and a size must be above 0"
    )]
    BadSize { name: String, value: String },
    #[error("the file does not use {name}{suggestion}")]
    UnusedName { name: String, suggestion: String },
    #[error("{file} has no function {name}{suggestion}")]
    UnknownFunction { file: String, name: String, suggestion: String },
    #[error(
        "line {line} of {file} is not in a loop; innermost loops start at lines {}",
        list(starts)
    )]
    LineOutsideLoops { file: String, line: u32, starts: Vec<u32> },
    #[error("found no loop in {place}{}", String::from_iter(warnings.iter().map(|it| format!("\n  {it}"))))]
    NoLoop { place: String, warnings: Vec<String> },
    #[error("{}", Problem::new(
    format!("a sweep covers one loop, but there are several, at lines {}", list(lines)),
    "choose one with --line",
))]
    SeveralLoops { lines: Vec<u32> },
    #[error("cannot model the loop at {name} = {value}: {cause}")]
    SweepPoint { name: String, value: i64, cause: String },
    #[error("cannot model with the machine file of {machine}: {cause}")]
    Machine { machine: String, cause: ProcessorError },
    #[error("cannot analyse the loop at line {line}: {cause}")]
    Analysis { line: u32, cause: AnalysisError },
    #[error("cannot simulate the caches of {machine}: {cause}")]
    Simulation { machine: String, cause: SimulationError },
    #[error(transparent)]
    Source(#[from] SourceError),
}

impl ModelError {
    /// Whether the mistake is in what the user asked for, and not in a file or a tool.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::NotSource { .. }
                | Self::TooManyCores { .. }
                | Self::BadSize { .. }
                | Self::UnusedName { .. }
                | Self::UnknownFunction { .. }
                | Self::LineOutsideLoops { .. }
        )
    }
}

fn list(lines: &[u32]) -> String {
    lines.iter().map(u32::to_string).collect::<Vec<_>>().join(", ")
}
