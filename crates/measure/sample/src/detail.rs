//! How much a sampler records.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only the instruction of each sample in user space.
    Places,
    /// Call stacks and the time outside user space too.
    Stacks,
    /// The same where nothing else is measured, so that samples may be rarer and cost less.
    StacksAlone,
}
