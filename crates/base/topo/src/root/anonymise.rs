//! Removes cgroup names from a snapshot, because they reveal users, jobs and containers.

use std::collections::BTreeMap;

const GROUP_LISTS: [&str; 2] = ["proc/self/cgroup", "proc/self/cpuset"];

/// Renames each cgroup to `groupN`, both in the process's cgroup lists and in file paths.
pub fn without_group_names(files: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mounts = files.get("proc/mounts").map_or("", String::as_str).lines();
    let mounts: Vec<String> = mounts
        .filter_map(|line| Some(line.split_whitespace().nth(1)?.replace("\\040", " ")))
        .map(|mount| format!("{}/", mount.trim_matches('/')))
        .collect();
    let mut aliases = BTreeMap::new();
    let mut renamed = |group: &str| {
        let alias = |step: &str| {
            let next = format!("group{}", aliases.len() + 1);
            match step {
                "" | "." | ".." => step.to_owned(),
                _ => aliases.entry(step.to_owned()).or_insert(next).clone(),
            }
        };
        group.split('/').map(alias).collect::<Vec<_>>().join("/")
    };
    let file = |(path, text): (&String, &String)| {
        if GROUP_LISTS.contains(&path.as_str()) {
            let line = |line: &str| match line.split_once('/') {
                Some((controllers, group)) => format!("{controllers}/{}", renamed(group)),
                None => line.to_owned(),
            };
            return (path.clone(), text.lines().map(line).collect::<Vec<_>>().join("\n"));
        }
        let mount =
            mounts.iter().filter(|&mount| path.starts_with(mount)).max_by_key(|it| it.len());
        let path =
            match mount.and_then(|mount| Some((mount, path[mount.len()..].rsplit_once('/')?))) {
                Some((mount, (group, name))) => format!("{mount}{}/{name}", renamed(group)),
                None => path.clone(),
            };
        (path, text.clone())
    };
    files.iter().map(file).collect()
}
