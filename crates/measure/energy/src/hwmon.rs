//! Finds the energy and power sensors under `/sys/class/hwmon`.

use eaves_access::platform::HWMON;
use eaves_helper::Gauge;
use eaves_topo::Root;

use crate::domain::{Domain, Scope};
use crate::sensor::Sensor;

pub(crate) fn sensors(root: &Root) -> Vec<(Scope, Sensor)> {
    let mut found: Vec<(Scope, Sensor)> = Vec::new();
    for chip in root.numbered(HWMON, "hwmon") {
        // ACPI's power meter keeps its files in the `device` directory.
        for directory in [format!("{HWMON}/hwmon{chip}"), format!("{HWMON}/hwmon{chip}/device")] {
            let Ok(driver) = root.text(&format!("{directory}/name")) else { continue };
            // The files sort so that a counter comes before an average, and an average before an
            // instantaneous value. The first file of each sensor is kept.
            let files = root
                .list(&directory, |file| file.ends_with("_input") || file.ends_with("_average"));
            let before = found.len();
            for file in files.unwrap_or_default() {
                let Some((stem, _)) = file.split_once('_') else { continue };
                let number = |prefix| {
                    stem.strip_prefix(prefix).and_then(|digits: &str| digits.parse::<u32>().ok())
                };
                let (number, sensor) = match (number("energy"), number("power")) {
                    (Some(sensor), _) => (
                        sensor,
                        Sensor::Counter { gauge: Gauge::Hwmon { chip, sensor }, range: None },
                    ),
                    (_, Some(number)) => (number, Sensor::Power(format!("{directory}/{file}"))),
                    _ => continue,
                };
                let label = ["label", "oem_info"]
                    .iter()
                    .find_map(|name| root.text(&format!("{directory}/{stem}_{name}")).ok());
                let label = label.unwrap_or_default();
                // A second platform meter may measure the same power again, so it is listed as a
                // device.
                let is_new = |scope: &Scope| {
                    scope.kind != Domain::Platform
                        || found[..before].iter().all(|(other, _)| other != scope)
                };
                let scope = known_scope(&driver, &label).filter(is_new).unwrap_or_else(|| {
                    let label = if label.is_empty() { number.to_string() } else { label.clone() };
                    Scope {
                        kind: Domain::Device,
                        socket: None,
                        name: Some(format!("hwmon{chip} {driver} {label}")),
                    }
                });
                if label.starts_with("Ecore")
                    || found[before..].iter().all(|(other, _)| *other != scope)
                {
                    found.push((scope, sensor));
                }
            }
            if found.len() > before {
                break;
            }
        }
    }
    found
}

/// The scope of a sensor whose driver and label eaves knows.
fn known_scope(driver: &str, label: &str) -> Option<Scope> {
    let after =
        |prefix| label.strip_prefix(prefix).and_then(|rest: &str| rest.trim().parse::<u32>().ok());
    match driver {
        "amd_energy" | "zenergy" if label.starts_with("Ecore") => {
            Some(Scope::of(Domain::Cores, None))
        }
        "amd_energy" | "zenergy" => {
            after("Esocket").map(|socket| Scope::of(Domain::Package, Some(socket)))
        }
        // NVIDIA's Grace has a meter for each rail of each socket.
        "power_meter" if label.to_lowercase().contains("socket") => (after("Grace Power Socket")
            .map(|socket| (Domain::Package, socket)))
        .or(after("CPU Power Socket").map(|socket| (Domain::Cores, socket)))
        .map(|(kind, socket)| Scope::of(kind, Some(socket))),
        "power_meter" => Some(Scope::of(Domain::Platform, None)),
        _ => None,
    }
}
