//! The ceiling rules: the minimum time that a row's work takes on a machine, by each resource.
//!
//! A row reaches a ceiling by the ratio of that minimum to its measured time. The resources are each
//! level's bandwidth, the arithmetic units, the divider, the load and store ports, and the latency of
//! a dependency chain. Their rates come from [`Roofline`].

use std::collections::BTreeMap;

use eaves_machine::{MachineFile, Mix, Operation, Roofline};
use eaves_profile::{Arithmetic, InstructionMix, MixEntry};
use eaves_result::{Figure, Level, Origin, Precision, Problem, Simulation, Width};

use crate::document::Ceiling;
use crate::figures::{Figures, NO_REMEDY};
use crate::kinds::{CeilingKind, LEVELS, level_figure, level_label};

/// Ceilings are measured and times are sampled, so a row may exceed a ceiling by this factor.
const MAX_EXCESS: f64 = 1.3;
/// A share of a ceiling has no error bound of its own, so it needs a time that is known this well.
const MAX_TIME_ERROR: f64 = 0.25;
/// A level's read bandwidth is its ceiling if the reads alone take this many times as long as the
/// traffic in both directions.
const MIN_READ_EXCESS: f64 = 1.05;
/// Below both this intensity at L1, in FLOP/B, and this share of a bandwidth, a row's speed depends on
/// things that the roofline model leaves out.
const MIN_INTENSITY: f64 = 0.002;
const MIN_BANDWIDTH_SHARE: f64 = 0.25;

const GIVE_A_MACHINE: &str = "pass a file from `eaves machine` to --machine";
pub static NO_MACHINE: Problem =
    Problem::fixed("there is no machine file for the ceilings", GIVE_A_MACHINE);
static NO_CEILINGS: Problem = Problem::fixed(
    "the machine file has no ceilings for this work or this many cores",
    GIVE_A_MACHINE,
);
static ABOVE_A_CEILING: Problem = Problem::fixed(
    "the code ran faster than a ceiling allows, so its counts or the ceiling do not match its time",
    "measure the machine again while it is idle; under --replay, check that both runs do the same work",
);
static VAGUE_TIME: Problem = Problem::fixed(
    "the code has too few samples to compare its speed with a ceiling",
    "let the program run for longer",
);
static OUTSIDE_THE_MODEL: Problem = Problem::fixed(
    "the code does almost no floating-point arithmetic and is far from every bandwidth, so the roofline does not bound its speed",
    NO_REMEDY,
);

/// Whether a row has ceilings, and exceeds none by more than noise explains.
pub fn is_plausible(ceilings: &[Ceiling]) -> bool {
    ceilings.first().is_some_and(|nearest| nearest.reached <= 100.0 * MAX_EXCESS)
}

/// A machine's ceilings, adjusted to the way in which the simulation counts traffic.
pub struct Ceilings<'a> {
    pub roofline: Roofline<'a>,
    /// The number of ranks on the host. Each gets its share of what all their cores achieve together.
    pub ranks: f64,
}

/// What the ceilings need to know about a row, apart from its FLOPs and traffic.
pub struct Work<'a> {
    pub mix: &'a InstructionMix,
    /// Regions do not count these.
    pub accesses: Option<Accesses>,
    /// The arithmetic instructions that lie on a loop-carried dependency chain.
    pub chained_instructions: f64,
    /// The part of each level's traffic that goes towards the core.
    pub read_bytes: BTreeMap<Level, f64>,
    /// The mean number of threads that worked at once.
    pub cores: f64,
    pub seconds: Figure,
}

/// The numbers of instructions that load and that store.
#[derive(Clone, Copy)]
pub struct Accesses {
    pub loads: f64,
    pub stores: f64,
    /// The parts of those that move vectors.
    pub vector_loads: f64,
    pub vector_stores: f64,
}

/// The minimum time that one resource needs for a row's work.
struct Bound {
    kind: CeilingKind,
    name: String,
    seconds: f64,
}

/// The minimum times of some arithmetic. Each is `None` if the machine file lacks a rate for it.
#[derive(Clone, Copy)]
struct ArithmeticSeconds {
    /// The time in the units that add, multiply and do FMAs.
    units: Option<f64>,
    divider: Option<f64>,
}

/// How a row stands against its ceilings.
struct Assessment {
    /// The ceilings, the nearest first.
    ceilings: Vec<Ceiling>,
    speedup_left: Figure,
}

fn value_of(figure: Figure) -> Result<f64, &'static Problem> {
    figure.value().ok_or_else(|| figure.cause().unwrap_or(&NO_CEILINGS))
}

impl ArithmeticSeconds {
    const ZERO: Self = Self { units: Some(0.0), divider: Some(0.0) };

    fn plus(self, other: Self) -> Self {
        let add = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        Self { units: add(self.units, other.units), divider: add(self.divider, other.divider) }
    }

    fn map(self, scale: impl Fn(f64) -> f64 + Copy) -> Self {
        Self { units: self.units.map(scale), divider: self.divider.map(scale) }
    }
}

impl<'a> Ceilings<'a> {
    pub fn new(machine: &'a MachineFile, simulation: Option<&Simulation>) -> Self {
        let has_victim_l3 = simulation.is_some_and(Simulation::has_victim_l3);
        Self { roofline: Roofline::new(machine).counting_l3_victims(has_victim_l3), ranks: 1.0 }
    }

    /// How many times as fast as one core some cores compute.
    pub fn core_scaling(&self, cores: f64) -> f64 {
        self.roofline.core_scaling(cores * self.ranks) / self.ranks
    }

    /// Returns a row's ceilings, the nearest first, and adds `speedup_left` to its figures. Those must
    /// hold its FLOPs and traffic. If any that could be the nearest is unavailable, there are no ceilings.
    pub fn apply(&self, work: &Work<'_>, figures: &mut Figures) -> Vec<Ceiling> {
        let assessment = self.assess(work, figures).unwrap_or_else(|problem| Assessment {
            ceilings: Vec::new(),
            speedup_left: Figure::Unavailable(problem),
        });
        figures.put("speedup_left", assessment.speedup_left);
        assessment.ceilings
    }

    fn assess(&self, work: &Work<'_>, figures: &Figures) -> Result<Assessment, &'static Problem> {
        let seconds = value_of(work.seconds)?;
        figures.get("flops").map(value_of).transpose()?;
        if work.seconds.error() > Some(MAX_TIME_ERROR) {
            return Err(&VAGUE_TIME);
        }
        let (mut bounds, mut origin) = (Vec::new(), work.seconds.origin().max(Origin::Measured));
        // A level passes on no more than it gets, which limits the traffic of one that is unavailable.
        let (mut inner_bytes, mut doubts) = (None, Vec::new());
        for level in LEVELS {
            let Some(bytes) = figures.get(&level_figure(level, "bytes")) else { continue };
            if let (Err(problem), Some(most)) = (value_of(bytes), inner_bytes) {
                doubts
                    .push((problem, most / self.read_bandwidth(level, work.cores).ok_or(problem)?));
                continue;
            }
            origin = origin.max(bytes.origin());
            inner_bytes = bytes
                .value()
                .filter(|_| level != Level::Cache(1))
                .map(|it| it * (1.0 + bytes.error().unwrap_or(0.0)));
            match self.bandwidth_bound(level, value_of(bytes)?, work) {
                Some(bound) => bounds.push(bound),
                None if level == Level::Memory => return Err(&NO_CEILINGS),
                // A machine file may lack a cache whose share per core was too small to measure.
                None => {}
            }
        }
        // The speed-up refers to the same traffic, and to the same arithmetic on the widest vectors.
        let vectorised = self.mix_seconds(work, self.roofline.widest());
        let traffic_seconds = bounds.iter().map(|bound| bound.seconds);
        let best =
            traffic_seconds.chain(vectorised.units).chain(vectorised.divider).fold(0.0, f64::max);
        if let Some(width) = work.mix.main_width() {
            vectorised.units.ok_or(&NO_CEILINGS)?;
            bounds.extend(self.arithmetic_bounds(work, width));
        }
        bounds.extend(self.port_bound(work));
        // A loop that beats its chain has overlapped the end of one chain with the start of the next.
        bounds.extend(self.chain_bound(work).filter(|bound| bound.seconds <= MAX_EXCESS * seconds));
        bounds.retain(|bound| bound.seconds > 0.0);
        bounds.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));

        let nearest = bounds.first().filter(|_| seconds > 0.0).ok_or(&OUTSIDE_THE_MODEL)?;
        if let Some(&(problem, _)) = doubts.iter().find(|(_, most)| *most > nearest.seconds) {
            return Err(problem);
        }
        let computes =
            figures.value("flops") > Some(MIN_INTENSITY * figures.value("l1_bytes").unwrap_or(0.0));
        let limiting = match nearest.kind {
            CeilingKind::Bandwidth(level) => figures.get(&level_figure(level, "bytes")),
            _ => figures.get("flops"),
        };
        let error = limiting.and_then(|count| count.divide(work.seconds).error()).unwrap_or(0.0);
        let speedup_left = if nearest.seconds > MAX_EXCESS * seconds {
            Figure::Unavailable(&ABOVE_A_CEILING)
        } else if !computes && best < MIN_BANDWIDTH_SHARE * seconds {
            Figure::Unavailable(&OUTSIDE_THE_MODEL)
        } else {
            Figure::new((seconds / best).max(1.0), origin).with_error(error)
        };
        let ceiling = |bound: Bound| Ceiling {
            kind: bound.kind.into(),
            name: bound.name,
            reached: 100.0 * bound.seconds / seconds,
        };
        Ok(Assessment { ceilings: bounds.into_iter().map(ceiling).collect(), speedup_left })
    }

    fn bandwidth_bound(&self, level: Level, bytes: f64, work: &Work<'_>) -> Option<Bound> {
        let both_ways = bytes / self.bandwidth(level, work.cores)?;
        let reads = || Some(work.read_bytes.get(&level)? / self.read_bandwidth(level, work.cores)?);
        let (name, seconds) = match reads().filter(|&reads| reads > MIN_READ_EXCESS * both_ways) {
            Some(reads) => (Ceiling::READ_BANDWIDTH, reads),
            None => ("bandwidth", both_ways),
        };
        let name = format!("{} {name}", level_label(level));
        Some(Bound { kind: CeilingKind::Bandwidth(level), name, seconds })
    }

    /// The bounds of the mix as it is. They are named after its main width.
    fn arithmetic_bounds(&self, work: &Work<'_>, width: Width) -> impl Iterator<Item = Bound> {
        let ArithmeticSeconds { units, divider } = self.mix_seconds(work, None);
        let bound = |kind, name, seconds: Option<f64>| {
            Some(Bound { kind, name: format!("{} {name}", width.label()), seconds: seconds? })
        };
        let division = bound(CeilingKind::Division, "division", divider);
        bound(CeilingKind::Arithmetic, "arithmetic", units).into_iter().chain(division)
    }

    fn port_bound(&self, work: &Work<'_>) -> Option<Bound> {
        let Accesses { loads, stores, vector_loads, vector_stores } = work.accesses?;
        let rate = |operation| self.roofline.throughput(operation);
        // A narrow access may use a general register, and so any port.
        let of_any = |integer, vector| Some(rate(integer)?.max(rate(vector).unwrap_or(0.0)));
        let limits = [
            (vector_loads, rate(Operation::Load)),
            (vector_stores, rate(Operation::Store)),
            (loads, of_any(Operation::IntegerLoad, Operation::Load)),
            (stores, of_any(Operation::IntegerStore, Operation::Store)),
        ];
        let slower =
            limits.into_iter().filter_map(|(count, rate)| Some(count / rate?)).reduce(f64::max)?;
        let (name, seconds) =
            ("load and store ports".into(), slower / self.core_scaling(work.cores));
        Some(Bound { kind: CeilingKind::LoadStorePorts, name, seconds })
    }

    /// Assumes that each step of the chain has the lowest latency of any addition, multiplication or FMA.
    fn chain_bound(&self, work: &Work<'_>) -> Option<Bound> {
        let latency = self.roofline.arithmetic_latency()?;
        let seconds = work.chained_instructions * latency / work.cores.max(1.0);
        Some(Bound { kind: CeilingKind::Chain, name: "a dependency chain".into(), seconds })
    }

    /// The times of a whole mix on the row's cores: as it is, or with its lanes packed into one width.
    fn mix_seconds(&self, work: &Work<'_>, packed: Option<Width>) -> ArithmeticSeconds {
        let used = work.mix.entries().filter(|entry| entry.arithmetic.instructions > 0.0);
        let on_one_core = used.map(|MixEntry { precision, width, arithmetic }| {
            let target = packed.unwrap_or(width);
            let packing = width.lanes(precision) / target.lanes(precision);
            self.arithmetic_seconds(arithmetic, precision, target).map(|it| packing * it)
        });
        let scaling = self.core_scaling(work.cores);
        on_one_core.fold(ArithmeticSeconds::ZERO, ArithmeticSeconds::plus).map(|it| it / scaling)
    }

    /// The times of some instructions of one precision and width, on one core.
    fn arithmetic_seconds(
        &self,
        arithmetic: Arithmetic,
        precision: Precision,
        width: Width,
    ) -> ArithmeticSeconds {
        let throughput = |mix| self.roofline.arithmetic_throughput(precision, width, mix);
        // Some cores have more units that add than units that do FMAs.
        let fma_seconds = throughput(Some(Mix::Fma)).map_or(0.0, |rate| arithmetic.fmas / rate);
        let units = throughput(None).map(|rate| fma_seconds.max(arithmetic.instructions / rate));
        let divider =
            [(Operation::Div, arithmetic.divisions), (Operation::Sqrt, arithmetic.square_roots)]
                .into_iter()
                .filter(|&(_, count)| count > 0.0)
                .map(|(operation, count)| {
                    Some(count / self.roofline.throughput_at(operation, precision, width)?)
                });
        ArithmeticSeconds { units, divider: divider.sum() }
    }

    /// A level's bandwidth in both directions together, in B/s.
    pub fn bandwidth(&self, level: Level, cores: f64) -> Option<f64> {
        let roof = |cores| self.roofline.measured_bandwidth(level, cores);
        Some(self.roofline.at_mean_cores(cores * self.ranks, roof)? / self.ranks)
    }

    /// A level's bandwidth towards the core, in B/s.
    pub fn read_bandwidth(&self, level: Level, cores: f64) -> Option<f64> {
        let roof = |cores| self.roofline.measured_read_bandwidth(level, cores);
        Some(self.roofline.at_mean_cores(cores * self.ranks, roof)? / self.ranks)
    }
}
