//! The knobs: every file and register that the helper ever writes. Paths consist of fixed words and
//! numbers.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kernel::{Kernel, explain};
use crate::prefetcher::Prefetcher;
use crate::protocol::Gauge;
use crate::refusal::Refusal;
use crate::register::Register;

pub const CPU: &str = "sys/devices/system/cpu";
pub const UNCORE: &str = "sys/devices/system/cpu/intel_uncore_frequency";

/// The variants are in the order in which they are written, because each may disturb those after
/// it. Their serialised names are stored in the journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Knob {
    Smt,
    Online(u32),
    NoTurbo,
    #[serde(rename = "least_percent")]
    MinPercent,
    Boost,
    PolicyBoost(u32),
    Governor(u32),
    Preference(u32),
    Limit(Clock, Bound),
    Speed(u32),
    Prefetcher(u32, Register, Prefetcher),
}

/// A clock that has a lower and an upper limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    Policy(u32),
    /// The uncore of a package and die.
    Package(u32, u32),
    /// A part of an uncore. A write to its package overwrites its limits.
    Fabric(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Max,
    Min,
}

pub fn policy_file(policy: u32, name: &str) -> String {
    format!("{CPU}/cpufreq/policy{policy}/{name}")
}

impl Clock {
    /// The file with the current limit or, with `of_hardware`, the one with the hardware's limit.
    pub fn file(self, bound: Bound, of_hardware: bool) -> String {
        let bound = if bound == Bound::Max { "max" } else { "min" };
        let (core, uncore) = if of_hardware { ("cpuinfo", "initial_") } else { ("scaling", "") };
        match self {
            Self::Policy(policy) => policy_file(policy, &format!("{core}_{bound}_freq")),
            Self::Package(package, die) => {
                format!("{UNCORE}/package_{package:02}_die_{die:02}/{uncore}{bound}_freq_khz")
            }
            Self::Fabric(number) => format!("{UNCORE}/uncore{number:02}/{uncore}{bound}_freq_khz"),
        }
    }
}

impl Knob {
    fn path(self) -> String {
        match self {
            Self::Smt => format!("{CPU}/smt/control"),
            Self::Online(cpu) => format!("{CPU}/cpu{cpu}/online"),
            Self::NoTurbo => format!("{CPU}/intel_pstate/no_turbo"),
            Self::MinPercent => format!("{CPU}/intel_pstate/min_perf_pct"),
            Self::Boost => format!("{CPU}/cpufreq/boost"),
            Self::PolicyBoost(policy) => policy_file(policy, "boost"),
            Self::Governor(policy) => policy_file(policy, "scaling_governor"),
            Self::Preference(policy) => policy_file(policy, "energy_performance_preference"),
            Self::Limit(clock, bound) => clock.file(bound, false),
            Self::Speed(policy) => policy_file(policy, "scaling_setspeed"),
            Self::Prefetcher(cpu, register, _) => Gauge::Register { cpu, register }.path(),
        }
    }

    pub fn read(self, kernel: &dyn Kernel) -> Result<String, Refusal> {
        let text = match self {
            Self::Prefetcher(cpu, register, which) => {
                (kernel.read_register(cpu, register)).map(|value| {
                    if value & which.disable_bit(register) == 0 { "on" } else { "off" }.into()
                })
            }
            _ => kernel.read(&self.path()),
        };
        text.map_err(|error| explain("read", &self.path(), &error))
    }

    pub fn write(self, kernel: &dyn Kernel, text: &str) -> Result<(), Refusal> {
        let written = match self {
            Self::Prefetcher(cpu, register, which) => {
                kernel.read_register(cpu, register).and_then(|value| {
                    let bit = which.disable_bit(register);
                    kernel.write_register(
                        cpu,
                        register,
                        if text == "on" { value & !bit } else { value | bit },
                    )
                })
            }
            _ => kernel.write(&self.path(), text),
        };
        written.map_err(|error| explain(&format!("write {text} to"), &self.path(), &error))
    }

    /// Whether a write is a frequency QoS request. The kernel applies those later, and the file
    /// then shows the resulting limit, not the requested one.
    pub fn is_qos_request(self) -> bool {
        matches!(self, Self::Limit(Clock::Policy(_), _))
    }
}

impl fmt::Display for Knob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prefetcher(cpu, _, which) => write!(f, "the prefetcher {which:?} of CPU {cpu}"),
            _ => write!(f, "/{}", self.path()),
        }
    }
}
