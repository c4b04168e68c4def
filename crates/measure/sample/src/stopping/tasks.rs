//! What `/proc` says of the program's threads.

use std::fs;

use eaves_sys::os::{Stat, Task};

/// Of 10 ms each.
const LEAST_TICKS: u64 = 5;

/// Of a thread that is on a CPU, or waits for one.
#[derive(Clone, Copy, Default)]
pub struct Runnable {
    pub cpu: u32,
    pub page_faults: u64,
    /// The part of its CPU time in user space, once the kernel has counted enough ticks to tell.
    pub user_share: Option<f64>,
}

fn read(Task { pid, tid }: Task, file: &str) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/task/{tid}/{file}")).ok()
}

/// It changes whenever a thread starts on this machine.
pub fn newest_id() -> Option<u32> {
    fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().nth(4)?.parse().ok()
}

pub fn runnable(task: Task) -> Option<Runnable> {
    let text = read(task, "stat")?;
    let stat = Stat::parse(&text).filter(|stat| stat.is_running())?;
    let (minor, major) = (stat.number(10)?, stat.number(12)?);
    let (user, kernel) = (stat.number(14)?, stat.number(15)?);
    Some(Runnable {
        cpu: stat.number(39)?.try_into().ok()?,
        page_faults: minor + major,
        user_share: (user + kernel >= LEAST_TICKS).then(|| user as f64 / (user + kernel) as f64),
    })
}

pub fn cpu_seconds(task: Task) -> Option<f64> {
    let text = String::from_utf8(read(task, "schedstat")?).ok()?;
    let nanoseconds: u64 = text.split(' ').next()?.parse().ok()?;
    (nanoseconds != 0).then_some(nanoseconds as f64 * 1e-9)
}

pub fn maps(task: Task) -> Option<Vec<u8>> {
    read(task, "maps")
}
