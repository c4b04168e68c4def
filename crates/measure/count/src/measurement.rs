//! The result of counting: regions, their threads, and a figure for every quantity and metric.

use std::time::Duration;

use eaves_exact::ProfileMemory;
use eaves_launch::{Exit, Usage};
use eaves_result::stat::{Scope, Source};
use eaves_result::{Figure, Omissions, Origin, Problem, Simulation};

#[derive(Debug)]
pub struct Measurement {
    /// How long the program has been running, if it has not ended. `exit` and `usage` are then
    /// meaningless.
    pub running_for: Option<Duration>,
    pub exit: Exit,
    /// The kernel's resource usage for the first run.
    pub usage: Usage,
    /// How often the program ran.
    pub runs: usize,
    /// This is false if a second run was interrupted, or was seen to differ from the first.
    pub same_work: bool,
    /// The signal by which someone asked eaves to stop.
    pub interruption: Option<i32>,
    /// Whether the interruption lost the counts of a further run.
    pub was_interrupted: bool,
    /// The figures of every thread and total are in this order. `calls` and `seconds` come first.
    pub columns: Vec<Column>,
    /// The whole run comes first, and then the marked regions.
    pub regions: Vec<Region>,
    pub warnings: Vec<String>,
    pub omissions: Omissions,
    /// The profile and the simulated caches of the instrumented run.
    pub engine: Option<ProfileMemory>,
    /// The caches that windows simulated.
    pub window_simulation: Option<Simulation>,
}

impl Measurement {
    /// The measurement of a single run that has ended, with nothing to remark on.
    pub(crate) fn of_one_run(
        columns: Vec<Column>,
        regions: Vec<Region>,
        exit: Exit,
        usage: Usage,
    ) -> Self {
        Self {
            running_for: None,
            exit,
            usage,
            runs: 1,
            same_work: true,
            interruption: None,
            was_interrupted: false,
            columns,
            regions,
            warnings: Vec::new(),
            omissions: Omissions::default(),
            engine: None,
            window_simulation: None,
        }
    }

    /// The warnings, without the one that the program has no markers.
    pub fn warnings_with_optional_markers(&self) -> impl Iterator<Item = &String> {
        let no_markers = crate::warning::Warning::NoMarkerLibrary.to_string();
        self.warnings.iter().filter(move |warning| **warning != no_markers)
    }

    /// The exit status of the first run, except that it is not 0 if a signal lost the counts of a
    /// further run.
    pub fn status(&self) -> u8 {
        self.exit.status_or(self.interruption.filter(|_| self.was_interrupted))
    }

    /// Whether spin loops and the OpenMP runtime were left uncounted.
    pub fn skips_waiting(&self) -> bool {
        let shared_profile = self.engine.as_ref().and_then(|engine| engine.shared_profile());
        shared_profile.is_some_and(|profile| profile.header().skips_waiting.get() != 0)
            || self.columns.iter().any(|column| column.source == Some(Source::Windows))
    }

    /// The caches that were simulated, if any were.
    pub fn simulation(&self) -> Option<Simulation> {
        self.engine.as_ref().and_then(ProfileMemory::simulation).or(self.window_simulation.clone())
    }

    /// Why some of the column's figures are missing. Causes that the user can act on come first.
    pub fn causes(&self, column: usize) -> Vec<&'static Problem> {
        let found =
            self.regions.iter().flat_map(|region| region.figures(column)).filter_map(Figure::cause);
        let mut causes: Vec<_> = found.collect::<indexmap::IndexSet<_>>().into_iter().collect();
        causes.sort_by_key(|cause| cause.is_harmless());
        causes
    }

    /// The smallest fraction of the time for which one of the column's scaled figures was counted.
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

/// The description of a quantity or a metric.
#[derive(Debug, Default)]
pub struct Column {
    pub name: String,
    pub unit: String,
    /// The source of a quantity, if it has one on this machine.
    pub source: Option<Source>,
    /// The formula of a metric.
    pub formula: Option<String>,
    /// Whether text reports give it a row.
    pub shown: bool,
    /// Whether it, or each of its inputs, has a source.
    pub is_planned: bool,
    /// The hardware events that a quantity is made from.
    pub events: Vec<String>,
    /// How those events, or those of a metric's inputs, deviate from the definition.
    pub caveats: Vec<String>,
}

impl Column {
    /// The index of the column `calls`.
    pub const CALLS: usize = 0;
    /// The index of the column `seconds`.
    pub const SECONDS: usize = 1;
}

/// The figures of the whole run, of a marked region, or of one interval.
#[derive(Debug, Clone)]
pub struct Region {
    pub name: String,
    pub scope: Scope,
    pub threads: Vec<Thread>,
    /// The sockets. There are none unless some quantity belongs to a socket.
    pub domains: Vec<Domain>,
    /// A metric's total is computed from the summed quantities, and never from the threads'
    /// metrics.
    pub total: Vec<Figure>,
    /// A sample of the times at which any thread was in a marked region.
    pub presence: Option<eaves_overlap::Presence>,
}

/// The figures of a socket. Its `seconds` is the time for which its counters ran.
#[derive(Debug, Clone)]
pub struct Domain {
    pub socket: u32,
    pub figures: Vec<Figure>,
}

/// The figures of one thread, or of one CPU if the scope is [`Scope::Cpus`].
#[derive(Debug, Clone)]
pub struct Thread {
    /// Threads are numbered from 0 over the whole run, by process and then in order of creation.
    pub number: usize,
    /// This is 0 for a CPU, as is `tid`.
    pub pid: u32,
    pub tid: u32,
    /// The CPU on which the thread was last seen.
    pub cpu: Option<u32>,
    pub figures: Vec<Figure>,
}

/// The statistics of one figure over the threads of a region.
#[derive(Debug, Clone, Copy)]
pub struct Spread {
    pub min: Figure,
    pub max: Figure,
    pub mean: Figure,
}

/// What identifies a marked region across threads and processes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct RegionKey {
    pub name: Vec<u8>,
    pub scope: Scope,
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

    /// The weakest origin among the column's available figures.
    pub fn origin(&self, column: usize) -> Origin {
        let origins = self.figures(column).map(Figure::origin);
        origins.filter(|&origin| origin != Origin::Unavailable).max().unwrap_or(Origin::Unavailable)
    }

    /// The relative error of the column's total, or else the largest of its threads', if they are estimates.
    pub fn error(&self, column: usize) -> Option<f64> {
        self.total[column]
            .error()
            .or_else(|| self.figures(column).filter_map(Figure::error).reduce(f64::max))
    }

    /// Summarises the threads' figures. Threads for which a ratio is undefined are left out, and
    /// any other missing figure makes all three statistics unavailable.
    pub fn spread(&self, column: usize) -> Option<Spread> {
        let all = || self.threads.iter().map(|thread| thread.figures[column]);
        let defined = || all().filter(|figure| !figure.cause().is_some_and(Problem::is_harmless));
        let fold = |operation: fn(f64, f64) -> f64| {
            defined().reduce(|a, b| a.combine(b, operation)).or(all().next())
        };
        let count = Figure::new(defined().count() as f64, Origin::Exact);
        let mean = fold(|a, b| a + b)?.divide(count);
        Some(Spread { min: fold(f64::min)?, max: fold(f64::max)?, mean })
    }
}
