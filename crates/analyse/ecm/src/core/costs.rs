//! Gives each instruction its ports and its latency, from the machine file.

use eaves_machine::{MachineFile, Operation as Listed, Pipeline, Roofline};
use eaves_profile::snippets::{Execution, Instruction, Operation, Snippets, Step};
use eaves_result::{Level, Precision, Problem, Width};

use super::ports::{Demand, Port};
use super::recurrence::Recurrence;
use crate::processor::Processor;

/// These differ by a cycle or two among today's cores, and a machine file does not have them.
const L1_LATENCY: f64 = 4.0;
const VECTOR_LOAD_DELAY: f64 = 3.0;
const MULTIPLY_LATENCY: f64 = 3.0;
const DIVIDE_LATENCY: f64 = 14.0;
const DIVIDE_OCCUPANCY: f32 = 7.0;
const PERMUTE_LATENCY: f64 = 3.0;
const CONVERT_LATENCY: f64 = 4.0;
const STRING_START: f64 = 30.0;

static INCOMPLETE: Problem = Problem::fixed(
    "the machine file lacks the latencies of the caches or of arithmetic",
    "run `eaves machine`",
);

pub struct Cost<'a> {
    pub instruction: &'a Instruction,
    /// What its loads, its own work and its stores take.
    pub load: Vec<Demand>,
    pub work: Vec<Demand>,
    pub store: Option<Demand>,
    pub latency: f64,
    /// The latency of its load from L1, and from a recent store.
    pub load_latency: f64,
    pub forwarding: f64,
    pub is_carried: bool,
}

impl Cost<'_> {
    pub fn loading(&self) -> f64 {
        self.load.last().map_or(0.0, |&(_, cycles)| cycles.into())
    }
}

pub struct Costs<'a> {
    instructions: Vec<Cost<'a>>,
    pub pipeline: Pipeline,
    /// The cycles that a load takes longer if it misses this many caches.
    pub miss_penalties: Vec<f64>,
}

impl<'a> Costs<'a> {
    pub fn new(
        snippets: &'a Snippets,
        recurrences: &[Option<Recurrence>],
        processor: &Processor,
    ) -> Result<Self, &'static Problem> {
        let file = &processor.file;
        let latency = |level: Level| {
            let row = file.latencies.iter().find(|it| it.level == level && it.cores == 1)?;
            Some(row.seconds * file.clock_hertz)
        };
        // A cache whose share is too small to measure is no faster than the next level.
        let from_level = |first: usize| file.levels().skip(first).find_map(latency);
        let l1 = latency(Level::Cache(1)).ok_or(&INCOMPLETE)?.round().max(L1_LATENCY);
        let penalty =
            |level| Some(if level == 0 { 0.0 } else { (from_level(level)? - l1).max(0.0) });
        let table = Table {
            file,
            roofline: Roofline::new(file),
            pipeline: file.pipeline.unwrap_or_default(),
            l1,
        };
        let instructions = snippets
            .instructions
            .iter()
            .zip(recurrences)
            .map(|(it, own)| table.cost(it, own.is_some()));
        Ok(Self {
            instructions: instructions.collect::<Option<_>>().ok_or(&INCOMPLETE)?,
            pipeline: table.pipeline,
            miss_penalties: (0..=file.caches.len())
                .map(penalty)
                .collect::<Option<_>>()
                .ok_or(&INCOMPLETE)?,
        })
    }

    pub fn of(&self, step: &Step) -> &Cost<'a> {
        &self.instructions[step.instruction as usize]
    }
}

struct Table<'a> {
    file: &'a MachineFile,
    roofline: Roofline<'a>,
    pipeline: Pipeline,
    l1: f64,
}

fn demand(port: Port, per_cycle: f64) -> Demand {
    (port, per_cycle.recip() as f32)
}

impl Table<'_> {
    fn per_cycle(&self, operation: Listed) -> Option<f64> {
        Some(self.roofline.throughput(operation)? / self.file.clock_hertz)
    }

    fn cost<'a>(&self, instruction: &'a Instruction, is_carried: bool) -> Option<Cost<'a>> {
        let Instruction { loads, stores, is_vector, .. } = *instruction;
        let (vector_loads, vector_stores) =
            (self.per_cycle(Listed::Load)?, self.per_cycle(Listed::Store)?);
        let any_loads = self.per_cycle(Listed::IntegerLoad).unwrap_or(0.0).max(vector_loads);
        let any_stores = self.per_cycle(Listed::IntegerStore).unwrap_or(0.0).max(vector_stores);
        let load =
            [Some((Port::Load, any_loads)), is_vector.then_some((Port::VectorLoad, vector_loads))];
        let load = load.into_iter().flatten().filter(|_| loads != 0);
        let store_rate = if is_vector { vector_stores } else { any_stores };
        let (work, latency) = self.work(instruction)?;
        Some(Cost {
            instruction,
            load: load.map(|(port, rate)| demand(port, rate / f64::from(loads))).collect(),
            work,
            store: (stores != 0).then(|| demand(Port::Store, store_rate / f64::from(stores))),
            latency,
            load_latency: self.l1 + if is_vector { VECTOR_LOAD_DELAY } else { 0.0 },
            forwarding: if is_vector {
                self.pipeline.forwarding
            } else {
                self.pipeline.integer_forwarding
            },
            is_carried,
        })
    }

    fn work(&self, instruction: &Instruction) -> Option<(Vec<Demand>, f64)> {
        let Pipeline {
            integer_units, vector_units, shuffle_units, atomic, integer_forwarding, ..
        } = self.pipeline;
        let (integer, vector) =
            (demand(Port::Integer, integer_units), demand(Port::Vector, vector_units));
        Some(match instruction.execution {
            Execution::None => (vec![], 0.0),
            Execution::Integer if instruction.slots == 0 => (vec![], 0.0),
            Execution::Integer | Execution::Unknown => (vec![integer], 1.0),
            Execution::Branch | Execution::Jump | Execution::Call => {
                (vec![integer, demand(Port::Branch, self.pipeline.branch_units)], 1.0)
            }
            Execution::IntegerMultiply => {
                (vec![integer, (Port::IntegerMultiply, 1.0)], MULTIPLY_LATENCY)
            }
            Execution::IntegerDivide => {
                (vec![integer, (Port::IntegerMultiply, DIVIDE_OCCUPANCY)], DIVIDE_LATENCY)
            }
            Execution::VectorLogic => (vec![vector], 1.0),
            Execution::Shuffle => (vec![vector, demand(Port::Shuffle, shuffle_units)], 1.0),
            Execution::Permute => (vec![vector, (Port::Shuffle, 1.0)], PERMUTE_LATENCY),
            Execution::Convert => {
                (vec![vector, demand(Port::Add, self.per_cycle(Listed::Add)?)], CONVERT_LATENCY)
            }
            Execution::Atomic => {
                (vec![(Port::Store, atomic as f32)], (atomic - integer_forwarding).max(1.0))
            }
            Execution::String => (vec![(Port::Load, STRING_START as f32)], STRING_START),
            Execution::Arithmetic(operation, precision, width) => {
                let (mut demands, latency) = self.arithmetic(operation, precision, width)?;
                demands.insert(0, vector);
                (demands, latency)
            }
        })
    }

    fn arithmetic(
        &self,
        operation: Operation,
        precision: Precision,
        width: Width,
    ) -> Option<(Vec<Demand>, f64)> {
        let (listed, port) = match operation {
            Operation::Add => (Listed::Add, Port::Add),
            Operation::Multiply => (Listed::Mul, Port::Multiply),
            Operation::Fma => (Listed::Fma, Port::Multiply),
            Operation::Divide => (Listed::Div, Port::Divide),
            Operation::Root => (Listed::Sqrt, Port::Divide),
        };
        // A report's own machine file has most figures only for the scalar forms, which vectors share.
        let rows = |width| {
            let is_it = move |row: &&eaves_machine::Instruction| {
                row.operation == listed
                    && row.precision == precision
                    && self.file.vector_width(&row.isa) == Some(width)
            };
            self.file.instructions.iter().filter(is_it)
        };
        let rows = || rows(width).chain(rows(Width::Scalar));
        let own = demand(port, rows().next()?.per_cycle);
        let shared = self.roofline.arithmetic_throughput(precision, width, None);
        let shared = shared
            .filter(|_| port != Port::Divide)
            .map(|it| demand(Port::Arithmetic, it / self.file.clock_hertz));
        Some((
            shared.into_iter().chain([own]).collect(),
            rows().find_map(|row| row.latency_cycles)?.round(),
        ))
    }
}
