//! Which cores of a hybrid processor are built for performance, and which for efficiency.

use std::collections::HashMap;

use super::files::{CPUS, filled_list, parsed};
use crate::gaps::Gaps;
use crate::{CoreKind, IdSet, Root};

const WHAT: &str = "the kind of a core";

/// Favoured cores of one design differ by a few per cent; two designs differ by more than this.
const KINDS_APART: f64 = 1.15;

/// Empty unless the processor is hybrid.
pub fn read(
    root: &Root,
    online: &IdSet,
    cores: &[IdSet],
    gaps: &mut Gaps,
) -> HashMap<u32, CoreKind> {
    let mut pmu =
        |name| gaps.optional(WHAT, filled_list(root, &format!("sys/devices/{name}/cpus")));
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
            gaps.optional(WHAT, parsed(root, &path, positive))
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

/// The speed just above the widest step between two speeds, if that step is wide enough.
fn threshold(mut speeds: Vec<u32>) -> Option<u32> {
    speeds.sort_unstable();
    let steps = speeds.windows(2).map(|pair| (f64::from(pair[1]) / f64::from(pair[0]), pair[1]));
    let (ratio, above) = steps.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (ratio > KINDS_APART).then_some(above)
}
