//! All that a caller can say. A request holds numbers and choices, and never text, so no caller
//! names a path or a register.

use serde::{Deserialize, Serialize};

use crate::{Prefetcher, Refusal};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    Read(Vec<Gauge>),
    /// All or none. They last until the connection ends, unless `Keep` follows.
    Set(Vec<Setting>),
    /// Lets this connection's changes outlast it.
    Keep,
    /// Takes back this connection's changes.
    Undo,
    /// Takes back the changes of connections that have died.
    Recover,
    /// Takes back every recorded change.
    Restore,
    /// Drops the record, and leaves the machine as it is.
    Forget,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Values(Vec<Result<u64, Refusal>>),
    Done { warnings: Vec<String> },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Setting {
    Smt { on: bool },
    Turbo { on: bool },
    Governor { policy: u32, governor: Governor },
    Limits { policy: u32, min_khz: u32, max_khz: u32 },
    Uncore { package: u32, die: u32, min_khz: u32, max_khz: u32 },
    Prefetcher { cpu: u32, which: Prefetcher, on: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Governor {
    Performance,
    Powersave,
    Schedutil,
    Ondemand,
    Conservative,
    Userspace,
}

impl Governor {
    pub const ALL: [Self; 6] = [
        Self::Performance,
        Self::Powersave,
        Self::Schedutil,
        Self::Ondemand,
        Self::Conservative,
        Self::Userspace,
    ];

    /// The kernel's name for the governor.
    pub fn name(self) -> &'static str {
        match self {
            Self::Performance => "performance",
            Self::Powersave => "powersave",
            Self::Schedutil => "schedutil",
            Self::Ondemand => "ondemand",
            Self::Conservative => "conservative",
            Self::Userspace => "userspace",
        }
    }
}

/// A number that the kernel shows to root alone.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Gauge {
    /// Microjoules of a powercap zone, or of a part of it.
    Powercap {
        zone: u32,
        part: Option<u32>,
    },
    /// Microjoules.
    Hwmon {
        chip: u32,
        sensor: u32,
    },
    Register {
        cpu: u32,
        register: Register,
    },
}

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

impl Gauge {
    /// Relative to `/`.
    pub fn path(self) -> String {
        const RAPL: &str = "sys/class/powercap/intel-rapl";
        match self {
            Self::Powercap { zone, part: None } => format!("{RAPL}:{zone:x}/energy_uj"),
            Self::Powercap { zone, part: Some(part) } => {
                format!("{RAPL}:{zone:x}:{part:x}/energy_uj")
            }
            Self::Hwmon { chip, sensor } => {
                format!("sys/class/hwmon/hwmon{chip}/energy{sensor}_input")
            }
            Self::Register { cpu, .. } => format!("dev/cpu/{cpu}/msr"),
        }
    }
}
