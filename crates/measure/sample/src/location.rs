//! The place of a sampled instruction.

/// Where a sampled instruction is, independently of the address at which its file was mapped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// At an offset in a file. `file` is an index in [`crate::Samples::files`].
    InFile { file: usize, offset: u64 },
    /// In memory that no file backs.
    Generated { address: u64 },
}

impl Location {
    pub fn is_generated(self) -> bool {
        matches!(self, Self::Generated { .. })
    }
}
