//! Measures an OpenMP runtime in a second eaves, which starts with the right environment.

use std::io::Write;
use std::process::{Command, Stdio};

use eaves_bench::Budget;
use eaves_bench::barrier::Cost;
use eaves_bench::barrier::openmp::{self, OpenMpError, Runtime};

type Answer = Result<[Cost; 3], OpenMpError>;

/// Fails with the cause, and whether that is a missing library.
pub fn measure(
    runtime: Runtime,
    cpus: &[u32],
    is_active: bool,
    budget: Budget,
) -> Result<[Cost; 3], (String, bool)> {
    let ask = || -> anyhow::Result<Answer> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args([
            "bench",
            "barrier",
            "--openmp-job",
            &serde_json::to_string(&(runtime, cpus, budget))?,
        ]);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| openmp::is_setting(&name.to_string_lossy()))
        {
            command.env_remove(name);
        }
        let output =
            command.envs(openmp::environment(cpus, is_active)).stdin(Stdio::null()).output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        anyhow::ensure!(
            output.status.success(),
            "its process failed ({}) {}",
            output.status,
            messages.trim()
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    };
    let answer = ask().map_err(|error| (format!("{error:#}"), false))?;
    answer.map_err(|error| (error.to_string(), matches!(error, OpenMpError::Missing(_))))
}

pub fn serve(job: &str) -> anyhow::Result<u8> {
    let (runtime, cpus, budget): (Runtime, Vec<u32>, Budget) = serde_json::from_str(job)?;
    let answer: Answer = openmp::measure(runtime, &cpus, budget);
    std::io::stdout().write_all(&serde_json::to_vec(&answer)?)?;
    Ok(0)
}
