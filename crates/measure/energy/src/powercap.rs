//! RAPL's zones under `/sys/class/powercap`. AMD's go by Intel's name too.

use eaves_helper::Gauge;
use eaves_topo::Root;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::{Domain, Scope};
use crate::sensor::Sensor;

const POWERCAP: &str = "sys/class/powercap";
/// With its colon, as `intel-rapl-mmio` shows the same packages again.
const PREFIX: &str = "intel-rapl:";
const MAX_LIMITS: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Zone {
    #[serde(flatten)]
    pub scope: Scope,
    /// Where a package has a zone for each die.
    pub die: Option<u32>,
    pub tdp_watts: Option<f64>,
    pub is_enforced: Option<bool>,
    pub limits: Vec<PowerLimit>,
    #[serde(skip)]
    pub(crate) sensor: Sensor,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct PowerLimit {
    /// `long_term`, `short_term` or `peak_power`.
    pub name: String,
    pub watts: f64,
    pub window_seconds: Option<f64>,
}

pub fn zones(root: &Root) -> Vec<Zone> {
    let names = root.list(POWERCAP, |name| name.starts_with(PREFIX)).unwrap_or_default();
    let mut zones: Vec<Zone> =
        names.iter().filter_map(|name| zone(root, &name[PREFIX.len()..])).collect();
    zones.sort_by_key(|zone| (zone.scope.clone(), zone.die));
    zones
}

/// `numbers` are the zone's and perhaps its part's, in hexadecimal. They are not the socket's.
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
        // Further ones, named psys-N, are other sockets' views of the same platform.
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
    // The driver gives the thermal design power as the most that the long-term limit may be.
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
