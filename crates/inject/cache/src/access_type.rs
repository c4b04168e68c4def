//! The kinds of memory access.

/// What a memory access does to the caches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccessType {
    Load,
    Store,
    /// A read-modify-write of the same bytes.
    Modify,
    /// A string instruction's store, which allocates whole lines without loading them.
    Fill,
    /// A non-temporal store.
    NonTemporalStore,
    /// A flush, which writes the line to memory if it is dirty, and invalidates it.
    Flush,
}

impl AccessType {
    /// Whether this is an ordinary load or store.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Load | Self::Store | Self::Modify)
    }
}
