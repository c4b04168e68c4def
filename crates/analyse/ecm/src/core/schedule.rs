//! Schedules one snippet on an out-of-order core: dispatch in order, execution by readiness, retirement in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use eaves_machine::Pipeline;
use eaves_profile::snippets::{Execution, Registers, Step, register_numbers};

use super::costs::{Cost, Costs};
use super::ports::{Port, Ports};
use super::stall::Stall;

/// Cores' buffers grow with their width. These are the entries, for each slot of it, of the reorder buffer, of the
/// file of vector registers, and of the scheduler for integers.
const REORDER_BUFFER: f64 = 48.0;
const VECTOR_REGISTERS: f64 = 24.0;
const INTEGER_SCHEDULER: f64 = 16.0;
/// A core retires faster than it dispatches, and so catches up after a stall.
const RETIREMENT: f64 = 1.5;
const MISSES_IN_FLIGHT: f64 = 16.0;

pub struct Schedule<'a> {
    costs: &'a Costs<'a>,
    cured: [bool; Stall::ALL.len()],
    ports: Ports,
    /// When the last instruction and the last taken branch were dispatched.
    dispatched: f64,
    branched: f64,
    /// When each register has its value.
    ready: [f64; Registers::BITS as usize],
    /// When each step so far had its result, and when it retired.
    done: Vec<f64>,
    retired: Vec<f64>,
    /// When each step that has written a vector register retired.
    vectors_retired: Vec<f64>,
    /// The cycles in which the waiting instructions will start, for integers and for vectors.
    schedulers: [BinaryHeap<Reverse<u64>>; 2],
}

/// When an entry becomes free in a buffer that is emptied in order, at these times.
fn free_at(freed: &[f64], entries: f64) -> f64 {
    freed.len().checked_sub(entries as usize + 1).map_or(0.0, |it| freed[it])
}

impl<'a> Schedule<'a> {
    pub fn new(costs: &'a Costs<'a>, cured: &[Stall]) -> Self {
        let (ports, done, retired, vectors_retired, schedulers) = Default::default();
        let (cured, ready) = (Stall::ALL.map(|it| cured.contains(&it)), [0.0; _]);
        Self {
            costs,
            cured,
            ports,
            dispatched: 0.0,
            branched: 0.0,
            ready,
            done,
            retired,
            vectors_retired,
            schedulers,
        }
    }

    /// Returns the cycle in which each step retires.
    pub fn run(mut self, path: &[Step]) -> Vec<f64> {
        path.iter().for_each(|step| self.add(step, self.costs.of(step)));
        self.retired
    }

    fn suffers(&self, stall: Stall, step: &Step) -> bool {
        stall.affects(step, self.costs.of(step).is_carried) && !self.cured[stall as usize]
    }

    fn ready(&self, registers: Registers, earliest: f64) -> f64 {
        register_numbers(registers).map(|it| self.ready[it]).fold(earliest, f64::max)
    }

    fn add(&mut self, step: &Step, cost: &Cost<'_>) {
        let (instruction, pipeline) = (cost.instruction, &self.costs.pipeline);
        let dispatched = self.dispatch(step, cost);
        let is_unchained = cost.is_carried && self.cured[Stall::Chain as usize];
        let addressed = self.ready(instruction.address_registers, dispatched);
        let loaded = if instruction.loads == 0 {
            addressed
        } else {
            self.load(step, cost, addressed, is_unchained)
        };
        let mut start = self.ready(instruction.reads, loaded);
        for &demand in &cost.work {
            start = self.ports.book(demand, start);
        }
        let done = start + cost.latency;
        // A chain that is cured still has its work, but passes its values on at once.
        let passed_on = if is_unchained && step.missed_levels == 0 { dispatched } else { done };
        register_numbers(instruction.writes).for_each(|it| self.ready[it] = passed_on);
        let stored = cost.store.map_or(done, |(port, cycles)| {
            let missed =
                if instruction.loads == 0 { self.miss(step, cost, addressed).0 } else { addressed };
            self.ports.book((port, cycles * (1.0 + f32::from(step.is_split))), done.max(missed))
        });
        let is_renamed = cost.work.is_empty() && instruction.loads + instruction.stores == 0;
        if !is_renamed && start > dispatched + 1.0 {
            let waits_until =
                if cost.work.is_empty() && instruction.stores == 0 { addressed } else { start };
            self.schedulers[usize::from(instruction.is_vector)].push(Reverse(waits_until as u64));
        }
        if self.suffers(Stall::Misprediction, step) {
            self.dispatched = done + pipeline.misprediction;
        }
        let in_order = self.retired.last().unwrap_or(&0.0)
            + f64::from(instruction.slots) / (RETIREMENT * pipeline.width);
        let retired = in_order.max(stored);
        self.done.push(passed_on);
        self.retired.push(retired);
        self.vectors_retired.extend(
            (instruction.is_vector && instruction.stores == 0 && !is_renamed).then_some(retired),
        );
    }

    fn dispatch(&mut self, step: &Step, cost: &Cost<'_>) -> f64 {
        let Pipeline { width, taken_branches, scheduler, .. } = self.costs.pipeline;
        let mut time = (self.dispatched + f64::from(cost.instruction.slots) / width)
            .max(free_at(&self.retired, REORDER_BUFFER * width))
            .max(free_at(&self.vectors_retired, VECTOR_REGISTERS * width));
        let entries =
            if cost.instruction.is_vector { scheduler } else { INTEGER_SCHEDULER * width };
        let scheduler = &mut self.schedulers[usize::from(cost.instruction.is_vector)];
        while let Some(&Reverse(start)) = scheduler.peek()
            && (start as f64 <= time || scheduler.len() as f64 >= entries)
        {
            time = time.max(start as f64);
            scheduler.pop();
        }
        if step.is_taken
            && matches!(
                cost.instruction.execution,
                Execution::Branch | Execution::Jump | Execution::Call
            )
        {
            time = time.max(self.branched + 1.0 / taken_branches);
            self.branched = time;
        }
        self.dispatched = time;
        time
    }

    /// Returns when a step's loads have their data.
    fn load(&mut self, step: &Step, cost: &Cost<'_>, addressed: f64, is_unchained: bool) -> f64 {
        let mut start = addressed;
        for &(port, cycles) in &cost.load {
            start = self.ports.book((port, cycles * (1.0 + f32::from(step.is_split))), start);
        }
        let store = self.done.len() - usize::from(step.store_distance);
        match step.store_distance {
            0 => {
                let (start, penalty) = self.miss(step, cost, start);
                start + cost.load_latency + penalty
            }
            // The stores must reach L1 first, which they do only after they have retired.
            _ if self.suffers(Stall::FailedForwarding, step) => (start + cost.load_latency)
                .max(self.retired[store] + self.costs.pipeline.failed_forwarding),
            _ if is_unchained => start,
            _ => (start + cost.load_latency.min(cost.forwarding))
                .max(self.done[store] + cost.forwarding),
        }
    }

    /// Returns when a step's miss gets a buffer, and the cycles that it then adds.
    fn miss(&mut self, step: &Step, cost: &Cost<'_>, mut start: f64) -> (f64, f64) {
        if !self.suffers(Stall::Latency, step) {
            return (start, 0.0);
        }
        let Costs { miss_penalties, pipeline, .. } = self.costs;
        let penalty = miss_penalties[usize::from(step.missed_levels).min(miss_penalties.len() - 1)];
        let walk = match self.suffers(Stall::Tlb, step) {
            true if step.is_on_small_page => pipeline.page_walk,
            true => pipeline.huge_page_walk,
            false => 0.0,
        };
        if !cost.instruction.follows_access {
            if walk > 0.0 {
                let rate =
                    if step.is_scattered { pipeline.page_walks } else { pipeline.strided_walks };
                start = self
                    .ports
                    .book((Port::PageWalk, (walk / pipeline.page_walk / rate) as f32), start);
            }
            start = self.ports.book((Port::Miss, (penalty / MISSES_IN_FLIGHT) as f32), start);
        }
        (start, penalty + walk)
    }
}
