//! Generated machine code, with what a caller needs to run it and to read its results.

use crate::encode::encode;
use crate::frame::{Frame, Slot};
use crate::kernel::Binary;
use crate::program::Program;
use crate::target::Target;

/// A reduction of the kernel, and the accumulator slots that hold its partial results.
#[derive(Clone)]
pub(crate) struct Reduction {
    pub operator: Binary,
    pub accumulators: std::ops::Range<usize>,
}

/// The machine code of a C function that takes a pointer to a [`Frame`].
#[derive(Clone)]
pub struct Code {
    pub bytes: Vec<u8>,
    pub(crate) program: Program,
    pub(crate) frame: Box<Frame>,
    pub(crate) reductions: Vec<Reduction>,
    /// The number of kernel iterations in one trip of the unrolled main loop.
    pub block_iterations: usize,
}

impl Code {
    pub fn target(&self) -> Target {
        self.program.target
    }

    /// Returns a frame with the scalars and reductions initialised. The caller sets the arrays.
    pub fn frame(&self) -> Box<Frame> {
        self.frame.clone()
    }

    /// The number of vector registers that hold partial results of reductions.
    pub fn accumulators(&self) -> usize {
        self.reductions.iter().map(|reduction| reduction.accumulators.len()).sum()
    }

    /// The value of each reduction after a run.
    pub fn results(&self, frame: &Frame) -> Vec<f64> {
        let result = |(number, Reduction { operator, accumulators }): (usize, &Reduction)| {
            let slots =
                accumulators.clone().map(Slot::Accumulator).chain([Slot::Remainder(number)]);
            let parts = slots.flat_map(|slot| frame.lanes(slot, self.program.precision));
            parts.fold(operator.identity(), |total, part| operator.apply(total, part))
        };
        self.reductions.iter().enumerate().map(result).collect()
    }

    /// Lists the main loop in the syntax of the GNU assembler.
    pub fn listing(&self) -> Vec<String> {
        let mut encoded = encode(&self.program, true);
        encoded.text.drain(encoded.main_lines).collect()
    }
}
