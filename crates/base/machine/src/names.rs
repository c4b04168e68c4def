//! The names in a machine file's rows: ISAs, instruction mixes, operations and benchmark kernels.
//!
//! A file may use names that eaves does not know. They are kept, so that it is written back unchanged.

use std::fmt::{self, Display};

use eaves_result::{Isa, Named};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::fields;

macro_rules! named_enum {
    ($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)*
        }

        impl Named for $type {
            const ALL: &'static [Self] = &[$(Self::$variant),*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

named_enum! {
    /// The arithmetic instructions with which a peak was measured.
    Mix {
        Fma = "fma",
        /// One addition for each FMA, for cores that issue additions beside their FMAs.
        FmaAdd = "fma+add",
        /// One addition for each multiplication, for ISAs without FMA.
        MulAdd = "mul+add",
    }
}

named_enum! {
    /// A kind of instruction whose throughput and latency a machine file lists.
    Operation {
        Add = "add",
        Mul = "mul",
        Fma = "fma",
        Div = "div",
        Sqrt = "sqrt",
        Load = "load",
        Store = "store",
        IntegerLoad = "integer-load",
        IntegerStore = "integer-store",
    }
}

named_enum! {
    /// A streaming kernel with ordinary stores, whose cache-line traffic is known.
    Kernel {
        Load = "load",
        Store = "store",
        Update = "update",
        Copy = "copy",
        Daxpy = "daxpy",
        Stream = "stream",
        Triad = "triad",
    }
}

impl Mix {
    /// The mean number of FLOPs that one instruction does in each lane.
    pub fn flops_per_lane(self) -> f64 {
        match self {
            Self::Fma => 2.0,
            Self::FmaAdd => 1.5,
            Self::MulAdd => 1.0,
        }
    }
}

/// The cache lines that a kernel moves while it advances by one line in each array.
#[derive(Clone, Copy)]
pub(crate) struct KernelLines {
    /// The lines that are loaded, including write-allocates.
    pub loaded: f64,
    /// The dirty lines that are written back.
    pub written: f64,
    /// The lines that the kernel's reported rate counts.
    pub counted: f64,
}

impl Kernel {
    pub(crate) fn lines(self) -> KernelLines {
        let (loaded, written, counted) = match self {
            Self::Load => (1.0, 0.0, 1.0),
            Self::Store => (1.0, 1.0, 1.0),
            Self::Update => (1.0, 1.0, 2.0),
            Self::Copy => (2.0, 1.0, 2.0),
            Self::Daxpy => (2.0, 1.0, 3.0),
            Self::Stream => (3.0, 1.0, 3.0),
            Self::Triad => (4.0, 1.0, 4.0),
        };
        KernelLines { loaded, written, counted }
    }
}

/// The instruction set of a row.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum IsaName {
    Known(Isa),
    /// The ISA of the rows from a Kerncraft machine file, which names none.
    Any,
    /// Any other name. This includes other spellings of a known ISA, such as `avx-512`.
    Other(String),
}

const ANY_ISA: &str = "any";

impl IsaName {
    pub fn new(name: &str) -> Self {
        match Isa::all().find(|isa| isa.to_string() == name) {
            Some(isa) => Self::Known(isa),
            None if name == ANY_ISA => Self::Any,
            None => Self::Other(name.into()),
        }
    }
}

impl Display for IsaName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(isa) => isa.fmt(f),
            Self::Any => f.write_str(ANY_ISA),
            Self::Other(name) => f.write_str(name),
        }
    }
}

impl Serialize for IsaName {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for IsaName {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self::new(&fields::word(from)?))
    }
}
