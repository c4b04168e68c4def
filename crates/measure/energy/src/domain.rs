//! Energy and power: meters, the processor's limits, and a model fitted to a sweep.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Domain {
    Package,
    /// A part of the package.
    Cores,
    /// A part of the package.
    Graphics,
    Dram,
    /// The whole machine, or as much of it as its maker has wired up.
    Platform,
    /// Any other sensor, under its own name.
    Device,
}

impl Domain {
    pub fn name(self) -> &'static str {
        ["package", "cores", "graphics", "dram", "platform", "device"][self as usize]
    }
}

/// In the order of preference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Perf,
    Powercap,
    Hwmon,
}

impl Source {
    pub const ALL: [Self; 3] = [Self::Perf, Self::Powercap, Self::Hwmon];

    pub fn name(self) -> &'static str {
        ["perf", "powercap", "hwmon"][self as usize]
    }
}

/// What a sensor covers. Sensors of one scope, such as a socket's dies, add up.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Scope {
    pub kind: Domain,
    pub socket: Option<u32>,
    /// Only of a device.
    pub name: Option<String>,
}

impl Scope {
    pub(crate) fn of(kind: Domain, socket: Option<u32>) -> Self {
        Self { kind, socket: socket.filter(|_| kind != Domain::Platform), name: None }
    }

    pub fn label(&self) -> String {
        let name = self.name.as_deref().unwrap_or(self.kind.name());
        self.socket.map_or(name.into(), |socket| format!("{name} {socket}"))
    }
}
