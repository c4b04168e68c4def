//! Reads the state of the program's threads from `/proc`.

use std::fs;

use eaves_sys::os::{Stat, Task};

/// The clock ticks, of 10 ms each, that a thread needs before its user share is trusted.
const MIN_TICKS: u64 = 5;

/// The state of a thread that is on a CPU or waits for one.
#[derive(Clone, Copy, Default)]
pub struct Runnable {
    pub cpu: u32,
    pub page_faults: u64,
    /// The fraction of its CPU time in user space, once the kernel has counted enough ticks to tell.
    pub user_share: Option<f64>,
}

fn read(Task { pid, tid }: Task, file: &str) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/task/{tid}/{file}")).ok()
}

/// The most recently assigned thread id. It changes whenever a thread starts on this machine.
pub fn newest_id() -> Option<u32> {
    fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().nth(4)?.parse().ok()
}

pub fn runnable(task: Task) -> Option<Runnable> {
    let text = read(task, "stat")?;
    let stat = Stat::parse(&text).filter(|stat| stat.is_running())?;
    let (minor, major) = (stat.minor_faults()?, stat.major_faults()?);
    let (user, kernel) = (stat.user_ticks()?, stat.system_ticks()?);
    Some(Runnable {
        cpu: stat.last_cpu()?,
        page_faults: minor + major,
        user_share: (user + kernel >= MIN_TICKS).then(|| user as f64 / (user + kernel) as f64),
    })
}

pub fn cpu_seconds(task: Task) -> Option<f64> {
    let nanoseconds = task.schedstat()?.cpu_ns;
    (nanoseconds != 0).then_some(nanoseconds as f64 * 1e-9)
}

pub fn maps(task: Task) -> Option<Vec<u8>> {
    read(task, "maps")
}
