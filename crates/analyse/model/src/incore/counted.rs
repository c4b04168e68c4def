//! Estimates the in-core time of ideal code, from operation counts and the machine file.

use eaves_ecm::Processor;
use eaves_machine::{IsaName, Operation};
use eaves_result::Problem;
use eaves_source::{Access, Nest};

use super::recurrence::{is_reduction, recurrence};
use super::result::{InCore, InCoreOrigin, Port};
use super::table::InstructionTable;
use crate::work::{Work, moving_accesses};

/// A statement of an outer loop is ignored if it runs less often than this per innermost iteration.
const MIN_OUTER_SHARE: f64 = 1e-3;

/// Out-of-order execution overlaps the reductions of successive runs of a loop up to this trip count.
const MAX_OVERLAPPED_TRIPS: f64 = 32.0;

/// The cycles for which each kind of execution unit is busy.
#[derive(Default)]
pub(super) struct UnitCycles {
    add: f64,
    multiply: f64,
    divide: f64,
    store: f64,
    load: f64,
}

impl UnitCycles {
    /// The cycles of the arithmetic units when `work` is done `times` times.
    fn of_arithmetic(
        table: &InstructionTable,
        work: &Work,
        times: f64,
        max_lanes: u32,
    ) -> Result<Self, Problem> {
        let cycles =
            |operation, count: u32| table.cycles(operation, f64::from(count) * times, max_lanes);
        let fused = if table.rows(Operation::Fma).next().is_some() { work.fusable } else { 0 };
        let add = cycles(Operation::Add, work.adds - fused)?;
        let adds_on_fma_units = if table.has_separate_adders() || add == 0.0 {
            0.0
        } else {
            cycles(Operation::Fma, work.adds - fused)?.min(add)
        };
        let multiply = cycles(Operation::Mul, work.multiplies - fused)?
            + cycles(Operation::Fma, fused)?
            + adds_on_fma_units;
        let divide = cycles(Operation::Div, work.divides)? + cycles(Operation::Sqrt, work.roots)?;
        Ok(Self { add, multiply, divide, ..Self::default() })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            add: self.add + other.add,
            multiply: self.multiply + other.multiply,
            divide: self.divide + other.divide,
            store: self.store + other.store,
            load: self.load + other.load,
        }
    }

    /// Lists the units that are busy at all.
    fn ports(&self, processor: &Processor) -> Vec<Port> {
        let port = |name: &str, cycles, loads| Port { name: name.into(), cycles, loads };
        let all = [
            port("add", self.add, false),
            port("multiply", self.multiply, false),
            port("divide", self.divide, false),
            port("store", self.store, stores_count_as_loads(processor)),
            port("load", self.load, true),
        ];
        all.into_iter().filter(|port| port.cycles > 0.0).collect()
    }

    /// Adds these cycles to a result of llvm-mca. It is unknown which of its ports they use, so they
    /// are assumed not to overlap with it, except for those of the divider.
    pub fn add_to(&self, in_core: &mut InCore, processor: &Processor) {
        let (overlapping_stores, other_stores) =
            if stores_count_as_loads(processor) { (0.0, self.store) } else { (self.store, 0.0) };
        in_core.overlap += self.add.max(self.multiply).max(overlapping_stores);
        in_core.overlap = in_core.overlap.max(self.divide);
        in_core.non_overlap += self.load.max(other_stores);
    }
}

fn stores_count_as_loads(processor: &Processor) -> bool {
    processor.transfer(0).is_some_and(|row| row.with_stores)
}

/// The cycles of the statements in the loops that enclose the one at `depth`, as scalar code.
pub(super) fn outer_cycles(
    nest: &Nest,
    work: &Work,
    processor: &Processor,
    depth: usize,
) -> Result<UnitCycles, Problem> {
    let mut sum = UnitCycles::default();
    for (share, own) in (0..depth).map(|outer| Work::of_outer(nest, outer)) {
        if share < MIN_OUTER_SHARE {
            continue;
        }
        let precision = if own.flops() > 0 { own.precision } else { work.precision };
        let (table, times) =
            (InstructionTable { processor, precision }, share * f64::from(work.unit));
        let moves = |operation, count: u32| table.cycles(operation, f64::from(count) * times, 1);
        let (store, load) =
            (moves(Operation::Store, own.stores)?, moves(Operation::Load, own.loads)?);
        sum = sum.plus(UnitCycles {
            store,
            load,
            ..UnitCycles::of_arithmetic(&table, &own, times, 1)?
        });
    }
    Ok(sum)
}

/// Estimates the best in-core time that any code for the nest could reach. Fails if the machine file
/// lacks an instruction or a latency that the nest needs.
pub fn estimate(nest: &Nest, work: &Work, processor: &Processor) -> Result<InCore, Problem> {
    let (table, unit) =
        (InstructionTable { processor, precision: work.precision }, f64::from(work.unit));
    let has_latencies = table.latency(Operation::Add).is_some();
    let inner = nest.loops.len() - 1;
    let is_ordered = !nest.has_fast_math
        && !nest.inner().is_simd()
        && nest.iterations_within(&nest.middle()[..inner]) > MAX_OVERLAPPED_TRIPS;
    let chain =
        recurrence(nest, &|operation| table.latency(operation), is_ordered && has_latencies);
    if chain > 0.0 && !has_latencies && work.flops() > 0 {
        return Err(Problem::fixed(
            "the loop has a loop-carried dependency, and the machine file has no latencies",
            "give --incore OL,NOL",
        ));
    }
    let max_lanes = if chain > 0.0 { 1 } else { u32::MAX };
    let arithmetic = UnitCycles::of_arithmetic(&table, work, unit, max_lanes)?;

    let moving = moving_accesses(nest);
    let access_cycles = |access: &Access| {
        let (operation, stride) = (
            if access.writes { Operation::Store } else { Operation::Load },
            nest.inner_stride(access),
        );
        let siblings = moving.clone().filter(|it| {
            (it.array, it.writes, nest.inner_stride(it)) == (access.array, access.writes, stride)
        });
        // Elements that are not contiguous are moved one at a time.
        match siblings.map(|it| i64::from(it.scalar.bytes())).sum::<i64>() >= stride.abs()
            && chain == 0.0
        {
            true => table.cycles(
                operation,
                unit * f64::from(access.scalar.bytes()) / work.precision.bytes() as f64,
                u32::MAX,
            ),
            false if access.scalar.is_complex() => table.cycles(operation, 2.0 * unit, 2),
            false => table.cycles(operation, unit, 1),
        }
    };
    let [loads, stores] = [false, true].map(|writes| {
        moving.clone().filter(|it| it.writes == writes).map(access_cycles).sum::<Result<f64, _>>()
    });
    let (loads, stores) = (loads?, stores?);

    // On a machine where stores count with the loads, both go through the same units.
    let shared = if stores_count_as_loads(processor) {
        table.cycles(
            Operation::Load,
            unit * f64::from(work.bytes) / work.precision.bytes() as f64,
            max_lanes,
        )?
    } else {
        0.0
    };
    let own = UnitCycles { store: stores, load: loads.max(shared), ..arithmetic };
    let ports = own.plus(outer_cycles(nest, work, processor, inner)?).ports(processor);
    let row = table.best(Operation::Add, max_lanes);
    let isa = row.map(|row| &row.isa);
    let method = format!(
        "operation counts, for ideal {} code",
        isa.filter(|&isa| *isa != IsaName::Any).map_or("vector".into(), IsaName::to_string)
    );
    let mut in_core = InCore::from_ports(
        ports,
        Some(chain * unit),
        InCoreOrigin::Counts,
        method,
        row.map_or(1, |row| row.lanes),
    );
    in_core.reading = Some(loads);
    let is_sum = |it| is_reduction(nest, it) && it.value.scalar.is_floating();
    if is_ordered && !has_latencies && nest.inner().before.iter().any(is_sum) {
        in_core.notes.push("The machine file has no latencies, so the reduction is assumed to be split into independent partial sums, as with -ffast-math.".into());
    }
    Ok(in_core)
}
