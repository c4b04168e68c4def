//! Generated code, with what is needed to call it and to read its results.

use crate::frame::Slot;
use crate::kernel::Binary;
use crate::program::Program;
use crate::{Frame, Target};

/// A C function that takes a pointer to a [`Frame`].
#[derive(Clone)]
pub struct Code {
    pub bytes: Vec<u8>,
    pub(crate) program: Program,
    pub(crate) frame: Box<Frame>,
    /// Each reduction's operator, and its accumulators.
    pub(crate) reductions: Vec<(Binary, std::ops::Range<usize>)>,
    /// Iterations in one trip of the main loop.
    pub block_iterations: usize,
}

impl Code {
    pub fn target(&self) -> Target {
        self.program.target
    }

    /// With its scalars set and its reductions at their start. The caller sets the arrays.
    pub fn frame(&self) -> Box<Frame> {
        self.frame.clone()
    }

    pub fn accumulators(&self) -> usize {
        self.reductions.iter().map(|(_, accumulators)| accumulators.len()).sum()
    }

    /// The value of each reduction after a run.
    pub fn results(&self, frame: &Frame) -> Vec<f64> {
        let result =
            |(number, (operator, accumulators)): (usize, &(Binary, std::ops::Range<usize>))| {
                let slots =
                    accumulators.clone().map(Slot::Accumulator).chain([Slot::Remainder(number)]);
                let parts = slots.flat_map(|slot| frame.lanes(slot, self.program.precision));
                parts.fold(operator.identity(), |total, part| operator.apply(total, part))
            };
        self.reductions.iter().enumerate().map(result).collect()
    }

    /// The main loop, as the GNU assembler reads it.
    pub fn listing(&self) -> Vec<String> {
        let mut encoded = self.program.encode(true);
        encoded.text.drain(encoded.main_lines).collect()
    }
}
