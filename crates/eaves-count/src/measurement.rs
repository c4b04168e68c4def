//! The result: regions, their threads, and a figure for every quantity and metric.

use eaves_exact::Attachment;
use eaves_launch::{Exit, Usage};

use crate::cause::{self, Cause};
use crate::figure::{Figure, Origin};
use crate::plan::{Plan, Source};

#[derive(Debug)]
pub struct Measurement {
    pub exit: Exit,
    /// Of the first run.
    pub usage: Usage,
    /// How often the program ran.
    pub runs: usize,
    /// False if a second run was interrupted, or was seen to differ from the first.
    pub same_work: bool,
    /// Each thread's figures are in this order. `calls` and `seconds` come first.
    pub columns: Vec<Column>,
    /// The whole run first.
    pub regions: Vec<Region>,
    pub warnings: Vec<String>,
    /// What the instrumented run left beside its counts.
    pub engine: Option<Attachment>,
}

/// A quantity or a metric.
#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub unit: String,
    /// A quantity's, if it has one here.
    pub source: Option<Source>,
    /// A metric's.
    pub formula: Option<String>,
    /// Whether text reports give it a row.
    pub shown: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    Program,
    Thread,
    Process,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Program => "program",
            Self::Thread => "thread",
            Self::Process => "process",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Region {
    pub name: String,
    pub scope: Scope,
    pub threads: Vec<Thread>,
    /// A metric's is computed from the summed quantities, never from the threads' metrics.
    pub total: Vec<Figure>,
}

#[derive(Debug, Clone)]
pub struct Thread {
    /// Counted from 0 over the whole run, by process and then in order of creation.
    pub number: usize,
    pub pid: u32,
    pub tid: u32,
    /// Where it was last seen.
    pub cpu: Option<u32>,
    pub figures: Vec<Figure>,
}

impl Region {
    fn figures(&self, column: usize) -> impl Iterator<Item = Figure> {
        std::iter::once(self.total[column])
            .chain(self.threads.iter().map(move |thread| thread.figures[column]))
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
        let defined = || all().filter(|figure| !figure.cause().is_some_and(Cause::is_harmless));
        let fold = |operation: fn(f64, f64) -> f64| {
            defined().reduce(|a, b| a.combine(b, operation)).or(all().next())
        };
        let count = Figure::new(defined().count() as f64, Origin::Exact);
        Some([fold(f64::min)?, fold(f64::max)?, fold(|a, b| a + b)?.divide(count)])
    }
}

/// Completes regions that hold the plan's quantities with its metrics.
pub(crate) fn with_metrics(plan: &Plan, mut regions: Vec<Region>) -> Vec<Region> {
    let times_mislead = plan.simulates() && !plan.request.replay;
    for region in &mut regions {
        for figures in
            region.threads.iter_mut().map(|thread| &mut thread.figures).chain([&mut region.total])
        {
            figures.reserve_exact(plan.metrics.len());
            for metric in &plan.metrics {
                let position = |quantity: &_| {
                    plan.choices.iter().position(|choice| std::ptr::eq(choice.quantity, quantity))
                };
                figures.push(metric.formula.evaluate(|quantity| {
                    match times_mislead && quantity.unit == "s" {
                        true => Figure::Unavailable(&cause::SIMULATION_SLOWS),
                        false => figures[position(quantity).expect("the plan has every input")],
                    }
                }));
            }
        }
    }
    regions
}

pub(crate) fn columns(plan: &Plan) -> Vec<Column> {
    let quantities = plan.choices.iter().map(|choice| Column {
        name: choice.quantity.name.into(),
        unit: choice.quantity.unit.into(),
        source: choice.source.ok(),
        formula: None,
        shown: choice.shown,
    });
    let metrics = plan.metrics.iter().map(|metric| Column {
        name: metric.name.clone(),
        unit: metric.unit.clone(),
        source: None,
        formula: Some(metric.text.clone()),
        shown: true,
    });
    quantities.chain(metrics).collect()
}

impl Measurement {
    /// Why some of the column's figures are missing, the most telling cause first.
    pub fn causes(&self, column: usize) -> Vec<&'static Cause> {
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
