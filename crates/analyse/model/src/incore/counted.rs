//! In-core time from operation counts and the machine file: the best that any code could do.

use eaves_machine::Instruction;
use eaves_result::Precision;
use eaves_source::{Access, Nest};

use super::recurrence::{is_reduction, recurrence};
use super::{InCore, Origin, Port};
use crate::work::moving_accesses;
use crate::{Processor, Work};

/// Where adds beside FMAs raise the peak by this much, they have units of their own.
const OWN_ADDERS: f64 = 1.15;
/// A statement that runs less often than this for each iteration makes no difference.
const LEAST_OUTER_SHARE: f64 = 1e-3;

/// The core overlaps the sums of successive runs of a loop that is no longer than this.
const MOST_OVERLAPPED_TRIPS: f64 = 32.0;

/// The instructions of one precision.
pub(super) struct Table<'a> {
    pub processor: &'a Processor,
    pub precision: Precision,
}

impl Table<'_> {
    fn rows(&self, operation: &str) -> impl Iterator<Item = &Instruction> {
        self.processor
            .file
            .instructions
            .iter()
            .filter(move |row| row.operation == operation && row.precision == self.precision)
    }

    /// The row that does the most elements per cycle with no more than so many lanes.
    pub fn best(&self, operation: &str, most_lanes: u32) -> Option<&Instruction> {
        let elements = |row: &Instruction| row.per_cycle * f64::from(row.lanes);
        self.rows(operation)
            .filter(|row| row.lanes <= most_lanes)
            .max_by(|a, b| elements(a).total_cmp(&elements(b)))
    }

    pub fn latency(&self, operation: &str) -> Option<f64> {
        self.rows(operation).filter_map(|row| row.latency_cycles).reduce(f64::min)
    }

    fn cycles(&self, operation: &str, elements: f64, most_lanes: u32) -> Result<f64, String> {
        match self.best(operation, most_lanes) {
            _ if elements == 0.0 => Ok(0.0),
            Some(row) => Ok(elements / row.per_cycle / f64::from(row.lanes)),
            None => Err(format!(
                "the machine file has no instruction row for {operation} in {} precision; add one, or give --incore OL,NOL",
                self.precision
            )),
        }
    }

    /// The cycles of the adders, the multipliers and the divider, for some work done so often.
    fn arithmetic(&self, work: &Work, times: f64, most_lanes: u32) -> Result<[f64; 3], String> {
        let cycles =
            |operation, count: u32| self.cycles(operation, f64::from(count) * times, most_lanes);
        let fused = if self.rows("fma").next().is_some() { work.fusable } else { 0 };
        let adders = cycles("add", work.adds - fused)?;
        let sharing_adds = if self.has_own_adders() || adders == 0.0 {
            0.0
        } else {
            cycles("fma", work.adds - fused)?.min(adders)
        };
        let multipliers =
            cycles("mul", work.multiplies - fused)? + cycles("fma", fused)? + sharing_adds;
        Ok([adders, multipliers, cycles("div", work.divides)? + cycles("sqrt", work.roots)?])
    }

    fn has_own_adders(&self) -> bool {
        let peak = |mix: &str| {
            let rows =
                self.processor.file.peaks.iter().filter(|row| {
                    row.mix == mix && row.cores == 1 && row.precision == self.precision
                });
            rows.map(|row| row.flops_per_second).reduce(f64::max)
        };
        self.rows("fma").next().is_none()
            || peak("fma+add").zip(peak("fma")).is_some_and(|(both, fma)| both > OWN_ADDERS * fma)
    }
}

/// From the cycles of the adders, the multipliers, the divider, the stores and the loads.
fn ports(cycles: [f64; 5], processor: &Processor) -> Vec<Port> {
    let with_stores = processor.transfer(0).is_some_and(|row| row.with_stores);
    let names = [
        ("add", false),
        ("multiply", false),
        ("divide", false),
        ("store", with_stores),
        ("load", true),
    ];
    let port =
        |((name, loads), cycles): ((&str, bool), f64)| Port { name: name.into(), cycles, loads };
    names.into_iter().zip(cycles).map(port).collect()
}

/// For the statements of the loops around the one at `depth`, as scalar code.
pub(super) fn outer_ports(
    nest: &Nest,
    work: &Work,
    processor: &Processor,
    depth: usize,
) -> Result<Vec<Port>, String> {
    let mut sums = [0.0; 5];
    for (share, own) in (0..depth).map(|outer| Work::of_outer(nest, outer)) {
        if share < LEAST_OUTER_SHARE {
            continue;
        }
        let precision = if own.flops() > 0 { own.precision } else { work.precision };
        let (table, times) = (Table { processor, precision }, share * f64::from(work.unit));
        let moves = |operation, count: u32| table.cycles(operation, f64::from(count) * times, 1);
        let moved = [moves("store", own.stores)?, moves("load", own.loads)?];
        let all = table.arithmetic(&own, times, 1)?.into_iter().chain(moved);
        sums.iter_mut().zip(all).for_each(|(sum, cycles)| *sum += cycles);
    }
    Ok(ports(sums, processor))
}

/// Fails with the cause and its remedy.
pub fn estimate(nest: &Nest, work: &Work, processor: &Processor) -> Result<InCore, String> {
    let (table, unit) = (Table { processor, precision: work.precision }, f64::from(work.unit));
    let has_latencies = table.latency("add").is_some();
    let inner = nest.loops.len() - 1;
    let is_ordered = !nest.has_fast_math
        && !nest.inner().is_simd()
        && nest.iterations_within(&nest.middle()[..inner]) > MOST_OVERLAPPED_TRIPS;
    let chain =
        recurrence(nest, &|operation| table.latency(operation), is_ordered && has_latencies);
    if chain > 0.0 && !has_latencies && work.flops() > 0 {
        return Err("the iterations depend on each other, and the machine file has no latencies; give --incore OL,NOL".into());
    }
    let most_lanes = if chain > 0.0 { 1 } else { u32::MAX };
    let [adders, multipliers, divider] = table.arithmetic(work, unit, most_lanes)?;

    let moving = moving_accesses(nest);
    let access_cycles = |access: &Access| {
        let (operation, stride) =
            (if access.writes { "store" } else { "load" }, nest.inner_stride(access));
        let fellows = moving.clone().filter(|it| {
            (it.array, it.writes, nest.inner_stride(it)) == (access.array, access.writes, stride)
        });
        // Elements that do not lie side by side are moved one at a time.
        match fellows.map(|it| i64::from(it.scalar.bytes())).sum::<i64>() >= stride.abs()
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

    // Where stores count with the loads, both go through the same units.
    let with_stores = processor.transfer(0).is_some_and(|row| row.with_stores);
    let shared = if with_stores {
        table.cycles(
            "load",
            unit * f64::from(work.bytes) / work.precision.bytes() as f64,
            most_lanes,
        )?
    } else {
        0.0
    };
    let mut ports = ports([adders, multipliers, divider, stores, loads.max(shared)], processor);
    let outer = outer_ports(nest, work, processor, inner)?;
    ports.iter_mut().zip(outer).for_each(|(port, outer)| port.cycles += outer.cycles);
    ports.retain(|port| port.cycles > 0.0);
    let row = table.best("add", most_lanes);
    let method = format!(
        "operation counts, for ideal {} code",
        row.map_or("vector", |row| if row.isa == "any" { "vector" } else { &row.isa })
    );
    let mut in_core = InCore::from_ports(
        ports,
        Some(chain * unit),
        Origin::Counts,
        method,
        row.map_or(1, |row| row.lanes),
    );
    in_core.reading = Some(loads);
    let is_sum = |it| is_reduction(nest, it) && it.value.scalar.is_floating();
    if is_ordered && !has_latencies && nest.inner().before.iter().any(is_sum) {
        in_core.notes.push("The machine file has no latencies, so the sum is taken to be split into independent parts, as with -ffast-math.".into());
    }
    Ok(in_core)
}
