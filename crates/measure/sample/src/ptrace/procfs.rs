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
}

/// A thread's CPU time.
#[derive(Clone, Copy, Default)]
pub struct CpuTime {
    /// This is 0 if the kernel does not keep it.
    nanoseconds: u64,
    user_ticks: u64,
    kernel_ticks: u64,
}

impl CpuTime {
    pub fn of(task: Task) -> Option<Self> {
        let text = read(task, "stat")?;
        let (stat, nanoseconds) = (Stat::parse(&text)?, task.schedstat().map_or(0, |it| it.cpu_ns));
        Some(Self {
            nanoseconds,
            user_ticks: stat.user_ticks()?,
            kernel_ticks: stat.system_ticks()?,
        })
    }

    pub fn without(self, part: Self) -> Self {
        Self {
            nanoseconds: self.nanoseconds.saturating_sub(part.nanoseconds),
            user_ticks: self.user_ticks.saturating_sub(part.user_ticks),
            kernel_ticks: self.kernel_ticks.saturating_sub(part.kernel_ticks),
        }
    }

    pub fn seconds(self) -> Option<f64> {
        (self.nanoseconds != 0).then_some(self.nanoseconds as f64 * 1e-9)
    }

    /// The fraction in user space, once the kernel has counted enough ticks to tell. No ticks there
    /// mean less than one, since every thread runs some code of its own.
    pub fn user_share(self) -> Option<f64> {
        let ticks = self.user_ticks + self.kernel_ticks;
        (ticks >= MIN_TICKS).then(|| (self.user_ticks as f64).max(0.5) / ticks as f64)
    }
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
    Some(Runnable { cpu: stat.last_cpu()?, page_faults: minor + major })
}

pub fn maps(task: Task) -> Option<Vec<u8>> {
    read(task, "maps")
}

#[test]
fn a_thread_with_no_ticks_in_user_space_has_half_of_one() {
    let share = |user_ticks, kernel_ticks| {
        CpuTime { nanoseconds: 1, user_ticks, kernel_ticks }.user_share()
    };
    assert_eq!([share(0, 4), share(0, 8), share(2, 6)], [None, Some(1.0 / 16.0), Some(0.25)]);
}
