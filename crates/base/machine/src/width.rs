//! Finds the vector width of each ISA in a machine file.

use eaves_result::{Isa, Precision, Width};

use crate::file::MachineFile;
use crate::names::{IsaName, Mix};

/// The processors that Kerncraft describes have this many arithmetic pipelines.
const KERNCRAFT_PIPELINES: f64 = 2.0;

impl MachineFile {
    /// The width of an ISA's vectors. The lanes of its instruction rows decide, or else its name.
    /// Returns `None` for an ISA of variable width, such as SVE, unless the file gives its lanes.
    pub fn vector_width(&self, isa: &IsaName) -> Option<Width> {
        let row = self.instructions.iter().find(|row| row.isa == *isa);
        match (isa, row) {
            (IsaName::Any, _) => self.width_from_peak(),
            (_, Some(row)) => Some(nearest_width(row.lanes.into(), row.precision)),
            (IsaName::Known(isa), None) => fixed_width(*isa),
            (IsaName::Other(name), None) => guessed_width(name),
        }
    }

    /// Kerncraft's files give no lanes, so the width follows from the FLOPs per cycle.
    fn width_from_peak(&self) -> Option<Width> {
        let peak = self.peaks.iter().find(|peak| peak.isa == IsaName::Any)?;
        let mix = if peak.mix == Mix::Fma { Mix::Fma } else { Mix::MulAdd };
        let flops_per_cycle = peak.flops_per_second / self.clock_hertz;
        let lanes = flops_per_cycle / (KERNCRAFT_PIPELINES * mix.flops_per_lane());
        Some(nearest_width(lanes, peak.precision))
    }
}

fn nearest_width(lanes: f64, precision: Precision) -> Width {
    match lanes * precision.bytes() as f64 {
        _ if lanes < 1.5 => Width::Scalar,
        ..24.0 => Width::Bits128,
        ..48.0 => Width::Bits256,
        _ => Width::Bits512,
    }
}

fn fixed_width(isa: Isa) -> Option<Width> {
    match isa {
        Isa::Scalar | Isa::ScalarFma => Some(Width::Scalar),
        Isa::Sse | Isa::SseFma | Isa::Neon => Some(Width::Bits128),
        Isa::Avx | Isa::Avx2 => Some(Width::Bits256),
        Isa::Avx512 => Some(Width::Bits512),
        Isa::Sve => None,
    }
}

/// The width that a name such as `sse4.2` or `avx-512` suggests.
fn guessed_width(name: &str) -> Option<Width> {
    match name {
        _ if name.starts_with("scalar") => Some(Width::Scalar),
        _ if name.contains("512") => Some(Width::Bits512),
        _ if name.starts_with("avx") => Some(Width::Bits256),
        _ => name.starts_with("sse").then_some(Width::Bits128),
    }
}
