//! The names that documents use for memory levels, precisions, vector widths, architectures and instruction sets.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use eaves_text::{ValueError, stored_as_text};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::open_enum::Named;

/// A level of the memory hierarchy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Cache(u32),
    Memory,
}

impl Named for Level {
    const ALL: &'static [Self] = &[Self::Cache(1), Self::Cache(2), Self::Cache(3), Self::Memory];

    /// The prefix of the level's figures in a report. At most three caches are simulated.
    fn name(self) -> &'static str {
        match self {
            Self::Cache(1) => "l1",
            Self::Cache(2) => "l2",
            Self::Cache(_) => "l3",
            Self::Memory => "mem",
        }
    }
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cache(level) => write!(f, "L{level}"),
            Self::Memory => f.write_str("MEM"),
        }
    }
}

impl FromStr for Level {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        match text.trim().to_lowercase().as_bytes() {
            b"mem" | b"memory" => Ok(Self::Memory),
            [b'l', digit @ b'1'..=b'9'] => Ok(Self::Cache(u32::from(digit - b'0'))),
            _ => Err(ValueError::new("expected a level: L1, L2, L3 and so on, or MEM")),
        }
    }
}

/// The precision of floating-point arithmetic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Precision {
    Double,
    Single,
}

impl Precision {
    pub const BOTH: [Self; 2] = [Self::Double, Self::Single];

    pub fn bytes(self) -> usize {
        match self {
            Self::Double => 8,
            Self::Single => 4,
        }
    }
}

impl Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Double => "double",
            Self::Single => "single",
        })
    }
}

impl FromStr for Precision {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        match text.trim().to_lowercase().as_str() {
            "double" | "dp" => Ok(Self::Double),
            "single" | "sp" | "float" => Ok(Self::Single),
            _ => Err(ValueError::new("expected double or single")),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    /// The architecture that eaves was built for.
    pub const HERE: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };
}

impl Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86_64 => "x86-64",
            Self::Aarch64 => "aarch64",
        })
    }
}

impl FromStr for Architecture {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        match text.trim().to_lowercase().as_str() {
            "x86-64" | "x86_64" | "x86" | "amd64" => Ok(Self::X86_64),
            "aarch64" | "arm64" => Ok(Self::Aarch64),
            _ => Err(ValueError::new("expected x86-64 or aarch64")),
        }
    }
}

/// An instruction set for floating-point arithmetic, ordered from narrow to wide vectors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

const ISA_NAMES: [(Isa, &str); 9] = [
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
        ISA_NAMES.into_iter().map(|(isa, _)| isa)
    }

    pub fn has_fma(self) -> bool {
        !matches!(self, Self::Scalar | Self::Sse | Self::Avx)
    }

    pub fn is_scalar(self) -> bool {
        self <= Self::ScalarFma
    }

    /// The architecture that has this instruction set, or `None` if both have it.
    pub fn arch(self) -> Option<Architecture> {
        (!self.is_scalar()).then_some(if self >= Self::Neon {
            Architecture::Aarch64
        } else {
            Architecture::X86_64
        })
    }
}

impl Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(ISA_NAMES[*self as usize].1)
    }
}

impl FromStr for Isa {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let bare = |name: &str| name.trim().to_lowercase().replace(['-', '_', '+'], "");
        let typed = match bare(text).as_str() {
            "avx2fma" | "avxfma" => "avx2".into(),
            "avx512f" | "avx512fma" => "avx512".into(),
            "sse2" | "sse4" => "sse".into(),
            other => other.to_owned(),
        };
        let found = ISA_NAMES.into_iter().find(|(_, name)| bare(name) == typed);
        found.map(|(isa, _)| isa).ok_or_else(|| {
            ValueError::new(format!("expected {}", ISA_NAMES.map(|(_, name)| name).join(", ")))
        })
    }
}

/// The width of a floating-point instruction's operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Width {
    Scalar,
    Bits128,
    Bits256,
    Bits512,
}

impl Width {
    /// All widths, the narrowest first.
    pub const ALL: [Self; 4] = [Self::Scalar, Self::Bits128, Self::Bits256, Self::Bits512];

    /// Its spelling in the names of quantities and in JSON.
    pub fn name(self) -> &'static str {
        ["scalar", "128", "256", "512"][self as usize]
    }

    /// Its spelling in text, such as `256-bit`.
    pub fn label(self) -> &'static str {
        ["scalar", "128-bit", "256-bit", "512-bit"][self as usize]
    }

    /// The number of elements in one operand.
    pub fn lanes(self, precision: Precision) -> f64 {
        let bytes = match self {
            Self::Scalar => precision.bytes(),
            Self::Bits128 => 16,
            Self::Bits256 => 32,
            Self::Bits512 => 64,
        };
        (bytes / precision.bytes()) as f64
    }
}

stored_as_text!(Level: "L1", Precision: "double", Architecture: "x86-64", Isa: "avx2");

macro_rules! schema_of_text {
    ($($type:ident: $schema:tt),*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schema_of_text!(
    Level: {"type": "string", "pattern": "^(L[0-9]+|MEM)$"},
    Precision: {"enum": Precision::BOTH},
    Architecture: {"enum": [Architecture::X86_64, Architecture::Aarch64]},
    Isa: {"enum": Isa::all().collect::<Vec<_>>()}
);
