//! Lists the threads of running processes and of their descendants, from `/proc`.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::time::Duration;

use eaves_sys::os::{Stat, TICK_NS, Task};

use crate::usage::Usage;

/// The ids in a directory of `/proc`, in ascending order. A process that has ended has none.
fn ids_in(directory: &str) -> BTreeSet<u32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn threads_of(pid: u32) -> Vec<Task> {
    ids_in(&format!("/proc/{pid}/task")).into_iter().map(|tid| Task { pid, tid }).collect()
}

/// The processes that this thread has started. There are none on a kernel that does not list them.
pub fn children_of(thread: Task) -> Vec<u32> {
    Children::ListedByKernel.of(thread)
}

/// The threads of these processes and of all their descendants. A parent comes before its children.
/// eaves itself is left out, as the shell that it watches may have started it.
pub fn threads_below(roots: impl IntoIterator<Item = u32>) -> Vec<Task> {
    let children = match fs::exists("/proc/thread-self/children") {
        Ok(true) => Children::ListedByKernel,
        _ => Children::from_parent_ids(),
    };
    walk(roots.into_iter().collect(), &children)
}

/// The CPU time and the page faults of a running process and all its descendants so far, to the kernel's
/// tick. It has no context switches.
pub fn usage_below(root: u32) -> Usage {
    let pids: BTreeSet<u32> = threads_below([root]).iter().map(|task| task.pid).collect();
    let mut usage = Usage::default();
    for pid in pids {
        let text = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        let Some(stat) = Stat::parse(&text) else { continue };
        let [user, kernel] = stat.children_ticks().unwrap_or_default();
        let time = |ticks: Option<u64>, of_children| {
            Duration::from_nanos((ticks.unwrap_or(0) + of_children) * TICK_NS)
        };
        usage.user += time(stat.user_ticks(), user);
        usage.system += time(stat.system_ticks(), kernel);
        usage.minor_faults +=
            stat.minor_faults().unwrap_or(0) + stat.children_minor_faults().unwrap_or(0);
        usage.major_faults += stat.major_faults().unwrap_or(0);
    }
    usage
}

fn walk(mut queue: Vec<u32>, children: &Children) -> Vec<Task> {
    let mut known: BTreeSet<u32> = queue.iter().copied().chain([std::process::id()]).collect();
    let mut threads = Vec::new();
    while let Some(pid) = queue.pop() {
        for thread in threads_of(pid) {
            queue.extend(children.of(thread).into_iter().filter(|&child| known.insert(child)));
            threads.push(thread);
        }
    }
    threads
}

enum Children {
    ListedByKernel,
    /// A kernel without `CONFIG_PROC_CHILDREN` only tells each process's parent.
    ByParent(HashMap<u32, Vec<u32>>),
}

impl Children {
    fn from_parent_ids() -> Self {
        let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
        for pid in ids_in("/proc") {
            if let Some(parent) = (Task { pid, tid: pid }).parent() {
                children.entry(parent).or_default().push(pid);
            }
        }
        Self::ByParent(children)
    }

    fn of(&self, Task { pid, tid }: Task) -> Vec<u32> {
        match self {
            Self::ListedByKernel => {
                let list = fs::read_to_string(format!("/proc/{pid}/task/{tid}/children"));
                list.unwrap_or_default().split_whitespace().flat_map(str::parse).collect()
            }
            Self::ByParent(children) => children.get(&pid).cloned().unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_grandchild_is_found_with_and_without_the_kernels_lists() {
        let mut shell = Command::new("sh");
        shell.args(["-c", "sh -c 'echo $$; read line'; true"]);
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(shell.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let expected = [shell.id(), line.parse().unwrap()];
        let pids = |threads: Vec<Task>| threads.iter().map(|task| task.pid).collect::<Vec<_>>();
        assert_eq!(pids(threads_below([shell.id()])), expected);
        assert_eq!(pids(walk(vec![shell.id()], &Children::from_parent_ids())), expected);
        shell.wait().unwrap();
    }
}
