//! Tells the performance cores of a hybrid processor from its efficiency cores.

use std::collections::HashMap;

use eaves_result::IdSet;

use super::files::{CPUS, non_empty_list, parsed};
use crate::machine::CoreKind;
use crate::root::Root;
use crate::unknown::Unknowns;

const WHAT: &str = "the kind of a core";

/// The speed ratio above which cores are of different kinds. Favoured cores of one design differ by
/// only a few per cent.
const MIN_KIND_RATIO: f64 = 1.15;

/// Maps each CPU to its kind. The map is empty unless the processor is hybrid.
pub fn read(
    root: &Root,
    online: &IdSet,
    cores: &[IdSet],
    unknowns: &mut Unknowns,
) -> HashMap<u32, CoreKind> {
    let mut pmu =
        |name| unknowns.optional(WHAT, non_empty_list(root, &format!("sys/devices/{name}/cpus")));
    if let Some(performance) = pmu("cpu_core") {
        let kind = |cpu| match performance.contains(cpu) {
            true => CoreKind::Performance,
            false => CoreKind::Efficiency,
        };
        return online.iter().map(|cpu| (cpu, kind(cpu))).collect();
    }
    let by_file = |name| {
        let mut speed = |core: &IdSet| {
            let path = format!("{CPUS}/cpu{}/{name}", core.first()?);
            let positive = |text: &str| text.parse::<u32>().ok().filter(|&speed| speed > 0);
            unknowns.optional(WHAT, parsed(root, &path, positive))
        };
        let speeds: Vec<_> = cores.iter().filter_map(|core| Some((core, speed(core)?))).collect();
        let slowest_fast = threshold(speeds.iter().map(|(_, speed)| *speed).collect())?;
        let kinds = speeds.into_iter().flat_map(|(core, speed)| {
            let kind =
                if speed >= slowest_fast { CoreKind::Performance } else { CoreKind::Efficiency };
            core.iter().map(move |cpu| (cpu, kind))
        });
        Some(kinds.collect())
    };
    ["cpu_capacity", "cpufreq/cpuinfo_max_freq"].into_iter().find_map(by_file).unwrap_or_default()
}

/// Finds the largest ratio between neighbouring speeds, and returns the higher speed if that ratio
/// separates two kinds.
fn threshold(mut speeds: Vec<u32>) -> Option<u32> {
    speeds.sort_unstable();
    let steps = speeds.windows(2).map(|pair| (f64::from(pair[1]) / f64::from(pair[0]), pair[1]));
    let (ratio, above) = steps.max_by(|(a, _), (b, _)| a.total_cmp(b))?;
    (ratio > MIN_KIND_RATIO).then_some(above)
}
