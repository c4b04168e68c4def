//! What `/proc` says of the program's threads.

use std::fs;

use eaves_ledger::os::{Stat, Task};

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

fn numbers_in(directory: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The threads of a process and of its descendants.
pub fn family(root: u32) -> Vec<Task> {
    let has_lists = fs::exists(format!("/proc/{root}/task/{root}/children")).unwrap_or(false);
    let parent = |pid| Stat::parse(&read(Task { pid, tid: pid }, "stat")?)?.number(4);
    let parents: Vec<_> = match has_lists {
        true => Vec::new(),
        false => numbers_in("/proc").filter_map(|pid| Some((pid, parent(pid)?))).collect(),
    };
    let (mut tasks, mut processes) = (Vec::new(), vec![root]);
    while let Some(pid) = processes.pop() {
        for task in numbers_in(&format!("/proc/{pid}/task")).map(|tid| Task { pid, tid }) {
            let children = read(task, "children").unwrap_or_default();
            processes
                .extend(String::from_utf8_lossy(&children).split(' ').flat_map(str::parse::<u32>));
            tasks.push(task);
        }
        let children = parents.iter().filter(|&&(_, parent)| parent == pid.into());
        processes.extend(children.map(|&(child, _)| child));
    }
    tasks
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
