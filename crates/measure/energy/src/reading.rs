//! The energy that each domain used in an interval.

use eaves_access::Unavailable;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::{Domain, Scope, Source};

/// How an energy figure was obtained.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EnergyOrigin {
    /// It was read from an energy counter.
    Measured,
    /// It is power, sampled and integrated over time.
    Sampled,
    Unavailable,
}

impl EnergyOrigin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Sampled => "sampled",
            Self::Unavailable => "unavailable",
        }
    }
}

/// The energy of every domain in one interval.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Energy {
    /// The length of the interval.
    pub seconds: f64,
    pub domains: Vec<Reading>,
    pub unavailable: Unavailable,
}

/// The energy and the average power of one scope.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Reading {
    #[serde(flatten)]
    pub scope: Scope,
    /// The interface that was read. It is null if the domain has no counter.
    pub source: Option<Source>,
    pub origin: EnergyOrigin,
    pub joules: Option<f64>,
    pub watts: Option<f64>,
}

impl Energy {
    /// The sum of a domain's energy over the wanted sockets, or `None` if any of them is unknown.
    pub fn joules(&self, kind: Domain, is_wanted: impl Fn(u32) -> bool) -> Option<f64> {
        let is_chosen = |reading: &&Reading| {
            reading.scope.kind == kind && reading.scope.socket.is_none_or(&is_wanted)
        };
        self.domains
            .iter()
            .filter(is_chosen)
            .map(|reading| reading.joules)
            .reduce(|a, b| Some(a? + b?))?
    }
}
