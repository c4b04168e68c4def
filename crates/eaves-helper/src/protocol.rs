//! The requests that a caller can make. They hold numbers and fixed choices but never text, so a
//! caller cannot name a path or a register.

use serde::{Deserialize, Serialize};

use crate::prefetcher::Prefetcher;
use crate::refusal::Refusal;
use crate::register::Register;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    /// Reads values that only root may read.
    Read(Vec<Gauge>),
    /// Applies all of the settings or none. They last until the connection ends, unless `Keep`
    /// follows.
    Set(Vec<Setting>),
    /// Lets this connection's changes outlast it.
    Keep,
    /// Undoes this connection's changes.
    Undo,
    /// Undoes the changes of connections whose helper process has died.
    Recover,
    /// Undoes every recorded change.
    Restore,
    /// Drops the record, and leaves the machine as it is.
    Forget,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// The answer to `Read`, with one value for each gauge.
    Values(Vec<Result<u64, Refusal>>),
    Done {
        warnings: Vec<String>,
    },
}

/// One change to the machine.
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

/// A cpufreq governor.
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

/// A number that the kernel lets only root read.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Gauge {
    /// The microjoules of a powercap zone, or of one of its subzones.
    Powercap {
        zone: u32,
        part: Option<u32>,
    },
    /// The microjoules of an hwmon energy sensor.
    Hwmon {
        chip: u32,
        sensor: u32,
    },
    Register {
        cpu: u32,
        register: Register,
    },
}

impl Gauge {
    /// The gauge's file, relative to `/`.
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
