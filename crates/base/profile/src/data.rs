//! The program's arrays, and which code uses them.

use serde::{Deserialize, Serialize};

use crate::code::SourceLocation;
use crate::counts::Counts;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Data {
    pub arrays: Vec<Array>,
    pub uses: Vec<ArrayUse>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Array {
    /// The large heap blocks of one call stack. `stack` is an index in `Stacks::allocations`.
    Allocation {
        stack: usize,
        bytes: u64,
        frees: u64,
    },
    /// A global or static variable. `source` is its declaration, if that has been looked up.
    Variable {
        name: String,
        module: usize,
        address: u64,
        bytes: u64,
        source: SourceLocation,
    },
    /// What a mapped file has apart from its variables.
    File(String),
    Stacks,
    /// The rest of the main heap.
    Heap,
    Other,
}

/// What some code did to one array in a sample of the trace. Only its shares of the code's counts matter.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ArrayUse {
    pub code: usize,
    pub array: usize,
    /// Only the bytes of accesses and the caches' traffic are counted.
    pub counts: Counts,
    /// The relative error of its shares. It is 0 if its instructions were never seen to use another array.
    pub error: f64,
}
