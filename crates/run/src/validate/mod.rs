//! Checks groups against kernels whose counts are known.
//!
//! A child process runs each [`Case`] in a marked region. What a plan counts there is compared with
//! what follows from the kernel's text and the machine's caches.

mod case;
mod compare;
mod known;

use std::ffi::OsString;

use eaves_bench::{BenchError, Host};
use eaves_count::{Plan, Source};
use eaves_launch::Program;

pub use case::{Case, Choice, KERNELS, run_cases};
pub use compare::{Row, Verdict, is_checkable};

/// The bytes that a case goes through: enough to outweigh its markers, and with hardware counters
/// also many turns of multiplexing and whatever else the machine does.
const INSTRUMENTED_BYTES: u64 = 16 << 20;
const NATIVE_BYTES: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Bench(#[from] BenchError),
    #[error(transparent)]
    Run(#[from] eaves_count::RunError),
    #[error(transparent)]
    Launch(#[from] eaves_launch::LaunchError),
    #[error(transparent)]
    Markers(#[from] eaves_marker::MarksError),
    #[error("the list of cases is garbled: {0}")]
    Cases(#[from] serde_json::Error),
    #[error("the process that runs the kernels ended with status {0}")]
    Child(u8),
    #[error("the process that runs the kernels reported no region\n  fix: run `eaves doctor`")]
    NoRegion,
}

pub struct Validation {
    pub host: Host,
    pub cpu: u32,
    pub choice: Choice,
    /// A command that passes one more argument to [`run_cases`].
    pub child: Vec<OsString>,
}

impl Validation {
    /// One run. The plan must have markers on.
    pub fn run(&self, plan: &Plan) -> Result<Vec<Row>, Error> {
        let bytes = if plan.uses(Source::Exact) { INSTRUMENTED_BYTES } else { NATIVE_BYTES };
        let cases = self.choice.cases(&self.host, self.cpu, bytes)?;
        let command = [&self.child[..], &[serde_json::to_string(&cases)?.into()]].concat();
        let mut program = Program::find(&command)?;
        program.restrict_to(&[self.cpu]);
        let measurement = eaves_count::measure(plan, &program, &mut ())?;
        match measurement.exit.status() {
            0 => compare::rows(&self.host, plan, &cases, &measurement),
            status => Err(Error::Child(status)),
        }
    }
}
