//! The parts of a machine whose energy is measured, and the kernel interfaces that report it.

use schemars::JsonSchema;
use serde::Serialize;

/// A part of the machine that has an energy counter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Domain {
    /// A processor socket.
    Package,
    /// The cores, which are a part of the package.
    Cores,
    /// The integrated graphics, which are a part of the package.
    Graphics,
    /// The memory of a socket.
    Dram,
    /// The whole machine, or as much of it as its vendor has connected to the sensor.
    Platform,
    /// Any other sensor, under its own name.
    Device,
}

impl Domain {
    pub fn name(self) -> &'static str {
        ["package", "cores", "graphics", "dram", "platform", "device"][self as usize]
    }
}

/// A kernel interface that reports energy, in the order of preference.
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

/// What a sensor covers. The readings of sensors with the same scope, such as a socket's dies, are
/// added up.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Scope {
    pub kind: Domain,
    pub socket: Option<u32>,
    /// The sensor's name. Only a device has one.
    pub name: Option<String>,
}

impl Scope {
    pub(crate) fn of(kind: Domain, socket: Option<u32>) -> Self {
        Self { kind, socket: socket.filter(|_| kind != Domain::Platform), name: None }
    }

    /// The name in reports, such as `package 0`.
    pub fn label(&self) -> String {
        let name = self.name.as_deref().unwrap_or(self.kind.name());
        self.socket.map_or(name.into(), |socket| format!("{name} {socket}"))
    }
}
