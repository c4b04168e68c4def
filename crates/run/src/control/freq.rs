//! `eaves freq`: reads, measures and sets the clocks.

use eaves_bench::{Budget, Host, clock};
use eaves_control::freq::{ClockChange, Clocks, Target};
use eaves_topo::{IdSet, Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use super::change::{Change, Made};

const SECONDS_PER_POINT: f64 = 0.2;

/// The real clock under each kind of load, on one core and on all.
#[derive(Serialize, JsonSchema)]
pub struct MeasuredClocks {
    /// One CPU of each core. A measurement on one core uses the first.
    pub cpus: Vec<u32>,
    pub points: Vec<clock::ClockUnderLoad>,
}

/// Reads the clock settings. With `cpus`, only the policies of those CPUs are kept.
pub fn read(root: &Root, cpus: Option<&IdSet>) -> Clocks {
    let mut clocks = Clocks::read(root);
    clocks
        .policies
        .retain(|policy| cpus.is_none_or(|cpus| !policy.cpus.intersection(cpus).is_empty()));
    clocks
}

/// A clock in GHz, with two or three decimals.
pub fn gigahertz(hertz: u64) -> String {
    format!("{:.3} GHz", hertz as f64 / 1e9).replace("0 GHz", " GHz")
}

/// These CPUs, and the sockets that they are on.
pub fn target(machine: &Machine, cpus: IdSet) -> Target {
    Target { sockets: cpus.iter().filter_map(|cpu| machine.socket_of(cpu)).collect(), cpus }
}

/// Prepares a change of the clocks. It is checked against the machine when it is applied.
pub fn set(change: ClockChange) -> Change<Clocks> {
    Change::new(move |helper| {
        let root = Root::live();
        let warnings = change.apply(&root, helper)?;
        Ok(Made { warnings, state: read(&root, change.target.as_ref().map(|target| &target.cpus)) })
    })
}

/// Measures the clock of these CPUs, or of all that are allowed. Before each point, `progress` is
/// told how many points are done and how many there are.
pub fn measure(
    cpus: Option<&IdSet>,
    progress: &dyn Fn(usize, usize),
) -> anyhow::Result<MeasuredClocks> {
    let host = Host::here()?;
    let cpus = host.one_per_core(cpus.unwrap_or(&host.machine.limits.allowed));
    let counts: IdSet = [1, cpus.len() as u32].into_iter().collect();
    let cases: Vec<_> = counts
        .iter()
        .flat_map(|count| clock::loads(&host).into_iter().map(move |load| (count as usize, load)))
        .collect();
    let (total, mut points) = (cases.len(), Vec::new());
    for (count, load) in cases {
        progress(points.len(), total);
        points.push(clock::measure(&cpus[..count], load, Budget::exactly(SECONDS_PER_POINT))?);
    }
    Ok(MeasuredClocks { cpus, points })
}
