//! The floating-point instruction mix: arithmetic by precision and vector width.

use std::ops::{AddAssign, Index, IndexMut};

use eaves_result::Precision;
use serde::{Deserialize, Serialize};

/// The width of a floating-point instruction's operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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

/// The executed arithmetic of one precision and width.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Arithmetic {
    /// All arithmetic instructions, including those of the next three fields.
    pub instructions: f64,
    pub fmas: f64,
    pub divisions: f64,
    pub square_roots: f64,
    pub flops: f64,
}

impl AddAssign for Arithmetic {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.fmas += other.fmas;
        self.divisions += other.divisions;
        self.square_roots += other.square_roots;
        self.flops += other.flops;
    }
}

/// The arithmetic of every precision and width. It is indexed by a pair of the two.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InstructionMix([[Arithmetic; Width::ALL.len()]; Precision::BOTH.len()]);

#[derive(Debug, Clone, Copy)]
pub struct MixEntry {
    pub precision: Precision,
    pub width: Width,
    pub arithmetic: Arithmetic,
}

impl InstructionMix {
    pub fn entries(&self) -> impl Iterator<Item = MixEntry> {
        Precision::BOTH.into_iter().flat_map(move |precision| {
            Width::ALL.map(|width| MixEntry {
                precision,
                width,
                arithmetic: self[(precision, width)],
            })
        })
    }

    pub fn instructions(&self) -> f64 {
        self.entries().map(|entry| entry.arithmetic.instructions).sum()
    }

    pub fn flops(&self) -> f64 {
        self.entries().map(|entry| entry.arithmetic.flops).sum()
    }

    /// The FLOPs of one precision, at all widths.
    pub fn flops_of(&self, precision: Precision) -> f64 {
        Width::ALL.into_iter().map(|width| self[(precision, width)].flops).sum()
    }

    /// The arithmetic of one width, in both precisions.
    pub fn of_width(&self, width: Width) -> Arithmetic {
        let mut sum = self[(Precision::Double, width)];
        sum += self[(Precision::Single, width)];
        sum
    }

    /// The width that does the most FLOPs, if there are any.
    pub fn main_width(&self) -> Option<Width> {
        let flops = |width| self.of_width(width).flops;
        let used = Width::ALL.into_iter().filter(|&width| flops(width) > 0.0);
        used.max_by(|&a, &b| flops(a).total_cmp(&flops(b)))
    }

    /// The percentage of the FLOPs that vector instructions do, if there are any FLOPs.
    pub fn vectorisation(&self) -> Option<f64> {
        let (all, scalar) = (self.flops(), self.of_width(Width::Scalar).flops);
        (all > 0.0).then(|| 100.0 * (all - scalar) / all)
    }
}

impl Index<(Precision, Width)> for InstructionMix {
    type Output = Arithmetic;

    fn index(&self, (precision, width): (Precision, Width)) -> &Arithmetic {
        &self.0[precision as usize][width as usize]
    }
}

impl IndexMut<(Precision, Width)> for InstructionMix {
    fn index_mut(&mut self, (precision, width): (Precision, Width)) -> &mut Arithmetic {
        &mut self.0[precision as usize][width as usize]
    }
}
