//! Finds the GPUs and network cards, and the CPUs that are local to each.

use eaves_result::IdSet;

use super::files::{non_empty_list, or_else_read, parsed};
use crate::machine::{Device, DeviceKind};
use crate::root::Root;
use crate::unknown::Unknowns;

const PCI: &str = "sys/bus/pci/devices";

/// The vendors of BMC and virtual displays: ASPEED, Matrox, QEMU, Cirrus, VMware and Red Hat.
const CONSOLE_VENDORS: [u32; 6] = [0x1a03, 0x102b, 0x1234, 0x1013, 0x15ad, 0x1b36];

pub fn read(root: &Root, online: &IdSet, unknowns: &mut Unknowns) -> Vec<Device> {
    let mut devices: Vec<Device> = Vec::new();
    let (mut gpus, mut nics) = (0.., 0..);
    for pci in root.list(PCI, |_| true).unwrap_or_default() {
        let dir = format!("{PCI}/{pci}");
        let hex = |name| {
            let parse = |text: &str| u32::from_str_radix(text.trim_start_matches("0x"), 16).ok();
            parsed(root, &format!("{dir}/{name}"), parse)
        };
        let is_console = || hex("vendor").is_ok_and(|vendor| CONSOLE_VENDORS.contains(&vendor));
        let class = unknowns.required("the class of a PCI device", hex("class"));
        let (kind, prefix, number) = match class.map(|class| class >> 8) {
            Some(0x0300..=0x03ff | 0x1200) if !is_console() => {
                (DeviceKind::Gpu, "gpu", gpus.next())
            }
            Some(0x0200..=0x02ff | 0x0c06) => (DeviceKind::Nic, "nic", nics.next()),
            _ => continue,
        };
        let near = or_else_read(non_empty_list(root, &format!("{dir}/local_cpulist")), || {
            parsed(root, &format!("{dir}/local_cpus"), IdSet::from_mask)
        });
        devices.push(Device {
            name: format!("{prefix}{}", number.unwrap_or(0)),
            kind,
            interfaces: interfaces(root, &dir),
            cpus: unknowns.required("the CPUs near a device", near).map(|c| c.intersection(online)),
            pci,
        });
    }
    devices
}

fn interfaces(root: &Root, dir: &str) -> Vec<String> {
    let has_names =
        |name: &str| matches!(name, "net" | "infiniband" | "drm") || name.starts_with("virtio");
    let mut names = Vec::new();
    for mut class in root.list(dir, has_names).unwrap_or_default() {
        if class.starts_with("virtio") {
            class += "/net";
        }
        let is_interface = |name: &str| !name.starts_with("controlD");
        names.extend(root.list(&format!("{dir}/{class}"), is_interface).unwrap_or_default());
    }
    names
}
