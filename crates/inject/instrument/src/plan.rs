//! The code to insert into a basic block, on either architecture.

use alloc::vec::Vec;

use eaves_shared_counts::UnclassifiedKind;

/// Machine code to insert. `T` is a byte on x86-64, and an instruction word on AArch64.
#[derive(Debug, PartialEq, Eq)]
pub struct Insertion<T = u8> {
    /// The index of the instruction that the code precedes, or the block's length for its end.
    pub before: usize,
    pub code: Vec<T>,
}

/// An instruction whose effect on an enabled counter is unknown.
#[derive(Debug, PartialEq, Eq)]
pub struct Unclassified {
    /// The instruction's index in its block.
    pub index: usize,
    pub gap: UnclassifiedKind,
}

/// The counting code for one block.
#[derive(Default)]
pub struct Plan<T = u8> {
    pub insertions: Vec<Insertion<T>>,
    pub unclassified: Vec<Unclassified>,
}
