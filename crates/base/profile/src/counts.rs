//! What some code did: instructions, arithmetic and cache traffic.

use std::collections::BTreeMap;

use eaves_result::{Figure, Origin};
use serde::{Deserialize, Serialize};

use crate::errors::{self, Errors, MAX_CACHE_LEVELS, Measure};
use crate::mix::InstructionMix;

/// The usual size of a line, for comparing traffic of different kinds.
const LINE_BYTES: f64 = 64.0;
/// Traffic that cannot reach this share of the bytes of loads and stores limits nothing.
const NEGLIGIBLE_SHARE: f64 = 0.02;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    pub instructions: f64,
    /// The instructions by thread slot. A thread keeps its slot for life, and a later one may reuse it.
    pub instructions_by_slot: BTreeMap<usize, f64>,
    /// The floating-point instructions. It counts x87 as scalar double precision.
    pub mix: InstructionMix,
    pub x87_flops: f64,
    /// The arithmetic instructions that lie on a loop-carried dependency chain.
    pub chained_instructions: f64,
    /// The instructions that load.
    pub loads: f64,
    /// The instructions that store.
    pub stores: f64,
    /// The loads and the stores that move 16 bytes or more.
    pub vector_loads: f64,
    pub vector_stores: f64,
    /// The instructions that access local integers and pointers through the frame pointer.
    pub frame_accesses: f64,
    /// Those that do so through the stack pointer.
    pub stack_accesses: f64,
    /// Whether it uses the registers that compilers take last, which unoptimised code never does.
    pub uses_last_registers: bool,
    /// The bytes that loads and stores move between registers and L1.
    pub access_bytes: f64,
    /// Whether it has an instruction whose FLOPs eaves cannot count.
    pub has_unknown_flops: bool,
    /// Whether it has an instruction whose memory accesses eaves cannot count.
    pub has_unknown_accesses: bool,
    /// The traffic of each cache with the level beyond it, from L1 outwards.
    pub caches: [CacheTraffic; MAX_CACHE_LEVELS],
    /// The bytes that non-temporal stores wrote to memory.
    pub non_temporal_bytes: f64,
    /// The L1 misses at a constant stride from the previous miss, by that stride in bytes.
    pub strided_misses: BTreeMap<u64, f64>,
    pub branches: f64,
    /// The single accesses, of which a gather or a string instruction has several.
    pub data_loads: f64,
    pub data_stores: f64,
    /// The part of `access_bytes` that stores move.
    pub store_bytes: f64,
    /// The errors of counts that were estimated from windows. Exact counts have none.
    pub errors: Option<Errors>,
    /// The relative error of the sampled time that estimated counts belong to.
    pub time_error: f64,
    /// Whether some of the code has run, of which no window saw anything.
    pub is_unobserved: bool,
}

/// The traffic between one cache and the level beyond it, in cache lines.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct CacheTraffic {
    pub loaded_lines: f64,
    pub evicted_lines: f64,
    /// The loaded lines that were then overwritten whole.
    pub write_allocated_lines: f64,
    /// The misses that a fully associative cache would have avoided. Only L1 and L2 count these.
    pub conflict_misses: f64,
}

impl Counts {
    /// Adds the counts of other code.
    pub fn add(&mut self, other: &Self) {
        self.add_scaled(other, 1.0);
    }

    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        let (own, added) = (self.instructions, factor * other.instructions);
        if own + added > 0.0 {
            self.time_error =
                (own * self.time_error).hypot(added * other.time_error) / (own + added);
        }
        for (&slot, instructions) in &other.instructions_by_slot {
            *self.instructions_by_slot.entry(slot).or_default() += factor * instructions;
        }
        for entry in other.mix.entries() {
            self.mix[(entry.precision, entry.width)] += entry.arithmetic.scaled(factor);
        }
        for (sum, amount) in [
            (&mut self.instructions, other.instructions),
            (&mut self.x87_flops, other.x87_flops),
            (&mut self.chained_instructions, other.chained_instructions),
            (&mut self.loads, other.loads),
            (&mut self.stores, other.stores),
            (&mut self.vector_loads, other.vector_loads),
            (&mut self.vector_stores, other.vector_stores),
            (&mut self.frame_accesses, other.frame_accesses),
            (&mut self.stack_accesses, other.stack_accesses),
            (&mut self.access_bytes, other.access_bytes),
            (&mut self.non_temporal_bytes, other.non_temporal_bytes),
            (&mut self.branches, other.branches),
            (&mut self.data_loads, other.data_loads),
            (&mut self.data_stores, other.data_stores),
            (&mut self.store_bytes, other.store_bytes),
        ] {
            *sum += factor * amount;
        }
        self.uses_last_registers |= other.uses_last_registers;
        self.has_unknown_flops |= other.has_unknown_flops;
        self.has_unknown_accesses |= other.has_unknown_accesses;
        self.is_unobserved |= other.is_unobserved;
        for (sum, traffic) in self.caches.iter_mut().zip(other.caches) {
            sum.loaded_lines += factor * traffic.loaded_lines;
            sum.evicted_lines += factor * traffic.evicted_lines;
            sum.write_allocated_lines += factor * traffic.write_allocated_lines;
            sum.conflict_misses += factor * traffic.conflict_misses;
        }
        for (&stride, misses) in &other.strided_misses {
            *self.strided_misses.entry(stride).or_default() += factor * misses;
        }
        if let Some(errors) = other.errors {
            self.errors = Some(self.errors.unwrap_or_default().with(errors, |a, b| a + factor * b));
        }
    }

    /// The counts of a part of the code's executions, which has these shares of each [`Measure`].
    pub fn part(&self, shares: [f64; Measure::ALL.len()]) -> Self {
        let scaled = |measure: Measure| {
            let mut counts = Self::default();
            counts.add_scaled(self, shares[measure.index()]);
            counts
        };
        Self {
            mix: scaled(Measure::Flops).mix,
            access_bytes: shares[Measure::Accesses.index()] * self.access_bytes,
            caches: std::array::from_fn(|level| scaled(Measure::Lines(level)).caches[level]),
            errors: self
                .errors
                .map(|errors| errors.with(Errors(shares), |error, share| error * share)),
            ..scaled(Measure::Instructions)
        }
    }

    pub fn amount(&self, measure: Measure) -> f64 {
        match measure {
            Measure::Instructions => self.instructions,
            Measure::Flops => self.mix.flops(),
            Measure::Accesses => self.access_bytes,
            Measure::Lines(level) => {
                self.caches[level].loaded_lines + self.caches[level].evicted_lines
            }
        }
    }

    /// The relative error of an estimated measure. One that is 0 is as certain as the instructions.
    pub fn error(&self, measure: Measure) -> Option<f64> {
        let of = |measure| {
            Some(self.errors?.of(measure) / self.amount(measure)).filter(|it| it.is_finite())
        };
        let error = of(measure).or(of(Measure::Instructions)).or(self.errors.map(|_| 0.0));
        error.map(|error| if self.is_unobserved { f64::INFINITY } else { error })
    }

    /// The relative error of a measure for a given number of instructions.
    pub fn error_per_instruction(&self, measure: Measure) -> Option<f64> {
        let (own, common) = (self.error(measure)?, self.error(Measure::Instructions)?);
        Some(if self.is_unobserved { own } else { (own.powi(2) - common.powi(2)).max(0.0).sqrt() })
    }

    /// The figure for a value that is a part or a multiple of a measure.
    pub fn figure(&self, value: f64, measure: Measure) -> Figure {
        self.figure_with(value, measure, self.error(measure))
    }

    /// The same for a value that does not depend on the number of instructions, or is divided by one that
    /// depends on it alike.
    pub fn figure_per_instruction(&self, value: f64, measure: Measure) -> Figure {
        self.figure_with(value, measure, self.error_per_instruction(measure))
    }

    fn figure_with(&self, value: f64, measure: Measure, error: Option<f64>) -> Figure {
        match (error, measure) {
            (None, Measure::Lines(_)) => Figure::new(value, Origin::Simulated),
            (None, _) => Figure::new(value, Origin::Exact),
            (Some(error), Measure::Lines(_)) => {
                let most = (1.0 + error) * self.amount(measure) * LINE_BYTES;
                let is_counted = self.figure(0.0, Measure::Instructions).value().is_some();
                errors::estimate(
                    value,
                    error,
                    is_counted && most < NEGLIGIBLE_SHARE * self.access_bytes,
                )
            }
            (Some(error), _) => errors::estimate(value, error, false),
        }
    }

    pub fn l1_misses(&self) -> f64 {
        self.caches[0].loaded_lines
    }

    /// The L1 misses that follow no constant stride.
    pub fn irregular_misses(&self) -> f64 {
        self.l1_misses() - self.strided_misses.values().sum::<f64>()
    }
}
