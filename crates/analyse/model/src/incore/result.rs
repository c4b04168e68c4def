//! The in-core time as a value, whichever method found it.

use eaves_ecm::InCoreTime;
use schemars::JsonSchema;
use serde::Serialize;

/// The time with all data in L1, in cycles per unit of work, which is one cache line of iterations.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InCore {
    /// The time that overlaps with cache-line transfers: arithmetic, the loop-carried dependency, and
    /// on most machines the stores.
    pub overlap: f64,
    /// The time that does not overlap with them: the loads, and on some machines the stores.
    pub non_overlap: f64,
    /// The part of `non_overlap` in which L1 serves loads, if it is known.
    #[serde(skip)]
    pub reading: Option<f64>,
    #[serde(skip)]
    pub(crate) overlap_without_translation: f64,
    /// The latency of the longest loop-carried dependency chain, if it is known.
    pub dependency: Option<f64>,
    pub ports: Vec<Port>,
    pub origin: InCoreOrigin,
    /// A phrase that says how the time was found.
    pub method: String,
    /// The number of iterations in one vector.
    #[serde(skip)]
    pub lanes: u32,
    /// Whether the innermost loop was fully unrolled, so that the enclosing loop was analysed.
    #[serde(skip)]
    pub is_fully_unrolled: bool,
    /// The instructions of the loop that was analysed.
    pub assembly: Vec<String>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// The pressure on one execution port or other resource of the core.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Port {
    pub name: String,
    /// The cycles per unit of work for which it is busy.
    pub cycles: f64,
    /// Whether it counts towards `non_overlap`.
    pub loads: bool,
}

/// Where an in-core time came from: `--incore`, llvm-mca, eaves's own model of the core, or operation counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InCoreOrigin {
    Given,
    LlvmMca,
    Core,
    Counts,
}

impl InCore {
    /// The name of the port for translating addresses.
    pub(crate) const TLB: &str = "TLB";

    /// The times that the user gave.
    pub fn given(overlap: f64, non_overlap: f64, lanes: u32) -> Self {
        let (ports, assembly, notes) = Default::default();
        Self {
            overlap,
            non_overlap,
            reading: None,
            overlap_without_translation: overlap,
            is_fully_unrolled: false,
            dependency: None,
            ports,
            origin: InCoreOrigin::Given,
            method: "--incore".into(),
            lanes,
            assembly,
            notes,
        }
    }

    pub fn time(&self) -> InCoreTime {
        InCoreTime { overlap: self.overlap, non_overlap: self.non_overlap, reading: self.reading }
    }

    /// Replaces the time for translating addresses, which depends on the sizes. It is left out unless it is the limit.
    pub(crate) fn with_translation(mut self, cycles: f64) -> Self {
        if let Some(old) = self.ports.iter().position(|it| it.name == Self::TLB) {
            self.ports.remove(old);
            self.overlap = self.overlap_without_translation;
        }
        if cycles > self.overlap && self.origin != InCoreOrigin::Given {
            self.ports.push(Port { name: Self::TLB.into(), cycles, loads: false });
            self.overlap_without_translation = std::mem::replace(&mut self.overlap, cycles);
        }
        self
    }

    /// Takes each of the two times from its busiest port, or from the dependency if that is longer.
    pub(super) fn from_ports(
        ports: Vec<Port>,
        dependency: Option<f64>,
        origin: InCoreOrigin,
        method: String,
        lanes: u32,
    ) -> Self {
        let busiest = |loads| {
            ports
                .iter()
                .filter(|port| port.loads == loads)
                .map(|port| port.cycles)
                .fold(0.0, f64::max)
        };
        let given =
            Self::given(busiest(false).max(dependency.unwrap_or(0.0)), busiest(true), lanes);
        Self { dependency, ports, origin, method, ..given }
    }
}
