//! Completes the measurement of a run with windows: it takes their delay out of the times, and fills in
//! the counts that were estimated from them.

use eaves_launch::{Exit, Usage};
use eaves_result::stat::{Scope, Source};
use eaves_result::{Figure, Origin, Problem, Simulation};
use eaves_shared_counts::{Counter, UnclassifiedKind};

use crate::cause;
use crate::measurement::{Measurement, Region};
use crate::metrics::{totals, with_metrics};
use crate::plan::Plan;
use crate::quantity::FromKernel;
use crate::region_watch::RegionName;

/// What a thread did in a region or over its life, or what the whole program did.
pub struct Estimate {
    /// The measured seconds that are not the program's, or that the user has left out.
    pub excess_seconds: f64,
    /// The error of that, in seconds.
    pub error_seconds: f64,
    /// The calls that the user has left out.
    pub excess_calls: f64,
    pub counter: Box<dyn Fn(Counter) -> Figure>,
    /// Whether an instruction's effect on some figures is not known.
    pub is_unclassified: Box<dyn Fn(UnclassifiedKind) -> bool>,
}

/// The estimates of one run.
pub trait Estimates {
    fn of_program(&self) -> Estimate;
    fn of_thread(&self, tid: u32) -> Estimate;
    fn of_region(&self, region: &RegionName, tid: u32) -> Estimate;
    /// What the program would have used without the windows, given what it did use.
    fn usage(&self, measured: Usage) -> Usage;
    fn simulation(&self) -> Option<Simulation>;
}

static UNCLASSIFIED: Problem = Problem::fixed(
    "the program ran instructions that eaves cannot classify for this figure",
    "--source exact names the first of them",
);

impl Measurement {
    /// The measurement of a process that eaves has watched for this long, before any estimates.
    pub fn of_running_process(plan: &Plan, seconds: f64, usage: Usage) -> Self {
        let mut total = vec![Figure::Unavailable(&cause::NOT_WATCHED); plan.choices.len()];
        plan.set_shared_calls(
            &mut total,
            Figure::new(1.0, Origin::Exact),
            Figure::new(seconds, Origin::Measured),
        );
        let whole = with_metrics(plan, Region::whole(Scope::Program, Vec::new(), total));
        Self::of_one_run(plan.columns(), vec![whole], Exit::Code(0), usage)
    }

    pub fn apply(&mut self, plan: &Plan, estimates: &impl Estimates) {
        self.usage = estimates.usage(self.usage);
        self.window_simulation = estimates.simulation().filter(|_| plan.simulates());
        let cpu_seconds = (self.usage.user + self.usage.system).as_secs_f64();
        for region in &mut self.regions {
            let name = RegionName { name: region.name.clone(), scope: region.scope };
            let time_of_threads = |region: &Region| -> f64 {
                region.threads.iter().filter_map(|it| it.figures[Plan::SECONDS].value()).sum()
            };
            let before = time_of_threads(region);
            for thread in &mut region.threads {
                let estimate = match region.scope {
                    Scope::Program => estimates.of_thread(thread.tid),
                    _ => estimates.of_region(&name, thread.tid),
                };
                fill(plan, &mut thread.figures, &estimate);
            }
            region.domains.clear();
            if region.scope == Scope::Program {
                fill(plan, &mut region.total, &estimates.of_program());
                let seconds = region.total[Plan::SECONDS];
                if let Some(column) = plan.position("cpu_seconds") {
                    region.total[column] = seconds.map(|_| cpu_seconds);
                }
            } else {
                let factor = time_of_threads(region) / before;
                sum_threads(plan, region, if factor.is_finite() { factor } else { 1.0 });
            }
        }
        self.regions.retain(|region| {
            region.total[Plan::CALLS].value() != Some(0.0)
                || region.total[Plan::SECONDS].value() > Some(0.0)
        });
        self.regions = self.regions.drain(..).map(|region| with_metrics(plan, region)).collect();
    }
}

/// Replaces the quantities that windows affect, and drops the metrics.
fn fill(plan: &Plan, figures: &mut Vec<Figure>, estimate: &Estimate) {
    figures.truncate(plan.choices.len());
    for (column, (figure, choice)) in figures.iter_mut().zip(&plan.choices).enumerate() {
        let quantity = choice.quantity;
        *figure = match (choice.source, quantity.os) {
            (Ok(Source::Windows), _) if quantity.gap.is_some_and(&estimate.is_unclassified) => {
                Figure::Unavailable(&UNCLASSIFIED)
            }
            (Ok(Source::Windows), _) => {
                let parts = quantity.exact.iter().map(|&counter| (estimate.counter)(counter));
                parts.reduce(Figure::plus).unwrap_or(*figure)
            }
            (_, Some(FromKernel::Calls)) => {
                figure.map(|calls| (calls - estimate.excess_calls).max(0.0))
            }
            _ if plan.is_time(column) => without_excess(*figure, estimate),
            (Ok(Source::Os), _) => Figure::Unavailable(&cause::WINDOWS_DISTURB),
            _ => *figure,
        };
    }
}

fn without_excess(seconds: Figure, estimate: &Estimate) -> Figure {
    let left = seconds.map(|seconds| (seconds - estimate.excess_seconds).max(0.0));
    match left.value() {
        Some(value) if estimate.error_seconds > 0.0 => {
            let error = estimate.error_seconds / value;
            if error <= MAX_TIME_ERROR {
                let aftermath = AFTERMATH_SHARE * estimate.excess_seconds.abs() / value;
                Figure::new(value, Origin::Estimated)
                    .with_error(error.hypot(aftermath.min(MAX_AFTERMATH)))
            } else {
                Figure::Unavailable(&cause::MOSTLY_IN_WINDOWS)
            }
        }
        _ => left,
    }
}

/// A time that is mostly made up from the work in windows is not given.
const MAX_TIME_ERROR: f64 = 0.15;
/// Cold caches after a window, and the work of eaves, cost the program up to this share of the window's time,
/// and up to this share of its own.
const AFTERMATH_SHARE: f64 = 0.25;
const MAX_AFTERMATH: f64 = 0.12;

/// Computes a region's totals again. `factor` is that by which the threads' times have changed.
fn sum_threads(plan: &Plan, region: &mut Region, factor: f64) {
    let mut total = totals(plan, region.threads.iter().map(|thread| &thread.figures));
    if region.scope == Scope::Process {
        let calls = region
            .threads
            .iter()
            .map(|it| it.figures[Plan::CALLS])
            .reduce(|a, b| a.combine(b, f64::max));
        let seconds = total[Plan::SECONDS];
        plan.set_shared_calls(&mut total, calls.unwrap_or(region.total[Plan::CALLS]), seconds);
    }
    if plan.rate_time() != Plan::SECONDS {
        let (slowest, active) = (total[Plan::SECONDS], region.total[plan.rate_time()]);
        total[plan.rate_time()] = match active.value() {
            Some(active) => slowest.map(|slowest| slowest.max(active * factor)),
            None => active,
        };
    }
    region.presence.iter_mut().for_each(|presence| presence.time *= factor);
    region.total = total;
}
