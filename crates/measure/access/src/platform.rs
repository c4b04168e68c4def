//! Identifies the processor, and explains why a feature is missing on this kind of machine.

use eaves_helper::Processor;
use eaves_topo::Root;

use eaves_result::Problem;

/// The directory of hardware sensors, relative to the root.
pub const HWMON: &str = "sys/class/hwmon";

/// Reads the first CPU's entry in `/proc/cpuinfo`.
pub fn processor(root: &Root) -> Processor {
    Processor::parse(&root.lines("proc/cpuinfo", |line| !line.is_empty()).unwrap_or_default())
}

/// Explains a missing feature that hypervisors withhold. `remedy` applies on bare metal, where it
/// usually loads a driver.
pub fn missing_feature(root: &Root, what: &str, remedy: &'static str) -> Problem {
    match processor(root).is_virtual {
        true => Problem::new(
            format!("this is a virtual machine, and its hypervisor exposes no {what}"),
            "run on bare metal",
        ),
        false => Problem::new(format!("the kernel shows no {what}"), remedy),
    }
}
