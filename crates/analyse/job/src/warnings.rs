//! The warnings about a job as a whole: ranks that are missing, that failed, or that differ.

use std::collections::{BTreeMap, BTreeSet};

use eaves_text::some_of;

use crate::job::{MissingRank, RankInfo};
use crate::ranges::ranges;

const MAX_NAMES_SHOWN: usize = 5;

pub fn missing_and_failed(missing: &[MissingRank], present: &[RankInfo]) -> Vec<String> {
    let mut warnings = Vec::new();
    if !missing.is_empty() {
        let ranks: Vec<u32> = missing.iter().map(|missing| missing.rank).collect();
        let hosts: BTreeSet<_> =
            missing.iter().filter_map(|missing| missing.host.clone()).collect();
        let place = match hosts.len() {
            0 => String::new(),
            count => format!(" on {}", some_of(hosts, count, MAX_NAMES_SHOWN)),
        };
        warnings.push(format!(
            "no result from {}{place}, so totals are those of the other {}",
            ranges(&ranks),
            present.len()
        ));
    }
    let mut failed: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for info in present.iter().filter(|info| !info.exit.is_success()) {
        failed.entry(info.exit).or_default().push(info.rank);
    }
    warnings.extend(failed.iter().map(|(exit, ranks)| format!("{}: {exit}", ranges(ranks))));
    warnings
}

/// Names the ranks of each variant, if there are several. The difference may be intended, but it is
/// also the sign of a stale file.
pub fn differences(what: &str, ranks_of: BTreeMap<String, Vec<u32>>) -> Option<String> {
    let count = ranks_of.len();
    let part = |(name, mut ranks): (String, Vec<u32>)| {
        ranks.sort_unstable();
        format!("{name} ({})", ranges(&ranks))
    };
    (count > 1).then(|| {
        format!(
            "the ranks {what}: {}",
            some_of(ranks_of.into_iter().map(part), count, MAX_NAMES_SHOWN)
        )
    })
}
