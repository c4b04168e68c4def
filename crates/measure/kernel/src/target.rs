//! Instruction sets.

use eaves_result::{Architecture, Isa};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub arch: Architecture,
    pub isa: Isa,
    /// Code for SVE is made for one vector length.
    pub sve_bytes: usize,
}

impl Target {
    pub fn lanes(self, precision: eaves_result::Precision) -> usize {
        let bytes = match self.isa {
            Isa::Scalar | Isa::ScalarFma => precision.bytes(),
            Isa::Sse | Isa::SseFma | Isa::Neon => 16,
            Isa::Avx | Isa::Avx2 => 32,
            Isa::Avx512 => 64,
            Isa::Sve => self.sve_bytes,
        };
        bytes / precision.bytes()
    }

    /// Independent chains that keep the pipelines full: latencies of up to 6 or 12 cycles on two.
    pub(crate) fn chains(self) -> usize {
        usize::from(self.registers()) * 3 / 4
    }

    pub(crate) fn registers(self) -> u8 {
        if self.arch == Architecture::Aarch64 || self.isa == Isa::Avx512 { 32 } else { 16 }
    }
}
