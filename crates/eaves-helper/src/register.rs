//! The model-specific registers that the helper may access.

use serde::{Deserialize, Serialize};

/// A register that holds clock ratios or prefetcher switches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Register {
    PlatformInfo,
    TurboRatios,
    TurboRatios1,
    TurboRatios2,
    EfficiencyTurboRatios,
    IntelPrefetch,
    AmdPrefetch,
}

impl Register {
    pub fn address(self) -> u32 {
        match self {
            Self::PlatformInfo => 0xce,
            Self::TurboRatios => 0x1ad,
            Self::TurboRatios1 => 0x1ae,
            Self::TurboRatios2 => 0x1af,
            Self::EfficiencyTurboRatios => 0x650,
            Self::IntelPrefetch => 0x1a4,
            Self::AmdPrefetch => 0xc000_0108,
        }
    }
}
