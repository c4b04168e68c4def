//! Lists the roofs that a report's roofline plot draws.

use std::collections::BTreeSet;

use eaves_machine::Mix;
use eaves_result::{Level, Precision, Width};
use indexmap::IndexMap;

use crate::ceilings::Ceilings;
use crate::document::{Document, MachineNote, Roofs};
use crate::kinds::LEVELS;

/// A precision gets no roofs if the other one has this many times its FLOPs.
const NEGLIGIBLE_RATIO: f64 = 100.0;
/// A lower roof is drawn only if the peak is this many times as high.
const MIN_PEAK_RATIO: f64 = 1.1;

/// Names the machine, and adds its roofs for each number of cores that one of the rows ran on.
pub fn add(ceilings: &Ceilings, document: &mut Document) {
    let machine = ceilings.roofline.file();
    document.machine =
        Some(MachineNote { name: machine.name.clone(), origin: machine.origin.clone() });
    let rows = document.regions.iter().chain(&document.loops).chain(&document.nests);
    let rows = rows.filter(|row| row.value("flop_rate").is_some_and(|rate| rate > 0.0));
    let mut core_counts: BTreeSet<u32> = rows
        .clone()
        .map(|row| {
            (row.value("cores").unwrap_or(1.0).round() as u32).clamp(1, machine.topology.cores)
        })
        .collect();
    if core_counts.is_empty() {
        core_counts.insert(1);
    }
    let flops = |figure| rows.clone().filter_map(|row| row.value(figure)).sum::<f64>();
    let (double, single) = (flops("flops_dp"), flops("flops_sp"));
    let mut precisions = Vec::new();
    precisions.extend((double * NEGLIGIBLE_RATIO >= single).then_some(Precision::Double));
    precisions.extend((single * NEGLIGIBLE_RATIO > double).then_some(Precision::Single));
    document.roofs =
        core_counts.into_iter().map(|cores| roofs(ceilings, cores, &precisions)).collect();
}

fn roofs(ceilings: &Ceilings, cores: u32, precisions: &[Precision]) -> Roofs {
    let (roofline, mut peaks) = (&ceilings.roofline, IndexMap::new());
    let scaling = ceilings.core_scaling(cores.into());
    for &precision in precisions {
        let best = |width: Option<Width>, mix| roofline.core_peak(precision, width?, mix);
        let peak = best(roofline.widest(), None);
        let if_lower = |rate: Option<f64>| rate.filter(|&rate| Some(rate * MIN_PEAK_RATIO) < peak);
        let fma_only = if_lower(best(roofline.widest(), Some(Mix::Fma)));
        let scalar = if_lower(best(Some(Width::Scalar), None));
        let label = if precision == Precision::Double { "DP" } else { "SP" };
        for (name, rate) in [("peak", peak), ("FMA-only", fma_only), ("scalar", scalar)] {
            peaks.extend(rate.map(|rate| (format!("{label} {name}"), rate * scaling)));
        }
    }
    let by_level = |bandwidth: &dyn Fn(Level) -> Option<f64>| {
        let entry = |level: Level| Some((level.into(), bandwidth(level)?));
        LEVELS.into_iter().filter_map(entry).collect()
    };
    Roofs {
        cores,
        peaks,
        bandwidths: by_level(&|level| ceilings.bandwidth(level, cores.into())),
        read_bandwidths: by_level(&|level| ceilings.read_bandwidth(level, cores.into())),
    }
}
