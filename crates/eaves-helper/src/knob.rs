//! Every place that is ever written. A path is made of fixed words and numbers.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kernel::explain;
use crate::{Gauge, Kernel, Prefetcher, Refusal, Register};

pub const CPU: &str = "sys/devices/system/cpu";
pub const UNCORE: &str = "sys/devices/system/cpu/intel_uncore_frequency";

/// In the order in which they are written, as each may disturb those after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Knob {
    Smt,
    Online(u32),
    NoTurbo,
    LeastPercent,
    Boost,
    PolicyBoost(u32),
    Governor(u32),
    Preference(u32),
    Limit(Clock, End),
    Speed(u32),
    Prefetcher(u32, Register, Prefetcher),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    Policy(u32),
    /// The uncore of a package and die.
    Package(u32, u32),
    /// A part of an uncore, which a write to its package overwrites.
    Fabric(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Max,
    Min,
}

pub fn policy_file(policy: u32, name: &str) -> String {
    format!("{CPU}/cpufreq/policy{policy}/{name}")
}

impl Clock {
    /// The file with a limit, or with what the hardware allows for it.
    pub fn file(self, end: End, of_hardware: bool) -> String {
        let end = if end == End::Max { "max" } else { "min" };
        let (core, uncore) = if of_hardware { ("cpuinfo", "initial_") } else { ("scaling", "") };
        match self {
            Self::Policy(policy) => policy_file(policy, &format!("{core}_{end}_freq")),
            Self::Package(package, die) => {
                format!("{UNCORE}/package_{package:02}_die_{die:02}/{uncore}{end}_freq_khz")
            }
            Self::Fabric(number) => format!("{UNCORE}/uncore{number:02}/{uncore}{end}_freq_khz"),
        }
    }
}

impl Knob {
    fn path(self) -> String {
        match self {
            Self::Smt => format!("{CPU}/smt/control"),
            Self::Online(cpu) => format!("{CPU}/cpu{cpu}/online"),
            Self::NoTurbo => format!("{CPU}/intel_pstate/no_turbo"),
            Self::LeastPercent => format!("{CPU}/intel_pstate/min_perf_pct"),
            Self::Boost => format!("{CPU}/cpufreq/boost"),
            Self::PolicyBoost(policy) => policy_file(policy, "boost"),
            Self::Governor(policy) => policy_file(policy, "scaling_governor"),
            Self::Preference(policy) => policy_file(policy, "energy_performance_preference"),
            Self::Limit(clock, end) => clock.file(end, false),
            Self::Speed(policy) => policy_file(policy, "scaling_setspeed"),
            Self::Prefetcher(cpu, register, _) => Gauge::Register { cpu, register }.path(),
        }
    }

    pub fn read(self, kernel: &dyn Kernel) -> Result<String, Refusal> {
        let text = match self {
            Self::Prefetcher(cpu, register, which) => (kernel.read_register(cpu, register))
                .map(|value| if value & which.switch(register) == 0 { "on" } else { "off" }.into()),
            _ => kernel.read(&self.path()),
        };
        text.map_err(|error| explain("read", &self.path(), &error))
    }

    pub fn write(self, kernel: &dyn Kernel, text: &str) -> Result<(), Refusal> {
        let written = match self {
            Self::Prefetcher(cpu, register, which) => {
                kernel.read_register(cpu, register).and_then(|value| {
                    let bit = which.switch(register);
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

    /// The kernel queues these, and shows what it has made of them and not what was asked.
    pub fn is_request(self) -> bool {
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
