//! Finds the vector width of each ISA in a machine file.

use eaves_machine::MachineFile;
use eaves_profile::Width;

/// The ISA of the peaks in a Kerncraft machine file, which names none.
const ANY: &str = "any";

/// Returns `None` for an ISA of variable width, such as SVE, unless the file gives its lanes.
pub fn width_of(machine: &MachineFile, isa: &str) -> Option<Width> {
    let of_lanes = |lanes: f64, element_bytes: usize| match lanes * element_bytes as f64 {
        _ if lanes < 1.5 => Width::Scalar,
        ..24.0 => Width::Bits128,
        ..48.0 => Width::Bits256,
        _ => Width::Bits512,
    };
    if isa == ANY {
        // The processors that Kerncraft describes have two arithmetic pipelines.
        let peak = machine.peaks.iter().find(|peak| peak.isa == ANY)?;
        let per_lane = if peak.mix == "fma" { 4.0 } else { 2.0 };
        let lanes = peak.flops_per_second / machine.clock_hertz / per_lane;
        return Some(of_lanes(lanes, peak.precision.bytes()));
    }
    match machine.instructions.iter().find(|row| row.isa == isa) {
        Some(row) => Some(of_lanes(row.lanes.into(), row.precision.bytes())),
        None if isa.starts_with("scalar") => Some(Width::Scalar),
        None if isa.contains("512") => Some(Width::Bits512),
        None if isa.starts_with("avx") => Some(Width::Bits256),
        None => (isa.starts_with("sse") || isa == "neon").then_some(Width::Bits128),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_width_of_a_kerncraft_file_follows_from_its_peak() {
        let path = eaves_testkit::in_repository("tests/data/kerncraft-machine.yml");
        assert_eq!(width_of(&MachineFile::load(&path).unwrap(), ANY), Some(Width::Bits256));
    }
}
