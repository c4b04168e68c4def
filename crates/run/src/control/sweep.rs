//! `eaves power --sweep`: runs a program over clocks and core counts, and fits a power model.

use std::ffi::OsString;

use anyhow::bail;
use eaves_control::freq::{ClockChange, Clocks, Limits, Policy, Speed, Target};
use eaves_control::sweep::{Fit, SweepPoint, best, fit};
use eaves_control::{Helper, HelperConnection, Unavailable};
use eaves_energy::{Domain, Energy, Source};
use eaves_result::Problem;
use eaves_result::statistics::median_by;
use eaves_text::counted;
use eaves_topo::{IdSet, Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use super::change::undo;
use super::{freq, power};
use crate::Warn;
use crate::series::{EnergyObserver, OnRun, Series};

const DEFAULT_CLOCK_COUNT: usize = 5;
/// The counters advance about once a millisecond, and the clock takes longer than that to settle.
const MIN_RELIABLE_SECONDS: f64 = 0.2;

/// What to sweep.
pub struct Request {
    pub command: Vec<OsString>,
    /// The only source of energy to use, or `None` for the best of each domain.
    pub source: Option<Source>,
    /// The clocks to run at. If it is empty, five are chosen from the lowest to base.
    pub clocks: Vec<Speed>,
    /// The numbers of cores to run on, or `None` for the powers of two and all cores.
    pub core_counts: Option<IdSet>,
    /// The CPUs of one socket from which the cores are taken, or `None` for the first socket.
    pub cpus: Option<IdSet>,
    /// The number of runs at each point. The run with the median energy is kept.
    pub repeat: usize,
}

/// The time and energy of a program over clocks and core counts.
#[derive(Serialize, JsonSchema)]
pub struct SweepReport {
    pub command: Vec<String>,
    pub socket: u32,
    pub points: Vec<SweepPoint>,
    /// The index in `points` of the point with the least energy.
    pub least_energy: Option<usize>,
    /// The index in `points` of the point with the least energy-delay product.
    pub least_energy_delay: Option<usize>,
    /// The index in `points` of the point with the shortest time.
    pub fastest: Option<usize>,
    pub fit: Option<Fit>,
    pub unavailable: Unavailable,
    pub warnings: Vec<String>,
}

/// The result of a sweep, and how it ended.
pub struct Outcome {
    /// The points that were measured. There may be none.
    pub report: SweepReport,
    /// Present if a clock could not be set, did not stay set, or could not be restored. Some points
    /// may then not have run at their clocks.
    pub clock_failure: Option<Problem>,
    /// The program's exit status that ended the sweep early, or 0.
    pub status: u8,
}

/// A sweep that has been checked against the machine, and has not yet run or changed anything.
pub struct Sweep<'a> {
    request: &'a Request,
    root: &'a Root,
    machine: Machine,
    /// The clocks as they were before the sweep.
    clocks: Clocks,
    cores: Cores,
    series: Series<'a>,
    observer: EnergyObserver<'a>,
    unavailable: Unavailable,
}

struct Cores {
    socket: u32,
    /// One CPU of each core.
    cpus: Vec<u32>,
    counts: Vec<usize>,
}

/// The runs at each point, and the failure to set a clock that ended them.
struct Measured {
    runs: Vec<Vec<SweepPoint>>,
    clock_failure: Option<Problem>,
}

impl Cores {
    fn choose(machine: &Machine, request: &Request) -> anyhow::Result<Self> {
        let first_socket =
            || machine.group_by(|cpu| cpu.socket.filter(|_| cpu.allowed)).into_values().next();
        let chosen = request.cpus.clone().or_else(first_socket);
        let Target { cpus, sockets } =
            freq::target(machine, chosen.unwrap_or(machine.limits.allowed.clone()));
        if sockets.len() > 1 {
            bail!(Problem::new("a sweep measures one socket, and -C spans several", "-C S0"));
        }
        let cpus: Vec<u32> = machine.cores_in(&cpus).iter().map(|core| core[0]).collect();
        let all = cpus.len() as u32;
        let default_counts = || (0..=all.ilog2()).map(|power| 1 << power).chain([all]).collect();
        let counts: IdSet = request.core_counts.clone().unwrap_or_else(default_counts);
        if counts.is_empty() || counts.iter().any(|count| !(1..=all).contains(&count)) {
            bail!("--cores takes counts from 1 to {all} here");
        }
        let counts = counts.iter().map(|count| count as usize).collect();
        Ok(Self { socket: sockets.first().unwrap_or(0), cpus, counts })
    }

    /// The cpufreq policy of the first core.
    fn policy<'a>(&self, clocks: &'a Clocks) -> Option<&'a Policy> {
        clocks.policies.iter().find(|policy| policy.cpus.contains(self.cpus[0]))
    }
}

impl<'a> Sweep<'a> {
    /// Fails if the package's energy cannot be measured, or the request does not fit the machine.
    pub fn prepare(
        request: &'a Request,
        root: &'a Root,
        on_run: OnRun<'a>,
    ) -> anyhow::Result<Self> {
        let meter = power::open_meter(root, request.source);
        power::require_package(&meter)?;
        let (machine, clocks) = (Machine::read(root)?, Clocks::read(root));
        let series = Series::new(&request.command, on_run)?;
        let cores = Cores::choose(&machine, request)?;
        let (observer, unavailable) = (EnergyObserver::new(meter), Unavailable::default());
        Ok(Self { request, root, machine, clocks, cores, series, observer, unavailable })
    }

    /// Runs every point, and then restores the clocks.
    pub fn run(mut self, warn: Warn<'_>) -> anyhow::Result<Outcome> {
        let mut helper = HelperConnection::default();
        let speeds = self.speeds(&mut helper);
        let changes: Vec<ClockChange> =
            speeds.into_iter().map(|speed| self.fixed_at(speed)).collect();
        changes.iter().try_for_each(|change| change.settings(&self.clocks).map(drop))?;
        let Measured { runs, clock_failure } = self.measure(&changes, &mut helper)?;
        let undone = if changes.is_empty() { Ok(()) } else { undo(helper, warn) };
        Ok(Outcome {
            clock_failure: clock_failure.or(undone.err()),
            status: self.series.stop_status.unwrap_or(0),
            report: self.report(medians(runs)),
        })
    }

    /// The clocks to sweep. Without a cpufreq driver or the permission there are none, and the
    /// sweep covers only the core counts.
    fn speeds(&mut self, helper: &mut HelperConnection) -> Vec<Speed> {
        if !self.request.clocks.is_empty() {
            return self.request.clocks.clone();
        }
        // `Undo` has nothing to undo yet, and only proves that the helper can be reached.
        let can_set = self
            .fixed_at(Speed::Min)
            .settings(&self.clocks)
            .and_then(|_| helper.execute(&eaves_control::Request::Undo));
        let policy = self
            .unavailable
            .ok_or_add("the sweep over clocks", can_set)
            .and_then(|_| self.cores.policy(&self.clocks));
        let clocks =
            policy.map(|policy| policy.evenly_spaced(self.clocks.turbo, DEFAULT_CLOCK_COUNT));
        clocks.into_iter().flatten().map(Speed::Hertz).collect()
    }

    /// Fixes all CPUs of the socket, because some processors run every core at the fastest one's clock.
    fn fixed_at(&self, speed: Speed) -> ClockChange {
        let (machine, socket) = (&self.machine, self.cores.socket);
        let cpus = machine
            .group_by(|cpu| cpu.socket)
            .remove(&socket)
            .unwrap_or(machine.limits.online.clone());
        let target = Target { cpus, sockets: [socket].into_iter().collect() };
        ClockChange { target: Some(target), core: Limits::fixed(speed), ..ClockChange::default() }
    }

    fn measure(
        &mut self,
        changes: &[ClockChange],
        helper: &mut HelperConnection,
    ) -> anyhow::Result<Measured> {
        let Cores { socket, cpus, counts } = &self.cores;
        let steps = changes.len().max(1);
        let mut measured =
            Measured { runs: vec![Vec::new(); steps * counts.len()], clock_failure: None };
        let total = measured.runs.len() * self.request.repeat;
        'sweep: for round in 0..self.request.repeat {
            for step in 0..steps {
                let mut hertz = None;
                if let Some(change) = changes.get(step) {
                    match change.apply(self.root, helper) {
                        Ok(warnings) => self.series.warnings.extend(warnings),
                        Err(problem) => {
                            measured.clock_failure = Some(problem);
                            break 'sweep;
                        }
                    }
                    hertz =
                        self.cores.policy(&Clocks::read(self.root)).map(|policy| policy.max_hertz);
                }
                // The first run only warms up the page cache for the others.
                if round + step == 0 {
                    let widest = &cpus[..counts.iter().copied().max().unwrap_or(1)];
                    if self.series.run("the warm-up run", &[widest], &mut self.observer)?.is_none()
                    {
                        break 'sweep;
                    }
                }
                for (index, &count) in (step * counts.len()..).zip(counts) {
                    let number = round * measured.runs.len() + index + 1;
                    let label = format!(
                        "run {number} of {total} ({}, {})",
                        counted(count, "core"),
                        clock_text(hertz)
                    );
                    let times = self.series.run(&label, &[&cpus[..count]], &mut self.observer)?;
                    let Some(energy) = times.and(self.observer.energy.take()) else { break 'sweep };
                    let point = point(&energy, *socket, hertz, count);
                    measured.runs[index].extend(self.unavailable.ok_or_add(&label, point));
                }
            }
        }
        Ok(measured)
    }

    fn fit(&self, points: &[SweepPoint]) -> Result<Fit, Problem> {
        let base = self.cores.policy(&self.clocks).and_then(|policy| policy.base_hertz);
        let fixed_uncore = self.clocks.uncores.iter().find(|uncore| {
            uncore.die.is_some_and(|die| die.package == self.cores.socket)
                && uncore.min_hertz == uncore.max_hertz
        });
        // Above base, the processor may run slower than it is set to.
        let steady: Vec<SweepPoint> =
            points.iter().filter(|point| base.is_none() || point.hertz <= base).cloned().collect();
        fit(&steady, fixed_uncore.map(|uncore| uncore.max_hertz))
    }

    fn report(mut self, points: Vec<SweepPoint>) -> SweepReport {
        if points.iter().any(|point| point.seconds < MIN_RELIABLE_SECONDS) {
            self.series.warnings.push(format!(
                "runs of under {MIN_RELIABLE_SECONDS} s give imprecise energies; give the program more work"
            ));
        }
        let fit = (!points.is_empty()).then(|| self.fit(&points));
        SweepReport {
            command: self.series.command_text(),
            socket: self.cores.socket,
            least_energy: best(&points, SweepPoint::joules),
            least_energy_delay: best(&points, SweepPoint::energy_delay),
            fastest: best(&points, |point| point.seconds),
            points,
            fit: fit.and_then(|fit| self.unavailable.ok_or_add("the power model", fit)),
            unavailable: self.unavailable,
            warnings: self.series.warnings,
        }
    }
}

/// A point's clock in GHz, with two or three decimals.
pub fn clock_text(hertz: Option<u64>) -> String {
    hertz.map_or("any clock".into(), freq::gigahertz)
}

fn point(
    energy: &Energy,
    socket: u32,
    hertz: Option<u64>,
    cores: usize,
) -> Result<SweepPoint, Problem> {
    let [package, dram_joules] =
        [Domain::Package, Domain::Dram].map(|kind| energy.joules(kind, |id| id == socket));
    let no_counter =
        Problem::new(format!("socket {socket} has no energy counter"), "choose another with -C");
    let package_joules = package.ok_or(
        energy.unavailable.why(&format!("package {socket}")).cloned().unwrap_or(no_counter),
    )?;
    Ok(SweepPoint { hertz, cores, seconds: energy.seconds, package_joules, dram_joules })
}

/// Picks the run with the median energy at each point. DRAM energy counts in all points or in none.
fn medians(runs: Vec<Vec<SweepPoint>>) -> Vec<SweepPoint> {
    let has_dram = runs.iter().flatten().all(|point| point.dram_joules.is_some());
    let median = |mut runs: Vec<SweepPoint>| {
        runs.iter_mut().for_each(|run| run.dram_joules = run.dram_joules.filter(|_| has_dram));
        // The key is negated so that, of two middle runs, the one with less energy is kept.
        median_by(runs, |run| -run.joules())
    };
    runs.into_iter().filter_map(median).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_point_keeps_its_lower_median_and_dram_counts_everywhere_or_nowhere() {
        let run = |package_joules, dram_joules| SweepPoint {
            hertz: None,
            cores: 1,
            seconds: 1.0,
            package_joules,
            dram_joules,
        };
        let even = [4.0, 1.0, 3.0, 2.0].map(|joules| run(joules, Some(1.0))).to_vec();
        assert_eq!(medians(vec![even.clone(), vec![]]), [run(2.0, Some(1.0))]);
        assert_eq!(medians(vec![even, vec![run(9.0, None)]]), [run(2.0, None), run(9.0, None)]);
    }
}
