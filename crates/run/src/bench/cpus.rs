//! Selects the CPUs for a benchmark's threads.

use eaves_bench::{BenchError, Host};
use eaves_topo::IdSet;

/// Evaluates a CPU expression. It refuses one that names a CPU twice, because two threads that spin
/// on one CPU would measure the scheduler.
pub fn select_cpus(host: &Host, expression: &str) -> Result<Vec<u32>, BenchError> {
    let cpus = host.machine.select(expression)?.cpus;
    if IdSet::from_iter(cpus.iter().copied()).len() < cpus.len() {
        return Err(BenchError::Request(format!(
            "{expression} names a CPU twice, and each thread needs one of its own"
        )));
    }
    Ok(cpus)
}
