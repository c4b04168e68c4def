//! What the processor is rated for: its clocks, its TDP and its power limits.

use eaves_topo::{Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use crate::freq::{self, Clocks, TurboTable, Uncore};
use eaves_access::platform::{missing_feature, processor};
use eaves_access::{Helper, Unavailable};
use eaves_energy::{Domain, Zone, zones};
use eaves_result::Problem;

/// The processor's rated clocks and power limits.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Ratings {
    /// The base clock of the first CPU.
    pub base_hertz: Option<u64>,
    /// The lowest clock that the hardware offers.
    pub min_hertz: Option<u64>,
    /// The highest clock that the hardware offers.
    pub max_hertz: Option<u64>,
    /// Whether turbo is on.
    pub turbo: Option<bool>,
    pub turbo_tables: Vec<TurboTable>,
    pub zones: Vec<Zone>,
    pub uncores: Vec<Uncore>,
    pub unavailable: Unavailable,
}

impl Ratings {
    /// The name under which missing limits are listed in `unavailable`.
    pub const LIMITS: &str = "TDP, power limits";

    pub fn read(root: &Root, machine: &Machine, helper: &mut dyn Helper) -> Self {
        let Clocks { policies, turbo, uncores, mut unavailable } = Clocks::read(root);
        let base_hertz = policies.first().and_then(|policy| policy.base_hertz);
        let base_hertz =
            base_hertz.or_else(|| freq::base_from_register(root, machine.cpus[0].id, helper));
        unavailable.retain(|missing| missing.figures != [Clocks::BASE]);
        let unknown = Problem::new(
            "neither a driver nor a register reports it",
            "measure the clock with `eaves freq --measure`",
        );
        let base_hertz = unavailable.ok_or_add(Clocks::BASE, base_hertz.ok_or(unknown));
        let turbo_tables = unavailable
            .ok_or_add("turbo clocks", freq::turbo_tables(root, machine, helper))
            .unwrap_or_default();
        let mut zones = zones(root);
        zones.retain(|zone| zone.scope.kind == Domain::Package || !zone.limits.is_empty());
        if zones.iter().all(|zone| zone.limits.is_empty()) {
            unavailable.add(Self::LIMITS, why_no_limits(root));
        }
        Self {
            min_hertz: policies.iter().map(|policy| policy.hardware_min_hertz).min(),
            max_hertz: policies.iter().map(|policy| policy.hardware_max_hertz).max(),
            unavailable,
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
        "GenuineIntel" => missing_feature(root, "power limits", "sudo modprobe intel_rapl_msr"),
        _ => Problem::new(
            "powercap reports none for this vendor's processors",
            "look in the processor's data sheet, or the firmware's settings",
        ),
    }
}
