//! Turns the engine's records of instructions and memory accesses into a profile's counts.

use eaves_cache::AccessType;
use eaves_profile::{Arithmetic, Counts, MAX_CACHE_LEVELS, Measure};
use eaves_result::{Figure, Precision, Simulation, Width};
use eaves_shared_counts as engine;
use eaves_shared_profile::{InstructionRecord, SiteRecord, SiteTally, Unit};

const _: () = assert!(MAX_CACHE_LEVELS == eaves_cache::MAX_LEVELS);

/// Adds the executions of one instruction. `units` are its active lanes or string repeats, summed
/// over those executions.
pub fn add_instruction(
    counts: &mut Counts,
    record: &InstructionRecord,
    slot: Option<usize>,
    executions: f64,
    units: f64,
) {
    let (fixed, per_unit) = (record.fixed, record.per_unit);
    let amount =
        |fixed: u16, per_unit: u16| executions * f64::from(fixed) + units * f64::from(per_unit);
    let executions_if = |applies: bool| if applies { executions } else { 0.0 };
    counts.instructions += executions;
    if let Some(slot) = slot {
        *counts.instructions_by_slot.entry(slot).or_default() += executions;
    }
    counts.loads += executions_if(fixed.load_bytes | per_unit.load_bytes != 0);
    counts.stores += executions_if(fixed.store_bytes | per_unit.store_bytes != 0);
    counts.vector_loads += executions_if(fixed.loads == 1 && fixed.load_bytes >= 16);
    counts.vector_stores += executions_if(fixed.stores == 1 && fixed.store_bytes >= 16);
    counts.access_bytes += amount(fixed.load_bytes, per_unit.load_bytes)
        + amount(fixed.store_bytes, per_unit.store_bytes);
    counts.store_bytes += amount(fixed.store_bytes, per_unit.store_bytes);
    counts.data_loads += amount(fixed.loads.into(), per_unit.loads.into());
    counts.data_stores += amount(fixed.stores.into(), per_unit.stores.into());
    counts.branches += executions_if(record.is_branch);
    counts.chained_instructions += executions_if(record.is_in_dependency_chain);
    counts.frame_accesses += executions_if(record.uses_frame);
    counts.stack_accesses += executions_if(record.uses_stack);
    counts.uses_last_registers |= record.uses_last_registers;
    counts.has_unknown_flops |= record.has_unknown_flops;
    counts.has_unknown_accesses |= record.has_unknown_accesses;
    let flops = amount(fixed.flops.into(), per_unit.flops.into());
    let kind = match record.unit {
        None => return,
        Some(Unit::Vector(precision, width)) => (precision_of(precision), width_of(width)),
        Some(Unit::X87) => {
            counts.x87_flops += flops;
            (Precision::Double, Width::Scalar)
        }
    };
    counts.mix[kind] += Arithmetic {
        instructions: executions,
        fmas: executions_if(record.is_fused),
        divisions: executions_if(record.divides),
        square_roots: executions_if(record.takes_root),
        flops,
    };
}

/// Adds the simulated traffic of one memory access.
pub fn add_site(counts: &mut Counts, site: &SiteRecord, tally: &SiteTally) {
    let strided = tally.regular_misses.get() as f64;
    let stride = (tally.stride.get() as i64).unsigned_abs();
    if strided != 0.0 {
        *counts.strided_misses.entry(stride).or_default() += strided;
    }
    // A store overwrites whole lines if most of its misses follow each other without a gap.
    let overwrites_lines = site.access_type == AccessType::Store
        && stride <= u64::from(site.bytes).max(64)
        && strided > tally.loaded[0].get() as f64 / 2.0;
    for (level, cache) in counts.caches.iter_mut().enumerate() {
        let loaded = tally.loaded[level].get() as f64;
        cache.loaded_lines += loaded;
        cache.evicted_lines += tally.evicted[level].get() as f64;
        cache.write_allocated_lines += if overwrites_lines { loaded } else { 0.0 };
        cache.conflict_misses += tally.conflicts.get(level).map_or(0.0, |it| it.get() as f64);
    }
    counts.non_temporal_bytes += tally.non_temporal_bytes.get() as f64;
}

/// What one of the engine's counters would have counted.
pub fn of_counter(counts: &Counts, counter: engine::Counter, simulation: &Simulation) -> Figure {
    use engine::{Boundary, Counter};
    let (line, last) = (f64::from(simulation.line_bytes), simulation.caches.len() - 1);
    let below = |boundary| match boundary {
        Boundary::L2 => 0,
        Boundary::L3 => 1,
        Boundary::Memory => last,
    };
    let loaded =
        |level: usize, unit: f64| (counts.caches[level].loaded_lines * unit, Measure::Lines(level));
    let arithmetic = |precision, width| {
        let kind = (precision_of(precision), width_of(width));
        (
            counts.mix[kind],
            if kind == (Precision::Double, Width::Scalar) { counts.x87_flops } else { 0.0 },
        )
    };
    let (value, measure) = match counter {
        Counter::Instructions => (counts.instructions, Measure::Instructions),
        Counter::Branches => (counts.branches, Measure::Instructions),
        Counter::Loads => (counts.data_loads, Measure::Accesses),
        Counter::Stores => (counts.data_stores, Measure::Accesses),
        Counter::LoadBytes => (counts.access_bytes - counts.store_bytes, Measure::Accesses),
        Counter::StoreBytes => (counts.store_bytes, Measure::Accesses),
        Counter::X87 => (counts.x87_flops, Measure::Flops),
        Counter::Flops(precision, width) => {
            let (all, x87) = arithmetic(precision, width);
            (all.flops - x87, Measure::Flops)
        }
        Counter::FlopInstructions(precision, width) => {
            let (all, x87) = arithmetic(precision, width);
            (all.instructions - x87, Measure::Flops)
        }
        Counter::Unclassified(_) | Counter::EngineTicks | Counter::AddedWork => {
            (0.0, Measure::Instructions)
        }
        Counter::BytesIn(boundary) => loaded(below(boundary), line),
        Counter::BytesOut(boundary) => {
            let streamed =
                if boundary == Boundary::Memory { counts.non_temporal_bytes } else { 0.0 };
            (
                counts.caches[below(boundary)].evicted_lines * line + streamed,
                Measure::Lines(below(boundary)),
            )
        }
        Counter::L1Misses => loaded(0, 1.0),
        Counter::L2Misses => loaded(1, 1.0),
        Counter::L3Misses => loaded(2, 1.0),
    };
    counts.figure(value.max(0.0).round(), measure)
}

pub fn precision_of(precision: engine::Precision) -> Precision {
    match precision {
        engine::Precision::Double => Precision::Double,
        engine::Precision::Single => Precision::Single,
    }
}

pub fn width_of(width: engine::Width) -> Width {
    match width {
        engine::Width::Scalar => Width::Scalar,
        engine::Width::Bits128 => Width::Bits128,
        engine::Width::Bits256 => Width::Bits256,
        engine::Width::Bits512 => Width::Bits512,
    }
}
