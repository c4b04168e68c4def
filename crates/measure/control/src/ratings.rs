//! What the processor is rated for: its clocks, its TDP and its power limits.

use eaves_topo::{Machine, Root};
use serde::Serialize;

use crate::energy::{Domain, Zone, zones};
use crate::freq::{self, Clocks, TurboTable, Uncore};
use crate::sysfs::{absent, processor};
use crate::{Gaps, Link};
use eaves_result::Problem;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Ratings {
    /// Of the first CPU.
    pub base_hertz: Option<u64>,
    pub min_hertz: Option<u64>,
    pub max_hertz: Option<u64>,
    pub turbo: Option<bool>,
    pub turbo_tables: Vec<TurboTable>,
    pub zones: Vec<Zone>,
    pub uncores: Vec<Uncore>,
    pub unavailable: Gaps,
}

impl Ratings {
    pub const LIMITS: &str = "TDP, power limits";

    pub fn read(root: &Root, machine: &Machine, link: &mut dyn Link) -> Self {
        let Clocks { policies, turbo, uncores, unavailable: mut gaps } = Clocks::read(root);
        let base_hertz = policies.first().and_then(|policy| policy.base_hertz);
        let base_hertz =
            base_hertz.or_else(|| freq::base_from_register(root, machine.cpus[0].id, link));
        gaps.0.retain(|gap| gap.figures != [Clocks::BASE]);
        let untold = Problem::new(
            "neither a driver nor a register tells it",
            "measure the clock with `eaves freq --measure`",
        );
        let base_hertz = gaps.note(Clocks::BASE, base_hertz.ok_or(untold));
        let turbo_tables =
            gaps.note("turbo clocks", freq::turbo_tables(root, machine, link)).unwrap_or_default();
        let mut zones = zones(root);
        zones.retain(|zone| zone.place.kind == Domain::Package || !zone.limits.is_empty());
        if zones.iter().all(|zone| zone.limits.is_empty()) {
            gaps.add(Self::LIMITS, why_no_limits(root));
        }
        Self {
            min_hertz: policies.iter().map(|policy| policy.hardware_min_hertz).min(),
            max_hertz: policies.iter().map(|policy| policy.hardware_max_hertz).max(),
            unavailable: gaps,
            base_hertz,
            turbo,
            turbo_tables,
            zones,
            uncores,
        }
    }
}

fn why_no_limits(root: &Root) -> Problem {
    match processor(root).vendor.as_str() {
        "GenuineIntel" => absent(root, "power limits", "sudo modprobe intel_rapl_msr"),
        _ => Problem::new(
            "powercap shows none for this maker's processors",
            "look in the processor's data sheet, or the firmware's settings",
        ),
    }
}
