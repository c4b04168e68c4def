//! Small readings that several parts need.

use std::str::FromStr;

use eaves_helper::Processor;
use eaves_topo::Root;

use crate::Refusal;

pub const HWMON: &str = "sys/class/hwmon";

pub fn value<T: FromStr>(root: &Root, path: &str) -> Option<T> {
    root.text(path).ok()?.parse().ok()
}

/// The numbers that follow a prefix in a directory's names, ascending.
pub fn numbered(root: &Root, directory: &str, prefix: &str) -> Vec<u32> {
    let names = root.list(directory, |name| name.starts_with(prefix)).unwrap_or_default();
    let mut numbers: Vec<u32> =
        names.iter().filter_map(|name| name[prefix.len()..].parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}

pub fn processor(root: &Root) -> Processor {
    Processor::parse(&root.lines("proc/cpuinfo", |line| !line.is_empty()).unwrap_or_default())
}

/// For what a hypervisor withholds, and bare metal has once a driver is loaded.
pub fn absent(root: &Root, what: &str, remedy: &str) -> Refusal {
    match processor(root).is_virtual {
        true => Refusal::new(
            format!("this is a virtual machine, and its hypervisor passes on no {what}"),
            "run on bare metal",
        ),
        false => Refusal::new(format!("the kernel shows no {what}"), remedy),
    }
}
