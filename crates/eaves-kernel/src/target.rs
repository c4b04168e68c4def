//! Instruction sets.

use std::fmt;
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arch {
    X86,
    Arm,
}

/// From narrow to wide.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    Scalar,
    ScalarFma,
    Sse,
    SseFma,
    Avx,
    Avx2,
    Avx512,
    Neon,
    Sve,
}

const NAMES: [(Isa, &str); 9] = [
    (Isa::Scalar, "scalar"),
    (Isa::ScalarFma, "scalar-fma"),
    (Isa::Sse, "sse"),
    (Isa::SseFma, "sse-fma"),
    (Isa::Avx, "avx"),
    (Isa::Avx2, "avx2"),
    (Isa::Avx512, "avx512"),
    (Isa::Neon, "neon"),
    (Isa::Sve, "sve"),
];

impl Isa {
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(isa, _)| isa)
    }

    pub fn has_fma(self) -> bool {
        !matches!(self, Self::Scalar | Self::Sse | Self::Avx)
    }

    pub fn is_scalar(self) -> bool {
        self <= Self::ScalarFma
    }

    /// `None` where both architectures have it.
    pub fn arch(self) -> Option<Arch> {
        (!self.is_scalar()).then_some(if self >= Self::Neon { Arch::Arm } else { Arch::X86 })
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}

impl serde::Serialize for Isa {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl FromStr for Isa {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = |name: &str| name.trim().to_lowercase().replace(['-', '_', '+'], "");
        let typed = match bare(text).as_str() {
            "avx2fma" | "avxfma" => "avx2".into(),
            "avx512f" | "avx512fma" => "avx512".into(),
            "sse2" | "sse4" => "sse".into(),
            other => other.to_owned(),
        };
        let found = NAMES.into_iter().find(|(_, name)| bare(name) == typed);
        found
            .map(|(isa, _)| isa)
            .ok_or(format!("expected {}", NAMES.map(|(_, name)| name).join(", ")))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub arch: Arch,
    pub isa: Isa,
    /// Code for SVE is made for one vector length.
    pub sve_bytes: usize,
}

impl Target {
    pub fn lanes(self, precision: crate::Precision) -> usize {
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
        if self.arch == Arch::Arm || self.isa == Isa::Avx512 { 32 } else { 16 }
    }
}
