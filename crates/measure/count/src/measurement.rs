//! The result: regions, their threads, and a figure for every quantity and metric.

use std::time::Duration;

use eaves_exact::Attachment;
use eaves_launch::{Exit, Usage};

use crate::cause::{self};
use crate::plan::{Plan, Source};
use crate::quantity::{FromKernel, Quantity};
use eaves_result::Omissions;
use eaves_result::Problem;
pub use eaves_result::stat::Scope;
use eaves_result::{Figure, Origin, Simulation};

#[derive(Debug)]
pub struct Measurement {
    /// How long the program has been running, if it still is. `exit` and `usage` then say nothing.
    pub running_for: Option<Duration>,
    pub exit: Exit,
    /// Of the first run.
    pub usage: Usage,
    /// How often the program ran.
    pub runs: usize,
    /// False if a second run was interrupted, or was seen to differ from the first.
    pub same_work: bool,
    /// The signal by which someone asked eaves to stop.
    pub interruption: Option<i32>,
    /// Whether that has cost the counts of a further run.
    pub is_cut_short: bool,
    /// Each thread's figures are in this order. `calls` and `seconds` come first.
    pub columns: Vec<Column>,
    /// The whole run first.
    pub regions: Vec<Region>,
    pub warnings: Vec<String>,
    pub omissions: Omissions,
    /// What the instrumented run left beside its counts.
    pub engine: Option<Attachment>,
}

impl Measurement {
    /// The first run's, but no success if a signal has cost the counts of another.
    pub fn status(&self) -> u8 {
        self.exit.status_or(self.interruption.filter(|_| self.is_cut_short))
    }

    /// Whether spin loops and the OpenMP runtime were left uncounted.
    pub fn skips_waiting(&self) -> bool {
        let shared_profile = self.engine.as_ref().and_then(|engine| engine.shared_profile());
        shared_profile.is_some_and(|profile| profile.header().skips_waiting.get() != 0)
    }

    /// The caches that were simulated, if any were.
    pub fn simulation(&self) -> Option<Simulation> {
        self.engine.as_ref()?.simulation()
    }
}

/// A quantity or a metric.
#[derive(Debug, Default)]
pub struct Column {
    pub name: String,
    pub unit: String,
    /// A quantity's, if it has one here.
    pub source: Option<Source>,
    /// A metric's.
    pub formula: Option<String>,
    /// Whether text reports give it a row.
    pub shown: bool,
    /// Whether it, or each of its inputs, has a source.
    pub is_planned: bool,
    /// The hardware events that a quantity is made from.
    pub events: Vec<String>,
    /// How those, or a metric's, deviate from the definition.
    pub caveats: Vec<String>,
}

impl Column {
    /// The index of the column `calls`.
    pub const CALLS: usize = 0;
    /// The index of the column `seconds`.
    pub const SECONDS: usize = 1;
}

#[derive(Debug, Clone)]
pub struct Region {
    pub name: String,
    pub scope: Scope,
    pub threads: Vec<Thread>,
    /// Empty unless some quantity belongs to a socket.
    pub domains: Vec<Domain>,
    /// A metric's is computed from the summed quantities, never from the threads' metrics.
    pub total: Vec<Figure>,
    /// When any thread was in a marked region.
    pub presence: Option<eaves_overlap::Presence>,
}

/// A socket. Its `seconds` is the time for which its counters ran.
#[derive(Debug, Clone)]
pub struct Domain {
    pub socket: u32,
    pub figures: Vec<Figure>,
}

#[derive(Debug, Clone)]
pub struct Thread {
    /// Counted from 0 over the whole run, by process and then in order of creation.
    pub number: usize,
    /// 0 for a CPU, as is `tid`.
    pub pid: u32,
    pub tid: u32,
    /// Where it was last seen.
    pub cpu: Option<u32>,
    pub figures: Vec<Figure>,
}

impl Region {
    pub(crate) fn whole(scope: Scope, threads: Vec<Thread>, total: Vec<Figure>) -> Self {
        Self {
            name: "(program)".into(),
            scope,
            threads,
            domains: Vec::new(),
            total,
            presence: None,
        }
    }

    /// The column's total, and its figures for the threads or sockets that it belongs to.
    pub fn figures(&self, column: usize) -> impl Iterator<Item = Figure> {
        let threads = self.threads.iter().map(|thread| &thread.figures);
        let parts = threads.chain(self.domains.iter().map(|domain| &domain.figures));
        let own = parts
            .map(move |figures| figures[column])
            .filter(|it| !it.cause().is_some_and(Problem::is_elsewhere));
        std::iter::once(self.total[column]).chain(own)
    }

    /// The weakest origin among the column's figures that are there.
    pub fn origin(&self, column: usize) -> Origin {
        let origins = self.figures(column).map(Figure::origin);
        origins.filter(|&origin| origin != Origin::Unavailable).max().unwrap_or(Origin::Unavailable)
    }

    /// The least, the greatest and the mean of the threads' figures. Threads for which a ratio is
    /// undefined are left out; any other gap makes all three unavailable.
    pub fn spread(&self, column: usize) -> Option<[Figure; 3]> {
        let all = || self.threads.iter().map(|thread| thread.figures[column]);
        let defined = || all().filter(|figure| !figure.cause().is_some_and(Problem::is_harmless));
        let fold = |operation: fn(f64, f64) -> f64| {
            defined().reduce(|a, b| a.combine(b, operation)).or(all().next())
        };
        let count = Figure::new(defined().count() as f64, Origin::Exact);
        Some([fold(f64::min)?, fold(f64::max)?, fold(|a, b| a + b)?.divide(count)])
    }
}

/// Counts add up; the time is the slowest thread's.
pub(crate) fn totals<'f>(
    plan: &Plan,
    threads: impl Iterator<Item = &'f Vec<Figure>> + Clone,
) -> Vec<Figure> {
    let column_total = |column: usize| {
        let is_longest = plan.choices[column].quantity.os == Some(FromKernel::Seconds);
        let operation = if is_longest { f64::max } else { |a, b| a + b };
        let total =
            threads.clone().map(|figures| figures[column]).reduce(|a, b| a.combine(b, operation));
        total.unwrap_or(Figure::Unavailable(&cause::UNSEEN_THREADS))
    };
    (0..plan.choices.len()).map(column_total).collect()
}

/// Completes a region that holds the plan's quantities with its metrics.
pub(crate) fn with_metrics(plan: &Plan, mut region: Region) -> Region {
    let times_mislead = plan.simulates() && !plan.request.replay;
    let column =
        |quantity: &Quantity| plan.position(quantity.name).expect("the plan has every input");
    let rate_time = plan.rate_time();
    let sockets_time = region.domains.first().map(|domain| domain.figures[Plan::SECONDS]);
    let threads = region.threads.iter_mut().map(|thread| &mut thread.figures);
    let domains = region.domains.iter_mut().map(|domain| &mut domain.figures);
    for figures in threads.chain(domains).chain([&mut region.total]) {
        figures.reserve_exact(plan.metrics.len());
        for metric in &plan.metrics {
            let inputs = || metric.formula.inputs().map(|&quantity| column(quantity));
            let elsewhere = inputs()
                .map(|input| figures[input])
                .find(|it| it.cause().is_some_and(Problem::is_elsewhere));
            // What the sockets counted is divided by the time for which they did.
            let time = sockets_time.filter(|_| inputs().any(|input| plan.is_shared(input)));
            figures.push(elsewhere.unwrap_or_else(|| {
                metric.formula.evaluate(|&quantity| match column(quantity) {
                    _ if times_mislead && quantity.unit == "s" => {
                        Figure::Unavailable(&cause::SIMULATION_SLOWS)
                    }
                    Plan::SECONDS => time.unwrap_or(figures[rate_time]),
                    input => figures[input],
                })
            }));
        }
    }
    region
}

impl Measurement {
    /// Why some of the column's figures are missing, the most telling cause first.
    pub fn causes(&self, column: usize) -> Vec<&'static Problem> {
        let found =
            self.regions.iter().flat_map(|region| region.figures(column)).filter_map(Figure::cause);
        let mut causes: Vec<_> = found.collect::<indexmap::IndexSet<_>>().into_iter().collect();
        causes.sort_by_key(|cause| cause.is_harmless());
        causes
    }

    /// The least share of the time for which one of the column's scaled figures was counted.
    pub fn share(&self, column: usize) -> Option<f32> {
        let shares =
            self.regions.iter().flat_map(|region| region.figures(column)).filter_map(|figure| {
                match figure {
                    Figure::Known { share, .. } if share < 1.0 => Some(share),
                    _ => None,
                }
            });
        shares.reduce(f32::min)
    }
}
