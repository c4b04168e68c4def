//! The cpuset and the CPU quota of this process's control group, in version 1 or 2.

use super::files::{parsed, value};
use crate::gaps::{Cause, Fault, Gaps};
use crate::{IdSet, Root};

const DEPTH_LIMIT: usize = 64;

/// The CPUs and the memory nodes.
pub fn cpuset(root: &Root, gaps: &mut Gaps) -> (Option<IdSet>, Option<IdSet>) {
    let lineage = lineage(root, "cpuset");
    let mut nearest = |what, kind| {
        // Version 1 keeps the plain list effective, and may be mounted without the prefix.
        let names = [
            format!("cpuset.{kind}.effective"),
            format!("cpuset.{kind}"),
            format!("cpuset.effective_{kind}"),
            String::from(kind),
        ];
        let paths = lineage.iter().flat_map(|dir| names.iter().map(move |n| format!("{dir}/{n}")));
        // An empty list means the parent's.
        let found = paths.map(|path| value::<IdSet>(root, &path)).find(|ids| match ids {
            Ok(ids) => !ids.is_empty(),
            Err(fault) => fault.cause != Cause::Missing,
        });
        gaps.required(what, found?)
    };
    (nearest("the cpuset", "cpus"), nearest("the cpuset's nodes", "mems"))
}

/// The tightest quota of the group and its ancestors, in CPUs.
pub fn quota(root: &Root, gaps: &mut Gaps) -> Option<f64> {
    let lineage = lineage(root, "cpu");
    let quotas =
        lineage.iter().filter_map(|dir| gaps.optional("the CPU quota", own_quota(root, dir))?);
    quotas.min_by(f64::total_cmp)
}

fn own_quota(root: &Root, dir: &str) -> Result<Option<f64>, Fault> {
    let micros = |word: &str| word.parse::<u64>().ok().filter(|&us| us > 0).map(|us| us as f64);
    let limit = |word: &str| match word {
        "max" | "-1" => Some(None),
        _ => micros(word).map(Some),
    };
    let version_2 = parsed(root, &format!("{dir}/cpu.max"), |text| {
        let (quota, period) = text.split_once(char::is_whitespace)?;
        Some(limit(quota)?.zip(Some(micros(period.trim())?)))
    });
    let pair = super::files::either(version_2, || {
        match parsed(root, &format!("{dir}/cpu.cfs_quota_us"), limit)? {
            Some(quota) => {
                Ok(Some((quota, parsed(root, &format!("{dir}/cpu.cfs_period_us"), micros)?)))
            }
            None => Ok(None),
        }
    })?;
    Ok(pair.map(|(quota, period)| quota / period))
}

/// The directory of our group for one controller, then those of its ancestors. In a container the
/// first few may not exist, because the mount starts further down.
pub fn lineage(root: &Root, controller: &str) -> Vec<String> {
    let is_cgroup = |line: &str| {
        matches!(line.split_whitespace().nth(2), Some("cgroup" | "cgroup2" | "cpuset"))
    };
    let mounts = root.lines("proc/mounts", is_cgroup).unwrap_or_default();
    let names_it = |list: &str| list.split(',').any(|name| name == controller);
    let mounted = |wanted: &dyn Fn(&str, &str) -> bool| {
        mounts.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, dir, kind, options, ..] if wanted(kind, options) => Some(dir.replace("\\040", " ")),
            _ => None,
        })
    };
    let version_1 = mounted(&|kind, options| kind == controller || names_it(options));
    let is_version_1 = version_1.is_some();
    let Some(mount) = version_1.or_else(|| mounted(&|kind, _| kind == "cgroup2")) else {
        return Vec::new();
    };
    let groups = root.lines("proc/self/cgroup", |_| true).unwrap_or_default();
    let listed = groups.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let is_ours = if is_version_1 { names_it(controllers) } else { controllers.is_empty() };
        is_ours.then(|| path.to_owned())
    });
    let group = listed.or_else(|| root.text("proc/self/cpuset").ok()).unwrap_or_default();

    let steps = |path| str::split(path, '/').filter(|step| !matches!(*step, "" | "." | ".."));
    let mut dir = steps(&mount).collect::<Vec<_>>().join("/");
    let mut lineage = vec![dir.clone()];
    for step in steps(&group).take(DEPTH_LIMIT) {
        dir = format!("{dir}/{step}");
        lineage.push(dir.clone());
    }
    lineage.reverse();
    lineage.retain(|dir| !dir.starts_with('/') && !dir.is_empty());
    lineage
}
