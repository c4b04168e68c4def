//! Reads the cpuset and the CPU quota of this process's cgroup, under cgroup v1 or v2.

use eaves_result::IdSet;

use super::files::{parsed, value};
use crate::root::Root;
use crate::unknown::{FileError, FileErrorKind, Unknowns};

const MAX_DEPTH: usize = 64;

pub struct Cpuset {
    pub cpus: Option<IdSet>,
    pub nodes: Option<IdSet>,
}

pub fn cpuset(root: &Root, unknowns: &mut Unknowns) -> Cpuset {
    let ancestry = ancestry(root, "cpuset");
    let mut nearest = |what, kind| {
        // In cgroup v1 the plain list is the effective one, and a mount may drop the prefix.
        let names = [
            format!("cpuset.{kind}.effective"),
            format!("cpuset.{kind}"),
            format!("cpuset.effective_{kind}"),
            String::from(kind),
        ];
        let paths = ancestry.iter().flat_map(|dir| names.iter().map(move |n| format!("{dir}/{n}")));
        // An empty list means that the parent's list applies.
        let found = paths.map(|path| value::<IdSet>(root, &path)).find(|ids| match ids {
            Ok(ids) => !ids.is_empty(),
            Err(failure) => failure.cause != FileErrorKind::Missing,
        });
        unknowns.required(what, found?)
    };
    Cpuset { cpus: nearest("the cpuset", "cpus"), nodes: nearest("the cpuset's nodes", "mems") }
}

/// The tightest quota of the group and its ancestors, in CPUs.
pub fn quota(root: &Root, unknowns: &mut Unknowns) -> Option<f64> {
    let ancestry = ancestry(root, "cpu");
    let quotas = ancestry
        .iter()
        .filter_map(|dir| unknowns.optional("the CPU quota", own_quota(root, dir))?);
    quotas.min_by(f64::total_cmp)
}

fn own_quota(root: &Root, dir: &str) -> Result<Option<f64>, FileError> {
    let micros = |word: &str| word.parse::<u64>().ok().filter(|&us| us > 0).map(|us| us as f64);
    let limit = |word: &str| match word {
        "max" | "-1" => Some(None),
        _ => micros(word).map(Some),
    };
    let version_2 = parsed(root, &format!("{dir}/cpu.max"), |text| {
        let (quota, period) = text.split_once(char::is_whitespace)?;
        Some(limit(quota)?.zip(Some(micros(period.trim())?)))
    });
    let pair = super::files::or_else_read(version_2, || {
        match parsed(root, &format!("{dir}/cpu.cfs_quota_us"), limit)? {
            Some(quota) => {
                Ok(Some((quota, parsed(root, &format!("{dir}/cpu.cfs_period_us"), micros)?)))
            }
            None => Ok(None),
        }
    })?;
    Ok(pair.map(|(quota, period)| quota / period))
}

/// Lists the directory of this process's cgroup for one controller, then those of its ancestors. In
/// a container the first few may not exist, because the mount starts lower in the hierarchy.
pub fn ancestry(root: &Root, controller: &str) -> Vec<String> {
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
    let mut ancestry = vec![dir.clone()];
    for step in steps(&group).take(MAX_DEPTH) {
        dir = format!("{dir}/{step}");
        ancestry.push(dir.clone());
    }
    ancestry.reverse();
    ancestry.retain(|dir| !dir.starts_with('/') && !dir.is_empty());
    ancestry
}
