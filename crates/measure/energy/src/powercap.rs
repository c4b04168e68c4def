//! Reads the RAPL zones under `/sys/class/powercap`. AMD's zones are also named `intel-rapl`.

use eaves_helper::Gauge;
use eaves_topo::Root;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::{Domain, Scope};
use crate::sensor::Sensor;

const POWERCAP: &str = "sys/class/powercap";
/// The colon excludes `intel-rapl-mmio`, which lists the same packages again.
const PREFIX: &str = "intel-rapl:";
const MAX_LIMITS: usize = 8;

/// A RAPL zone, with its power limits.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Zone {
    #[serde(flatten)]
    pub scope: Scope,
    /// The die's number, where a package has a zone for each die.
    pub die: Option<u32>,
    /// The thermal design power.
    pub tdp_watts: Option<f64>,
    /// Whether the limits are enabled.
    pub is_enforced: Option<bool>,
    pub limits: Vec<PowerLimit>,
    #[serde(skip)]
    pub(crate) sensor: Sensor,
}

/// A limit on a zone's average power.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct PowerLimit {
    /// The kernel's name for the limit: `long_term`, `short_term` or `peak_power`.
    pub name: String,
    pub watts: f64,
    /// The time over which the power is averaged.
    pub window_seconds: Option<f64>,
}

/// Reads every zone of a known domain, sorted by scope and die.
pub fn zones(root: &Root) -> Vec<Zone> {
    let names = root.list(POWERCAP, |name| name.starts_with(PREFIX)).unwrap_or_default();
    let mut zones: Vec<Zone> =
        names.iter().filter_map(|name| zone(root, &name[PREFIX.len()..])).collect();
    zones.sort_by_key(|zone| (zone.scope.clone(), zone.die));
    zones
}

/// `numbers` is the zone's hexadecimal number, and for a subzone also its own after a colon. The
/// zone's number need not be its socket's.
fn zone(root: &Root, numbers: &str) -> Option<Zone> {
    let (top, part) =
        numbers.split_once(':').map_or((numbers, None), |(top, part)| (top, Some(part)));
    let number = |text| u32::from_str_radix(text, 16).ok();
    let gauge = Gauge::Powercap {
        zone: number(top)?,
        part: part.map_or(Some(None), |part| number(part).map(Some))?,
    };
    let name_of = |numbers| root.text(&format!("{POWERCAP}/{PREFIX}{numbers}/name")).ok();
    let kind = match name_of(numbers)?.as_str() {
        name if name.starts_with("package-") => Domain::Package,
        "core" => Domain::Cores,
        "uncore" => Domain::Graphics,
        "dram" => Domain::Dram,
        // Further zones, named psys-N, are other sockets' views of the same platform.
        "psys" => Domain::Platform,
        _ => return None,
    };
    let package = name_of(top)?;
    let mut ids = package.split('-').filter_map(|word| word.parse().ok());

    let file = |name: &str| format!("{POWERCAP}/{PREFIX}{numbers}/{name}");
    let positive = |name: String| {
        root.value::<u64>(&file(&name)).filter(|&micro| micro > 0).map(|micro| micro as f64 / 1e6)
    };
    let constraints = || {
        (0..MAX_LIMITS)
            .map_while(|n| Some((n, root.text(&file(&format!("constraint_{n}_name"))).ok()?)))
    };
    let limit = |(n, name)| {
        let watts = positive(format!("constraint_{n}_power_limit_uw"))?;
        Some(PowerLimit {
            name,
            watts,
            window_seconds: positive(format!("constraint_{n}_time_window_us")),
        })
    };
    // The driver reports the thermal design power as the maximum of the long-term limit.
    let long_term = constraints().find(|(_, name)| name == "long_term");
    Some(Zone {
        scope: Scope::of(kind, ids.next()),
        die: ids.next(),
        tdp_watts: long_term.and_then(|(n, _)| positive(format!("constraint_{n}_max_power_uw"))),
        is_enforced: root.value::<u8>(&file("enabled")).map(|enabled| enabled != 0),
        limits: constraints().filter_map(limit).collect(),
        sensor: Sensor::Counter {
            gauge,
            range: root.value(&file("max_energy_range_uj")).filter(|&range| range > 0),
        },
    })
}
