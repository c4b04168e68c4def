//! Reads the threads and pages of a running program from `/proc`. Any file may vanish meanwhile.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};

use eaves_sys::os::{Schedstat, Stat, TICK_NS};
use eaves_topo::Root;

use crate::journal::Sample;

/// Whether the process has reaped a child, whose page faults are then counted in its `stat`.
pub fn has_had_children(pid: u32) -> bool {
    let stat = Root::live().text(&format!("proc/{pid}/stat")).unwrap_or_default();
    Stat::parse(stat.as_bytes())
        .and_then(Stat::children_minor_faults)
        .is_some_and(|faults| faults != 0)
}

/// Samples a thread, and also returns whether it has ended, so that the sample is its last.
pub fn sample(root: &Root, pid: u32, tid: u32) -> Option<(Sample, bool)> {
    let path = |name| format!("proc/{pid}/task/{tid}/{name}");
    let (mut sample, has_ended) = parse_stat(&root.text(&path("stat")).ok()?)?;
    let schedstat = root.text(&path("schedstat")).unwrap_or_default();
    if let Some(Schedstat { cpu_ns, wait_ns }) = Schedstat::parse(schedstat.as_bytes()) {
        (sample.cpu_ns, sample.wait_ns) = (cpu_ns, Some(wait_ns));
    }
    let mask = root.lines(&path("status"), |line| line.starts_with("Cpus_allowed_list:")).ok();
    sample.mask = mask.and_then(|line| line.split_once(':')?.1.parse().ok());
    Some((sample, has_ended))
}

fn parse_stat(stat: &str) -> Option<(Sample, bool)> {
    let stat = Stat::parse(stat.as_bytes())?;
    let sample = Sample {
        name: Some(String::from_utf8_lossy(stat.name).into_owned()),
        cpu_ns: stat.user_ticks()?.checked_add(stat.system_ticks()?)?.checked_mul(TICK_NS)?,
        last_cpu: stat.last_cpu(),
        ..Sample::default()
    };
    Some((sample, stat.is_zombie()))
}

/// The bytes on each NUMA node.
pub type Pages = BTreeMap<u32, u64>;

pub fn pages(pid: u32) -> Option<Pages> {
    let lines = BufReader::new(File::open(format!("/proc/{pid}/numa_maps")).ok()?).split(b'\n');
    let lines = lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into_owned());
    Some(count_pages(lines))
}

/// Counts the program's data: pages that have no file behind them, or were written to. Code and
/// other clean pages of files lie wherever someone first read them.
pub fn count_pages(numa_maps: impl Iterator<Item = impl AsRef<str>>) -> Pages {
    let mut pages = Pages::new();
    for line in numa_maps {
        let fields = || line.as_ref().split(' ').filter_map(|word| word.split_once('='));
        let field = |name| fields().find(|(key, _)| *key == name).map(|(_, value)| value);
        let is_data = field("file").is_none_or(|file| {
            let is_shared_memory = ["/dev/shm/", "/dev/zero", "/SYSV", "/memfd:", "/anon_hugepage"];
            field("anon").is_some() || is_shared_memory.iter().any(|start| file.starts_with(start))
        });
        let is_ours = field("file").is_some_and(|file| file.starts_with("/memfd:eaves"));
        let page_kibibytes = field("kernelpagesize_kB").and_then(|size| size.parse::<u64>().ok());
        let Some(page_kibibytes) = page_kibibytes.filter(|_| is_data && !is_ours) else { continue };
        for (key, count) in fields() {
            if let (Some(Ok(node)), Ok(count)) =
                (key.strip_prefix('N').map(str::parse), count.parse())
            {
                let bytes = pages.entry(node).or_default();
                *bytes =
                    bytes.saturating_add(page_kibibytes.saturating_mul(count).saturating_mul(1024));
            }
        }
    }
    pages
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_thread_name_may_hold_brackets_and_blanks() {
        let fields: Vec<String> = (4..=52).map(|number| number.to_string()).collect();
        let (sample, has_ended) =
            parse_stat(&format!("7 (a) R (b) Z {}", fields.join(" "))).unwrap();
        assert_eq!(sample.name.as_deref(), Some("a) R (b"));
        assert_eq!((sample.cpu_ns, sample.last_cpu, has_ended), (290_000_000, Some(39), true));
        assert!(parse_stat("7 (a)").is_none());
    }

    #[test]
    fn data_pages_are_counted_at_their_own_size() {
        let maps = [
            "55d8 default file=/usr/bin/head mapped=6 N0=6 kernelpagesize_kB=4",
            "7f00 interleave:0-1 anon=5 dirty=5 N0=2 N1=3 kernelpagesize_kB=4",
            "7f20 bind:8 file=/anon_hugepage\\040(deleted) huge dirty=1 N8=1 kernelpagesize_kB=2048",
            "7f40 default file=/memfd:eaves-pin\\040(deleted) dirty=1 N0=1 kernelpagesize_kB=4",
            "7f60 default",
        ];
        assert_eq!(count_pages(maps.iter()), Pages::from([(0, 8192), (1, 12288), (8, 2 << 20)]));
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn any_thread_name_comes_through(name in "[() RZ0-9é\\n]{0,15}") {
            let (sample, has_ended) = parse_stat(&format!("7 ({name}) S{}", " 1".repeat(49))).unwrap();
            prop_assert_eq!((sample.name, sample.last_cpu, has_ended), (Some(name), Some(1), false));
        }

        #[test]
        fn page_counts_add_up_or_saturate(counts in prop::collection::vec(any::<u64>(), 1..4), shift in 0..64) {
            let counts = counts.iter().map(|count| count >> shift);
            let lines = counts.clone().map(|count| format!("7f00 default N3={count} kernelpagesize_kB=4"));
            let bytes = counts.map(|count| u128::from(count) * 4096).sum::<u128>();
            prop_assert_eq!(count_pages(lines)[&3], bytes.try_into().unwrap_or(u64::MAX));
        }
    }
}
