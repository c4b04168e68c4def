//! Finds how much more memory this process can allocate without swapping or reaching a cgroup
//! limit.

use std::fmt;

use super::cgroup::ancestry;
use super::files::{field, value};
use crate::root::Root;

/// The memory that is still available to this process, and the limit that bounds it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AvailableMemory {
    pub bytes: u64,
    pub limit: MemoryLimit,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MemoryLimit {
    Machine,
    /// A cgroup's limit, with the path of the file that sets it.
    Cgroup(String),
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Machine => f.write_str("the machine's available memory"),
            Self::Cgroup(file) => write!(f, "the cgroup's limit in /{file}"),
        }
    }
}

/// The files that describe one memory limit of a cgroup.
#[derive(Clone, Copy)]
struct CgroupFiles {
    limit: &'static str,
    usage: &'static str,
    /// The prefix of the hierarchical entries in `memory.stat`.
    stat_prefix: &'static str,
}

/// The two limits of cgroup v2, then that of v1.
const CGROUP_FILES: [CgroupFiles; 3] = [
    CgroupFiles { limit: "memory.max", usage: "memory.current", stat_prefix: "" },
    CgroupFiles { limit: "memory.high", usage: "memory.current", stat_prefix: "" },
    CgroupFiles {
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        stat_prefix: "total_",
    },
];

impl AvailableMemory {
    /// Returns the tightest limit, or `None` if no file gives one.
    pub fn read(root: &Root) -> Option<Self> {
        let available = root
            .lines("proc/meminfo", |line| line.starts_with("MemAvailable"))
            .ok()
            .and_then(|line| {
                let kibibytes: u64 =
                    field(&line, "MemAvailable")?.strip_suffix("kB")?.trim().parse().ok()?;
                Some(Self { bytes: kibibytes.saturating_mul(1024), limit: MemoryLimit::Machine })
            });
        let groups = ancestry(root, "memory");
        let limits =
            groups.iter().flat_map(|dir| CGROUP_FILES.map(|files| in_cgroup(root, dir, files)));
        limits.chain([available]).flatten().min_by_key(|room| room.bytes)
    }
}

fn in_cgroup(root: &Root, dir: &str, files: CgroupFiles) -> Option<AvailableMemory> {
    let file = format!("{dir}/{}", files.limit);
    let limit: u64 = value(root, &file).ok()?;
    let used: u64 = value(root, &format!("{dir}/{}", files.usage)).unwrap_or(0);
    // The kernel reclaims the page cache before it kills a process, so that counts as free.
    let statistics = root
        .lines(&format!("{dir}/memory.stat"), |line| line.contains("active_file"))
        .unwrap_or_default();
    let cached = statistics.lines().filter_map(|line| {
        let (name, bytes) = line.strip_prefix(files.stat_prefix)?.split_once(' ')?;
        matches!(name, "active_file" | "inactive_file").then(|| bytes.parse::<u64>().ok())?
    });
    let held = cached.fold(used, u64::saturating_sub);
    Some(AvailableMemory { bytes: limit.saturating_sub(held), limit: MemoryLimit::Cgroup(file) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room(files: &[(&str, &str)]) -> AvailableMemory {
        let tree = tempfile::tempdir().unwrap();
        let common =
            [("sys/devices/system/cpu/online", "0"), ("proc/meminfo", "MemAvailable:   1000 kB\n")];
        for (path, text) in common.iter().chain(files) {
            let path = tree.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        AvailableMemory::read(&Root::open(tree.path()).unwrap()).unwrap()
    }

    #[test]
    fn the_tightest_limit_counts_and_cached_files_do_not() {
        assert_eq!(room(&[]), AvailableMemory { bytes: 1_024_000, limit: MemoryLimit::Machine });
        let version_2 = room(&[
            ("proc/mounts", "cgroup2 /cg cgroup2 rw 0 0\n"),
            ("proc/self/cgroup", "0::/job/step\n"),
            ("cg/job/step/memory.max", "max\n"),
            ("cg/job/memory.max", "5000\n"),
            ("cg/job/memory.current", "3000\n"),
            ("cg/job/memory.stat", "anon 1\ninactive_file 700\nactive_file 300\n"),
        ]);
        assert_eq!(
            version_2,
            AvailableMemory { bytes: 3000, limit: MemoryLimit::Cgroup("cg/job/memory.max".into()) }
        );
        let version_1 = room(&[
            ("proc/mounts", "cgroup /cg/memory cgroup rw,memory 0 0\n"),
            ("proc/self/cgroup", "4:memory:/job\n"),
            ("cg/memory/job/memory.limit_in_bytes", "5000\n"),
            ("cg/memory/job/memory.usage_in_bytes", "3000\n"),
            ("cg/memory/job/memory.stat", "inactive_file 9\ntotal_inactive_file 500\n"),
        ]);
        assert_eq!(version_1.bytes, 2500);
    }
}
