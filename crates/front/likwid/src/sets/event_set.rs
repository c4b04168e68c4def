//! An event set: events on named counters, and metrics that are computed from them.

use eaves_formula::Formula;
use eaves_text::Mistake;

/// LIKWID's name for a set that is given as an event string.
pub const CUSTOM: &str = "Custom";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct EventSet {
    pub name: String,
    /// The one-line description.
    pub short: String,
    /// The help text of `-H`.
    pub long: String,
    pub counters: Vec<Counter>,
    pub metrics: Vec<Metric>,
    /// The names that formulas use and the set does not define. Those metrics have no value.
    pub undefined: Vec<Mistake>,
    /// Whether the file has `REQUIRE_NOHT`.
    pub forbids_smt: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Counter {
    pub event: String,
    /// The counter's name with its options, as in `PMC0:EDGEDETECT`.
    pub counter: String,
    /// Whether the event is secondary, so that it alone does not justify instrumenting the program.
    pub is_incidental: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Metric {
    pub name: String,
    /// The formula as it was written.
    pub text: String,
    pub formula: Formula<Input>,
}

/// A variable in a metric's formula.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Input {
    /// The counter with this index in the set.
    Counter(usize),
    Time,
    InverseClock,
    Sockets,
    NumaDomains,
    Undefined,
}

/// The inputs of formulas other than the counters.
#[derive(Debug, Clone, Copy, Default)]
pub struct Constants {
    pub time: Option<f64>,
    /// The nominal clock in hertz.
    pub clock: Option<f64>,
    pub sockets: Option<f64>,
    pub numa_domains: Option<f64>,
}

impl Constants {
    /// The constants of a machine. The time is left unset.
    pub fn of(machine: &eaves_topo::Machine, clock: Option<f64>) -> Self {
        let sockets = machine.count(&machine.limits.online, |cpu| cpu.socket);
        let [sockets, numa_domains] = [sockets, Some(machine.nodes.len().max(1))]
            .map(|count| count.map(|count| count as f64));
        Self { time: None, clock, sockets, numa_domains }
    }
}

impl Counter {
    /// The counter's name without its options.
    pub fn register(&self) -> &str {
        self.counter.split(':').next().unwrap_or_default()
    }
}

impl Metric {
    /// The indices of the counters that the formula uses.
    pub fn counters(&self) -> impl Iterator<Item = usize> {
        let counter = |input: &Input| if let Input::Counter(it) = input { Some(*it) } else { None };
        self.formula.inputs().filter_map(counter)
    }

    /// Returns `None` if an input is missing, and NaN if the formula divides by zero.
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
    /// Evaluates every metric, given a value for each counter.
    pub fn evaluate(&self, counts: &[Option<f64>], constants: &Constants) -> Vec<Option<f64>> {
        self.metrics.iter().map(|metric| metric.evaluate(counts, constants)).collect()
    }
}
