//! Small readings that several parts need.

use eaves_helper::Processor;
use eaves_topo::Root;

use eaves_result::Problem;

pub const HWMON: &str = "sys/class/hwmon";

pub fn processor(root: &Root) -> Processor {
    Processor::parse(&root.lines("proc/cpuinfo", |line| !line.is_empty()).unwrap_or_default())
}

/// For what a hypervisor withholds, and bare metal has once a driver is loaded.
pub fn missing_feature(root: &Root, what: &str, remedy: &'static str) -> Problem {
    match processor(root).is_virtual {
        true => Problem::new(
            format!("this is a virtual machine, and its hypervisor passes on no {what}"),
            "run on bare metal",
        ),
        false => Problem::new(format!("the kernel shows no {what}"), remedy),
    }
}
