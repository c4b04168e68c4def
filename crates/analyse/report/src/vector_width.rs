//! How wide the vectors of each ISA in a machine file are.

use eaves_machine::MachineFile;
use eaves_shared_counts::Width;

/// The ISA of a file of Kerncraft's, which gives only the peak.
const ANY: &str = "any";

/// `None` for an ISA whose name does not tell, such as SVE, unless the file gives its lanes.
pub fn width_of(machine: &MachineFile, isa: &str) -> Option<Width> {
    let of_lanes = |lanes: f64, element_bytes: usize| match lanes * element_bytes as f64 {
        _ if lanes < 1.5 => Width::Scalar,
        ..24.0 => Width::Bits128,
        ..48.0 => Width::Bits256,
        _ => Width::Bits512,
    };
    if isa == ANY {
        // The processors that Kerncraft describes have two pipes for arithmetic.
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
    use crate::Ceilings;

    /// A core with NEON, and with SVE of so many lanes of doubles if the file says.
    fn widest(lanes: Option<u32>) -> Option<Width> {
        let peak = |isa| {
            format!(
                "{{ isa = '{isa}', precision = 'double', mix = 'fma', cores = 1, rate = '40 GFLOP/s' }}"
            )
        };
        let fma = lanes.map_or(String::new(), |lanes| {
            format!("{{ operation = 'fma', isa = 'sve', precision = 'double', lanes = {lanes}, per_cycle = 2 }}")
        });
        let text = format!(
            "name = 'Arm'\nclock = '2.5 GHz'\npeaks = [{}, {}]\ninstructions = [{fma}]\n\
             topology = {{ sockets = 1, numa_nodes = 1, cores = 1, threads_per_core = 1 }}",
            peak("neon"),
            peak("sve"),
        );
        Ceilings::new(MachineFile::parse("test", &text).unwrap(), None).widest()
    }

    #[test]
    fn sve_is_as_wide_as_the_file_says_and_else_there_is_no_peak() {
        assert_eq!(
            [Some(2), Some(4), Some(8), None].map(widest),
            [Some(Width::Bits128), Some(Width::Bits256), Some(Width::Bits512), None]
        );
    }

    #[test]
    fn the_width_of_a_file_of_kerncrafts_follows_from_its_peak() {
        let path = eaves_testkit::in_repository("tests/data/kerncraft-machine.yml");
        assert_eq!(width_of(&MachineFile::load(&path).unwrap(), ANY), Some(Width::Bits256));
    }
}
