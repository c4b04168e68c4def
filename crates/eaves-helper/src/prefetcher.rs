//! The register bit that switches each prefetcher. Nothing is written on a processor that is not
//! listed here.

use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;
use crate::register::Register;

/// A hardware prefetcher. `docs/control.md` gives the vendors' names and bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prefetcher {
    L1Stream,
    L1Stride,
    L1Region,
    L2Stream,
    L2Adjacent,
    L2UpDown,
    L2Adaptive,
}

use Prefetcher::*;

impl Prefetcher {
    /// The mask of the bit that turns the prefetcher off when it is set.
    pub(crate) fn disable_bit(self, register: Register) -> u64 {
        1 << match (register, self) {
            (Register::AmdPrefetch, L1Stream) | (Register::IntelPrefetch, L2Stream) => 0,
            (Register::AmdPrefetch, L1Stride) | (_, L2Adjacent) => 1,
            (_, L1Region | L1Stream) => 2,
            (_, L2Stream | L1Stride) => 3,
            (_, L2UpDown | L2Adaptive) => 5,
        }
    }
}

/// The identity of the first CPU in `/proc/cpuinfo`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Processor {
    pub vendor: String,
    pub family: u32,
    pub model: u32,
    pub is_virtual: bool,
}

/// The prefetchers of one core.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prefetchers {
    pub register: Register,
    pub present: &'static [Prefetcher],
}

/// Intel's models in family 6, from Nehalem to Rocket Lake.
const CORE: [u32; 35] = [
    0x1a, 0x1e, 0x1f, 0x2e, 0x25, 0x2c, 0x2f, 0x2a, 0x2d, 0x3a, 0x3e, 0x3c, 0x3f, 0x45, 0x46, 0x3d,
    0x47, 0x4f, 0x56, 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6, 0x66, 0x6a, 0x6c, 0x7d, 0x7e, 0x9d,
    0x8c, 0x8d, 0xa7,
];
/// The models from Alder Lake and Sapphire Rapids on.
const GOLDEN_COVE: [u32; 11] = [0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac, 0x8f, 0xcf, 0xad, 0xae];
/// The models that have only efficiency cores, from Gracemont on.
const GRACEMONT: [u32; 3] = [0xbe, 0xaf, 0xb6];

impl Processor {
    pub fn parse(cpuinfo: &str) -> Self {
        let field = |wanted: &str| {
            let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
            fields.find(|(name, _)| name.trim() == wanted).map_or("", |(_, value)| value.trim())
        };
        Self {
            vendor: field("vendor_id").into(),
            family: field("cpu family").parse().unwrap_or_default(),
            model: field("model").parse().unwrap_or_default(),
            is_virtual: field("flags").split_whitespace().any(|flag| flag == "hypervisor"),
        }
    }

    /// The model number, if the processor belongs to Intel's family 6.
    pub fn intel_model(&self) -> Option<u32> {
        (self.vendor == "GenuineIntel" && self.family == 6).then_some(self.model)
    }

    pub fn prefetchers(&self, is_efficiency_core: bool) -> Result<Prefetchers, Refusal> {
        if self.is_virtual {
            let cause = "this is a virtual machine, and hypervisors do not expose the prefetchers";
            return Err(Refusal::new(cause, "run on bare metal"));
        }
        let intel = |present| Ok(Prefetchers { register: Register::IntelPrefetch, present });
        match self.intel_model() {
            Some(model) if CORE.contains(&model) => {
                intel(&[L1Stream, L1Stride, L2Stream, L2Adjacent])
            }
            Some(model) if GOLDEN_COVE.contains(&model) && !is_efficiency_core => {
                intel(&[L1Stream, L1Stride, L2Stream, L2Adjacent, L2Adaptive])
            }
            Some(model) if GOLDEN_COVE.contains(&model) || GRACEMONT.contains(&model) => {
                intel(&[L1Stream, L1Stride, L2Stream, L2Adaptive])
            }
            // These families are Zen 3 to Zen 5.
            _ if self.vendor == "AuthenticAMD" && matches!(self.family, 0x19 | 0x1a) => {
                Ok(Prefetchers {
                    register: Register::AmdPrefetch,
                    present: &[L1Stream, L1Stride, L1Region, L2Stream, L2UpDown],
                })
            }
            _ => Err(Refusal::new(
                "eaves knows no documented prefetcher switches for this processor",
                "switch them in the firmware's settings",
            )),
        }
    }
}

impl Prefetchers {
    pub fn is_on(self, which: Prefetcher, register_value: u64) -> bool {
        register_value & which.disable_bit(self.register) == 0
    }
}
