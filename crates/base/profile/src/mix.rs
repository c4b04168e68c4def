//! The floating-point instruction mix: arithmetic by precision and vector width.

use std::ops::{AddAssign, Index, IndexMut};

use eaves_result::{Precision, Width};
use serde::{Deserialize, Serialize};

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

impl Arithmetic {
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            instructions: factor * self.instructions,
            fmas: factor * self.fmas,
            divisions: factor * self.divisions,
            square_roots: factor * self.square_roots,
            flops: factor * self.flops,
        }
    }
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
