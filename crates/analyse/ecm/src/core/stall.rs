//! The reasons for which a core waits although it has free ports.

use eaves_profile::snippets::Step;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stall {
    /// A loop-carried dependency chain of arithmetic.
    Chain,
    Misprediction,
    FailedForwarding,
    /// Cache misses that no prefetcher hides. Curing them cures their TLB misses too.
    Latency,
    Tlb,
}

impl Stall {
    pub const ALL: [Self; 5] =
        [Self::Chain, Self::Misprediction, Self::FailedForwarding, Self::Latency, Self::Tlb];

    pub fn affects(self, step: &Step, is_carried: bool) -> bool {
        match self {
            Self::Chain => is_carried,
            Self::Misprediction => step.is_mispredicted,
            Self::FailedForwarding => step.is_blocked,
            Self::Latency => step.missed_levels != 0,
            Self::Tlb => step.misses_tlb,
        }
    }
}
