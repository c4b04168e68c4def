//! Measures an OpenMP runtime in a child process, because a runtime reads its environment only once.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use eaves_bench::Budget;
use eaves_bench::barrier::Cost;
use eaves_bench::barrier::openmp::{self, OpenMpError, Runtime, WaitPolicy};

/// What the child prints, as JSON.
type Answer = Result<[Cost; 3], OpenMpError>;

/// What the child receives as its last argument, as JSON.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Job {
    pub runtime: Runtime,
    pub cpus: Vec<u32>,
    pub budget: Budget,
}

impl Job {
    /// Returns the cost of each construct. An error of the runtime itself is an [`OpenMpError`].
    pub fn run_in_child(
        &self,
        worker: &[OsString],
        waiting: WaitPolicy,
    ) -> anyhow::Result<[Cost; 3]> {
        let (program, arguments) = worker.split_first().context("no worker command was given")?;
        let mut command = Command::new(program);
        command.args(arguments).arg(serde_json::to_string(self)?).stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            if openmp::is_runtime_variable(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        let output = command.envs(openmp::environment(&self.cpus, waiting)).output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "its process failed ({}) {}",
            output.status,
            messages.trim()
        );
        Ok(serde_json::from_slice::<Answer>(&output.stdout)??)
    }
}

/// Runs in the child process: measures one job, and returns the bytes to print on standard output.
pub fn run_openmp_job(job: &str) -> serde_json::Result<Vec<u8>> {
    let Job { runtime, cpus, budget } = serde_json::from_str(job)?;
    let answer: Answer = openmp::measure(runtime, &cpus, budget);
    serde_json::to_vec(&answer)
}
