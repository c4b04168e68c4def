//! The threads of a running process and of its descendants, from `/proc`.

use std::collections::BTreeSet;

use eaves_topo::Root;

pub fn threads_of(pid: u32) -> Vec<u32> {
    Root::live().numbered(&format!("proc/{pid}/task"), "")
}

/// Each with its pid and tid, those of `first` at the front. eaves is left out, as it may have been
/// started by the shell that it watches.
pub fn threads_below(first: u32) -> Vec<(u32, u32)> {
    let (root, mut threads) = (Root::live(), Vec::new());
    let (mut known, mut queue) = (BTreeSet::from([first, std::process::id()]), vec![first]);
    while let Some(pid) = queue.pop() {
        for tid in threads_of(pid) {
            threads.push((pid, tid));
            let children =
                root.text(&format!("proc/{pid}/task/{tid}/children")).unwrap_or_default();
            let children = children.split_whitespace().filter_map(|child| child.parse().ok());
            queue.extend(children.filter(|&child| known.insert(child)));
        }
    }
    threads
}
