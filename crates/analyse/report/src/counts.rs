//! What a piece of code did in the instrumented run.

use std::collections::BTreeMap;

use eaves_cache::{Intent, MAX_LEVELS};
use eaves_shared_counts::{Precision, Width};
use eaves_shared_profile::{InstructionRecord, SiteRecord, SiteTally, Unit};

/// Of one precision and width.
#[derive(Debug, Clone, Copy, Default)]
pub struct Arithmetic {
    pub instructions: f64,
    pub fused: f64,
    pub divisions: f64,
    pub roots: f64,
    pub flops: f64,
}

/// By [`Precision`] and [`Width`].
pub type Mix = [[Arithmetic; 4]; 2];

#[derive(Debug, Clone, Default)]
pub struct Counts {
    pub instructions: f64,
    /// x87 counts as scalar and double here.
    pub mix: Mix,
    pub x87_flops: f64,
    /// Arithmetic instructions of which each waits for the last.
    pub links: f64,
    pub loads: f64,
    pub stores: f64,
    /// Instructions that access local integers and pointers through the frame pointer.
    pub frame_accesses: f64,
    pub access_bytes: f64,
    pub hides_flops: bool,
    pub hides_accesses: bool,
    /// Lines by level, as in [`eaves_cache::Traffic`].
    pub loaded: [f64; MAX_LEVELS],
    pub evicted: [f64; MAX_LEVELS],
    pub streamed_bytes: f64,
    /// Lines by level that were loaded only to be overwritten whole.
    pub allocated: [f64; MAX_LEVELS],
    /// Of L1 and L2.
    pub conflict_misses: [f64; 2],
    /// L1 misses at a constant distance from the last, by that distance in bytes.
    pub regular_misses: BTreeMap<u64, f64>,
    pub instructions_by_seat: BTreeMap<usize, f64>,
}

fn add_each<const N: usize>(sums: &mut [f64; N], amounts: [f64; N]) {
    sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount);
}

impl Counts {
    /// `units` are the active lanes or repeats of all its executions.
    pub fn add_instruction(
        &mut self,
        record: &InstructionRecord,
        seat: usize,
        executions: f64,
        units: f64,
    ) {
        let (fixed, per_unit) = (record.fixed, record.per_unit);
        let amount =
            |fixed: u16, per_unit: u16| executions * f64::from(fixed) + units * f64::from(per_unit);
        self.instructions += executions;
        *self.instructions_by_seat.entry(seat).or_default() += executions;
        self.loads += executions * f64::from(u8::from(fixed.load_bytes | per_unit.load_bytes != 0));
        self.stores +=
            executions * f64::from(u8::from(fixed.store_bytes | per_unit.store_bytes != 0));
        self.access_bytes += amount(fixed.load_bytes, per_unit.load_bytes)
            + amount(fixed.store_bytes, per_unit.store_bytes);
        self.links += if record.is_link { executions } else { 0.0 };
        self.frame_accesses += if record.uses_frame { executions } else { 0.0 };
        self.hides_flops |= record.hides_flops;
        self.hides_accesses |= record.hides_accesses;
        let flops = amount(fixed.flops.into(), per_unit.flops.into());
        let (precision, width) = match record.unit {
            None => return,
            Some(Unit::Vector(precision, width)) => (precision, width),
            Some(Unit::X87) => {
                self.x87_flops += flops;
                (Precision::Double, Width::Scalar)
            }
        };
        let share = |applies: bool| if applies { executions } else { 0.0 };
        let [fused, divisions, roots] =
            [record.is_fused, record.divides, record.takes_root].map(share);
        self.mix[precision as usize][width as usize].add(&Arithmetic {
            instructions: executions,
            fused,
            divisions,
            roots,
            flops,
        });
    }

    pub fn add_site(&mut self, site: &SiteRecord, tally: &SiteTally) {
        let loaded = tally.loaded.each_ref().map(|lines| lines.get() as f64);
        add_each(&mut self.loaded, loaded);
        add_each(&mut self.evicted, tally.evicted.each_ref().map(|lines| lines.get() as f64));
        add_each(
            &mut self.conflict_misses,
            tally.conflicts.each_ref().map(|lines| lines.get() as f64),
        );
        self.streamed_bytes += tally.streamed_bytes.get() as f64;
        let (regular, stride) =
            (tally.regular_misses.get() as f64, (tally.stride.get() as i64).unsigned_abs());
        if regular != 0.0 {
            *self.regular_misses.entry(stride).or_default() += regular;
        }
        // A site that is simulated access by access shows the distance between its misses.
        let is_dense = stride <= u64::from(site.bytes).max(64) && regular > loaded[0] / 2.0;
        if site.intent == Intent::Store && is_dense {
            add_each(&mut self.allocated, loaded);
        }
    }

    /// Only what a function's row shows.
    pub fn add_totals(&mut self, other: &Self) {
        self.instructions += other.instructions;
        for (&seat, instructions) in &other.instructions_by_seat {
            *self.instructions_by_seat.entry(seat).or_default() += instructions;
        }
        let parts = self.mix.as_flattened_mut().iter_mut().zip(other.mix.as_flattened());
        parts.for_each(|(sum, part)| sum.add(part));
        self.x87_flops += other.x87_flops;
        self.access_bytes += other.access_bytes;
        self.hides_flops |= other.hides_flops;
        self.hides_accesses |= other.hides_accesses;
        add_each(&mut self.loaded, other.loaded);
        add_each(&mut self.evicted, other.evicted);
        self.streamed_bytes += other.streamed_bytes;
    }

    /// Of L1.
    pub fn irregular_misses(&self) -> f64 {
        self.loaded[0] - self.regular_misses.values().sum::<f64>()
    }

    pub fn flops(&self) -> f64 {
        self.mix.as_flattened().iter().map(|part| part.flops).sum()
    }
}

impl Arithmetic {
    fn add(&mut self, other: &Self) {
        self.instructions += other.instructions;
        self.fused += other.fused;
        self.divisions += other.divisions;
        self.roots += other.roots;
        self.flops += other.flops;
    }
}

/// The width that does most of the FLOPs, if there are any.
pub fn main_width(mix: &Mix) -> Option<Width> {
    let flops = |width: Width| mix.iter().map(|widths| widths[width as usize].flops).sum::<f64>();
    Width::ALL
        .into_iter()
        .filter(|&width| flops(width) > 0.0)
        .max_by(|&a, &b| flops(a).total_cmp(&flops(b)))
}

/// The percentage of the FLOPs that vector instructions do.
pub fn vectorisation(mix: &Mix) -> Option<f64> {
    let all: f64 = mix.as_flattened().iter().map(|part| part.flops).sum();
    let scalar: f64 = mix.iter().map(|widths| widths[Width::Scalar as usize].flops).sum();
    (all > 0.0).then(|| 100.0 * (all - scalar) / all)
}

/// As in the names of quantities.
pub fn width_name(width: Width) -> &'static str {
    ["scalar", "128", "256", "512"][width as usize]
}

pub fn lanes(precision: usize, width: Width) -> f64 {
    [[1.0, 2.0, 4.0, 8.0], [1.0, 4.0, 8.0, 16.0]][precision][width as usize]
}
