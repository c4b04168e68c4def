//! The time that a unit of work takes with all its data in L1.

pub mod assembly;
mod compiled;
mod counted;
pub mod mca;
mod measured;
mod recurrence;
mod straddling;

use serde::Serialize;

pub use compiled::Analyser;
pub use counted::estimate;

/// In cycles per unit of work.
#[derive(Debug, Clone, Serialize)]
pub struct InCore {
    /// What can run while lines are moved: arithmetic, the dependency, and on most machines stores.
    pub overlap: f64,
    /// The loads.
    pub non_overlap: f64,
    /// Of that, what L1 spends on reading, where that is known.
    #[serde(skip)]
    pub reading: Option<f64>,
    /// The longest chain that is carried from iteration to iteration, where that is known.
    pub dependency: Option<f64>,
    pub ports: Vec<Port>,
    pub origin: Origin,
    /// How it was found, as a phrase.
    pub method: String,
    /// The iterations that are done as one vector.
    #[serde(skip)]
    pub lanes: u32,
    /// Whether the innermost loop was written out, and so analysed with all that is around it.
    #[serde(skip)]
    pub has_outer_loop: bool,
    /// The loop that was analysed.
    pub assembly: Vec<String>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Port {
    pub name: String,
    pub cycles: f64,
    /// Whether it counts towards `non_overlap`.
    pub loads: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Given,
    LlvmMca,
    Counts,
}

impl InCore {
    pub fn given(overlap: f64, non_overlap: f64, lanes: u32) -> Self {
        let (ports, assembly, notes) = Default::default();
        Self {
            overlap,
            non_overlap,
            reading: None,
            has_outer_loop: false,
            dependency: None,
            ports,
            origin: Origin::Given,
            method: "--incore".into(),
            lanes,
            assembly,
            notes,
        }
    }

    /// Which of llvm-mca's ports they use is not known, so their time is added, but for the divider's.
    fn add_outer(&mut self, ports: &[Port]) {
        let cycles = |is_it: &dyn Fn(&Port) -> bool| {
            ports.iter().filter(|it| is_it(it)).map(|it| it.cycles).fold(0.0, f64::max)
        };
        self.overlap += cycles(&|it| !it.loads && it.name != "divide");
        self.overlap = self.overlap.max(cycles(&|it| it.name == "divide"));
        self.non_overlap += cycles(&|it| it.loads);
    }

    fn from_ports(
        ports: Vec<Port>,
        dependency: Option<f64>,
        origin: Origin,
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
