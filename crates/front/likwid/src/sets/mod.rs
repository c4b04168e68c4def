//! LIKWID's event sets: group files and event strings, and how eaves counts them.

mod built_in;
mod event_string;
mod file;
mod library;
mod names;
mod translate;

use eaves_formula::Formula;
use eaves_text::Mistake;

pub use library::Library;
pub use names::known_names;
pub use translate::{Source, Translation};

/// What LIKWID calls a set that is given as a string.
pub const CUSTOM: &str = "Custom";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct EventSet {
    pub name: String,
    pub short: String,
    pub long: String,
    pub counters: Vec<Counter>,
    pub metrics: Vec<Metric>,
    /// Names that formulas use and the set does not define. Those metrics have no value.
    pub undefined: Vec<Mistake>,
    /// The file has `REQUIRE_NOHT`.
    pub forbids_smt: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Counter {
    pub event: String,
    /// With its options, as in `PMC0:EDGEDETECT`.
    pub counter: String,
    /// A program is not instrumented for its sake.
    pub is_incidental: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Metric {
    pub name: String,
    pub text: String,
    pub formula: Formula<Input>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Input {
    /// By its place in the set.
    Counter(usize),
    Time,
    InverseClock,
    Sockets,
    NumaDomains,
    Undefined,
}

/// What formulas use beside the counters.
#[derive(Debug, Clone, Copy, Default)]
pub struct Constants {
    pub time: Option<f64>,
    /// In hertz.
    pub clock: Option<f64>,
    pub sockets: Option<f64>,
    pub numa_domains: Option<f64>,
}

impl Constants {
    /// Those of a machine, with no time yet.
    pub fn of(machine: &eaves_topo::Machine, clock: Option<f64>) -> Self {
        let sockets = machine.count(&machine.limits.online, |cpu| cpu.socket);
        let [sockets, numa_domains] = [sockets, Some(machine.nodes.len().max(1))]
            .map(|count| count.map(|count| count as f64));
        Self { time: None, clock, sockets, numa_domains }
    }
}

impl Counter {
    /// Without its options.
    pub fn register(&self) -> &str {
        self.counter.split(':').next().unwrap_or_default()
    }
}

impl Metric {
    pub fn counters(&self) -> impl Iterator<Item = usize> {
        let counter = |input: &Input| if let Input::Counter(it) = input { Some(*it) } else { None };
        self.formula.inputs().filter_map(counter)
    }

    pub fn is_rate(&self) -> bool {
        self.counters().next().is_some() && self.formula.inputs().any(|&input| input == Input::Time)
    }

    /// `None` if an input is missing, and NaN where it divides by zero.
    pub fn evaluate(&self, counts: &[Option<f64>], constants: &Constants) -> Option<f64> {
        let input = |input: &Input| match *input {
            Input::Counter(index) => counts.get(index).copied().flatten(),
            Input::Time => constants.time,
            Input::InverseClock => constants.clock.map(f64::recip),
            Input::Sockets => constants.sockets,
            Input::NumaDomains => constants.numa_domains,
            Input::Undefined => None,
        };
        self.formula.evaluate(input)
    }
}

#[cfg(test)]
impl EventSet {
    /// Each metric, from a value for each counter.
    pub fn evaluate(&self, counts: &[Option<f64>], constants: &Constants) -> Vec<Option<f64>> {
        self.metrics.iter().map(|metric| metric.evaluate(counts, constants)).collect()
    }
}

#[cfg(test)]
mod installed;
#[cfg(test)]
mod tests;
