//! The argument block of generated code: its array pointers, its scalars, and space for its
//! results.

use std::mem::offset_of;

use eaves_result::Precision;

use crate::kernel::Kernel;

/// The number of general-purpose registers that x86-64 has free for pointers.
pub(crate) const MAX_POINTERS: usize = 12;
pub(crate) const MAX_CONSTANTS: usize = 32;
pub(crate) const MAX_REDUCTIONS: usize = 8;
const MAX_ACCUMULATORS: usize = 32;
/// The size of the longest SVE vector.
const SLOT_BYTES: usize = 256;

/// One vector-sized slot in the frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    /// A mask of the sign bits, for negation.
    Sign,
    /// A mask of all other bits, for the absolute value.
    Magnitude,
    /// The save area for callee-saved registers.
    Saved,
    Constant(usize),
    /// A reduction's partial result from the scalar peel and remainder loops.
    Remainder(usize),
    Accumulator(usize),
}

const SLOTS: usize = 3 + MAX_CONSTANTS + MAX_REDUCTIONS + MAX_ACCUMULATORS;

impl Slot {
    fn index(self) -> usize {
        match self {
            Self::Sign => 0,
            Self::Magnitude => 1,
            Self::Saved => 2,
            Self::Constant(number) => 3 + number,
            Self::Remainder(number) => 3 + MAX_CONSTANTS + number,
            Self::Accumulator(number) => 3 + MAX_CONSTANTS + MAX_REDUCTIONS + number,
        }
    }

    pub fn offset(self) -> i64 {
        (offset_of!(Frame, slots) + self.index() * SLOT_BYTES) as i64
    }
}

#[repr(C, align(256))]
#[derive(Clone)]
struct Vector([u8; SLOT_BYTES]);

/// The memory that generated code reads its arguments from and writes its results to.
#[repr(C)]
#[derive(Clone)]
pub struct Frame {
    /// The address of element 0 of each array.
    pub arrays: [usize; MAX_POINTERS],
    /// The number of passes over the arrays, which must be at least 1. The code counts it down.
    pub passes: u64,
    /// The save area for the caller's floating-point control register.
    modes: u64,
    slots: [Vector; SLOTS],
}

impl Frame {
    pub(crate) const PASSES: i64 = offset_of!(Frame, passes) as i64;
    pub(crate) const MODES: i64 = offset_of!(Frame, modes) as i64;

    /// `accumulators` holds the index of the reduction that each accumulator belongs to.
    pub(crate) fn new(kernel: &Kernel, accumulators: &[usize]) -> Box<Self> {
        let mut frame = Self::blank(kernel.precision);
        let mut fill = |slot, value| frame.fill(slot, kernel.precision, value);
        kernel.constants.iter().enumerate().for_each(|(n, &value)| fill(Slot::Constant(n), value));
        let identity = |reduction: usize| kernel.reductions[reduction].identity();
        (0..kernel.reductions.len()).for_each(|n| fill(Slot::Remainder(n), identity(n)));
        accumulators
            .iter()
            .enumerate()
            .for_each(|(n, &of)| fill(Slot::Accumulator(n), identity(of)));
        frame
    }

    pub(crate) fn blank(precision: Precision) -> Box<Self> {
        let slots = std::array::from_fn(|_| Vector([0; SLOT_BYTES]));
        let mut frame = Box::new(Self { arrays: [0; MAX_POINTERS], passes: 1, modes: 0, slots });
        frame.fill(Slot::Sign, precision, -0.0);
        frame.slots[Slot::Magnitude.index()].0 =
            frame.slots[Slot::Sign.index()].0.map(|byte| !byte);
        frame
    }

    pub(crate) fn fill(&mut self, slot: Slot, precision: Precision, value: f64) {
        let bytes = &mut self.slots[slot.index()].0;
        match precision {
            Precision::Double => bytes.as_chunks_mut().0.fill(value.to_ne_bytes()),
            Precision::Single => bytes.as_chunks_mut().0.fill((value as f32).to_ne_bytes()),
        }
    }

    pub(crate) fn lanes(&self, slot: Slot, precision: Precision) -> Vec<f64> {
        let bytes = &self.slots[slot.index()].0;
        match precision {
            Precision::Double => {
                bytes.as_chunks().0.iter().map(|&lane| f64::from_ne_bytes(lane)).collect()
            }
            Precision::Single => {
                bytes.as_chunks().0.iter().map(|&lane| f32::from_ne_bytes(lane).into()).collect()
            }
        }
    }
}
