//! The instruction set that code is generated for.

use eaves_result::{Architecture, Isa};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub arch: Architecture,
    pub isa: Isa,
    /// The SVE vector length, since SVE code is generated for one fixed length.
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

    /// The number of independent dependency chains that fill two pipelines. It covers a latency of
    /// 6 cycles with 16 registers, and of 12 with 32.
    pub(crate) fn chains(self) -> usize {
        usize::from(self.registers()) * 3 / 4
    }

    pub(crate) fn registers(self) -> u8 {
        if self.arch == Architecture::Aarch64 || self.isa == Isa::Avx512 { 32 } else { 16 }
    }
}
