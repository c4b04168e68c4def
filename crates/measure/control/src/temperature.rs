//! Reads the temperatures of cores from Intel's `coretemp` driver. Other vendors have no sensor for
//! each core.

use std::collections::BTreeMap;

use eaves_helper::CPU;
use eaves_topo::{Machine, Root};

use eaves_access::platform::{HWMON, missing_feature, processor};
use eaves_result::Problem;

/// The temperature in degrees Celsius of each CPU whose core has a sensor.
pub fn of_cpus(root: &Root, machine: &Machine) -> Result<BTreeMap<u32, f64>, Problem> {
    let mut of_cores = BTreeMap::new();
    for chip in root.numbered(HWMON, "hwmon") {
        let directory = format!("{HWMON}/hwmon{chip}");
        if !root.text(&format!("{directory}/name")).is_ok_and(|name| name == "coretemp") {
            continue;
        }
        let files = root.list(&directory, |file| file.ends_with("_label")).unwrap_or_default();
        let labelled = |prefix: &'static str| {
            files
                .iter()
                .filter_map(|file| {
                    let label = root.text(&format!("{directory}/{file}")).ok()?;
                    Some((
                        label.strip_prefix(prefix)?.parse::<u32>().ok()?,
                        file.strip_suffix("_label")?,
                    ))
                })
                .collect::<Vec<_>>()
        };
        let Some(&(package, _)) = labelled("Package id ").first() else { continue };
        for (core, sensor) in labelled("Core ") {
            let millidegrees = root.value::<i32>(&format!("{directory}/{sensor}_input"));
            of_cores.extend(millidegrees.map(|it| ((package, core), f64::from(it) / 1e3)));
        }
    }
    // What the driver calls a package is a die, numbered across the whole machine.
    let of_cpu = |cpu: &eaves_topo::Cpu| {
        let core = root.value(&format!("{CPU}/cpu{}/topology/core_id", cpu.id))?;
        Some((cpu.id, *of_cores.get(&(cpu.die.or(cpu.socket)?, core))?))
    };
    let found: BTreeMap<u32, f64> = machine.cpus.iter().filter_map(of_cpu).collect();
    match processor(root).vendor.as_str() {
        _ if !found.is_empty() => Ok(found),
        "GenuineIntel" => {
            Err(missing_feature(root, "temperatures of cores", "sudo modprobe coretemp"))
        }
        _ => Err(Problem::new(
            "Linux shows the temperatures of cores only on Intel processors",
            "`sensors` shows the temperature of the package",
        )),
    }
}
