//! Waits briefly for processes that outlive the program. Helpers such as Python's resource tracker
//! and Open MPI's daemon end just after it, and so belong to its run.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use eaves_shared_counts::SharedCounts;
use eaves_sys::os::Task;

/// The longest wait while they work.
const MAX_WAIT: Duration = Duration::from_secs(2);
/// The longest wait while they all sleep.
const MAX_SLEEP: Duration = Duration::from_millis(100);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Returns the time that the last of them took to end, or zero if some keep running. `path` is the
/// file of the shared counts.
pub fn wait(shared_counts: SharedCounts<'_>, path: &str) -> Duration {
    let start = Instant::now();
    let (mut waited, mut last_busy) = (Duration::ZERO, Duration::ZERO);
    while waited < MAX_WAIT && waited - last_busy < MAX_SLEEP {
        // The order matters, because a process registers in the shared counts before it can unmap
        // them.
        let is_held = is_mapped_elsewhere(path);
        let tasks = living_tasks(shared_counts);
        if tasks.is_empty() && !is_held {
            return waited;
        }
        let is_busy = tasks.is_empty() || tasks.into_iter().any(Task::is_running);
        std::thread::sleep(POLL_INTERVAL);
        waited = start.elapsed();
        if is_busy {
            last_busy = waited;
        }
    }
    Duration::ZERO
}

fn living_tasks(shared_counts: SharedCounts<'_>) -> Vec<Task> {
    // A process has a record for each program that it has run, and the newest comes first.
    let mut has_ended = HashMap::new();
    for process in shared_counts.processes().flatten() {
        has_ended.entry(process.pid.get() as u32).or_insert(process.end_ticks.get() != 0);
    }
    let pids = has_ended.into_iter().filter(|&(_, has_ended)| !has_ended).map(|(pid, _)| pid);
    pids.flat_map(eaves_launch::threads_of).filter(|task| !task.has_ended()).collect()
}

/// A child that has not run yet has no record, but it has inherited the mapping, which holds a
/// lock.
fn is_mapped_elsewhere(path: &str) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}
