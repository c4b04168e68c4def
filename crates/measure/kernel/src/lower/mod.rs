//! From a kernel to the loops of a program, for one length and one way of unrolling.

mod body;

use body::{Body, Position, Registers};

use crate::frame::{MAX_POINTERS, Slot};
use crate::kernel::{Expr, Statement};
use crate::program::{Address, Block, Memory, Op, Program};
use crate::{Code, Frame, Kernel, Layout, Target};

/// How the loop is written. None of it changes which elements are touched, or the FLOPs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Variant {
    /// Vectors of each part in one trip of the loop.
    pub unroll: usize,
    /// How many parts of the arrays are walked side by side.
    pub split: usize,
    /// How far ahead each line is prefetched, or 0 for not at all.
    pub prefetch_bytes: usize,
    /// Whether a product that is added becomes an FMA, where the ISA has one.
    pub fused: bool,
    /// For whoever lays out the arrays: whether each starts at another place within 4 KiB.
    pub staggered: bool,
}

#[derive(Debug, Clone)]
pub struct Build {
    pub target: Target,
    pub variant: Variant,
    pub non_temporal: bool,
    pub iterations: usize,
    /// For each array, how many elements its element 0 lies past a multiple of 256 bytes.
    pub shifts: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error("the kernel keeps more values at once than {} has registers ({})\n  fix: use each element and temporary soon after the first time, or in fewer places", .0.isa, .0.registers())]
    Registers(Target),
    #[error(
        "{arrays} arrays in {split} parts need more than {MAX_POINTERS} pointers\n  fix: lower --split"
    )]
    Pointers { arrays: usize, split: usize },
    #[error("the unrolled loop would be too long, or span more than 1 GiB\n  fix: lower --unroll")]
    TooLong,
    #[error(
        "the kernel stores nothing, so non-temporal stores would change nothing\n  fix: leave out --nt"
    )]
    NothingStored,
    #[error(
        "non-temporal stores write whole cache lines, and {0} is not written contiguously\n  fix: leave out --nt"
    )]
    NotContiguous(String),
    #[error(
        "non-temporal stores need {0} and {1} to be aligned alike\n  fix: give them the same offset"
    )]
    Misaligned(String, String),
}

/// Enough for two operations a cycle that take five cycles each.
const CHAINS_AT_ONCE: usize = 10;
const MAX_LOOP_STATEMENTS: usize = 20_000;

impl Kernel {
    /// Unrolled so far that counting the loop costs little, while it still fits a µop cache.
    pub fn plain_variant(&self) -> Variant {
        let unroll = 1 << (48 / self.body.len()).clamp(1, 16).ilog2();
        let unroll = if self.has_long_chain() { unroll.max(CHAINS_AT_ONCE) } else { unroll };
        Variant { unroll, split: 1, prefetch_bytes: 0, fused: true, staggered: true }
    }

    /// Whether an iteration has more dependent steps than a core can look past by itself.
    fn has_long_chain(&self) -> bool {
        let mut depths = Vec::new();
        for statement in &self.body {
            let mut depth = 0;
            statement.expr().into_iter().for_each(|expr| {
                expr.walk(&mut |part| {
                    if let Expr::Value(earlier) = part {
                        depth = depth.max(depths[*earlier] + 1);
                    }
                })
            });
            depths.push(depth);
        }
        depths.iter().any(|&depth| depth > 4)
            && self.body.len() * CHAINS_AT_ONCE <= MAX_LOOP_STATEMENTS
    }

    pub fn build(&self, build: &Build) -> Result<Code, BuildError> {
        let Variant { unroll, split, .. } = build.variant;
        if self.arrays.len() * split > MAX_POINTERS {
            return Err(BuildError::Pointers { arrays: self.arrays.len(), split });
        }
        let lanes = build.target.lanes(self.precision);
        let span = unroll as u64 * lanes as u64 * self.work().footprint_bytes;
        if unroll * split * self.body.len() > MAX_LOOP_STATEMENTS || span > 1 << 30 {
            return Err(BuildError::TooLong);
        }
        let head = self.unaligned_iterations(build)?.min(build.iterations);

        // From the fastest use of the registers to the most frugal.
        let joins = self.body.iter().filter(|step| matches!(step, Statement::Reduce(..))).count();
        let wanted =
            (joins * unroll * split).min(build.target.chains() * self.reductions.len()).min(28);
        let in_line = (self.line_bytes / (lanes * self.precision.bytes())).clamp(2, 4);
        let widest = if self.has_long_chain() { CHAINS_AT_ONCE } else { in_line };
        let groups = [widest, widest.div_ceil(2).max(2), 2, 1].map(|group| (group, true));
        for accumulators in (self.reductions.len()..=wanted).rev() {
            for (group, constants_in_registers) in groups.into_iter().chain([(1, false)]) {
                let registers =
                    Registers::new(self, build.target, accumulators, constants_in_registers);
                let lowering =
                    registers.map(|registers| Lowering { kernel: self, build, registers, group });
                if let Some(code) = lowering.and_then(|lowering| lowering.code(head)) {
                    return Ok(code);
                }
            }
        }
        Err(BuildError::Registers(build.target))
    }

    /// How many single iterations bring non-temporal stores to the start of a vector.
    fn unaligned_iterations(&self, build: &Build) -> Result<usize, BuildError> {
        if !build.non_temporal {
            return Ok(0);
        }
        let lanes = build.target.lanes(self.precision) as i64;
        let mut first = None;
        for (array, &shift) in self.arrays.iter().zip(&build.shifts).filter(|(a, _)| a.is_written) {
            if array.layout != Layout::Strided(1) {
                return Err(BuildError::NotContiguous(array.name.clone()));
            }
            let head = (-(shift as i64) - array.offsets[0]).rem_euclid(lanes) as usize;
            let (other, other_head) = *first.get_or_insert((array, head));
            if other_head != head {
                return Err(BuildError::Misaligned(other.name.clone(), array.name.clone()));
            }
        }
        first.map(|(_, head)| head).ok_or(BuildError::NothingStored)
    }
}

struct Lowering<'a> {
    kernel: &'a Kernel,
    build: &'a Build,
    registers: Registers,
    /// How many vectors take each statement before any takes the next.
    group: usize,
}

impl Lowering<'_> {
    /// A pass is single iterations up to alignment, the loop, then the vectors and iterations left.
    /// The pointers of the last part go on where the loop ends, so they serve what is left.
    fn code(&self, head: usize) -> Option<Code> {
        let (kernel, build) = (self.kernel, self.build);
        let Variant { unroll, split, .. } = build.variant;
        let lanes = build.target.lanes(kernel.precision);
        let trips = (build.iterations - head) / (unroll * lanes * split);
        // Parts that lay a power of two apart would compete for the same cache sets.
        let trips = if split > 1 && trips > 64 { (trips - 1) | 1 } else { trips };
        let part_iterations = trips * unroll * lanes;
        let left = build.iterations - head - split * part_iterations;
        let starts = (0..split).flat_map(|part| {
            let steps = self.steps(head + part * part_iterations).into_iter();
            steps.take(kernel.arrays.len()).enumerate()
        });

        let run = |part, first: i64, count: usize, width: usize| {
            (0..count).map(move |n| Position { part, iteration: first + (n * width) as i64 })
        };
        let block = |is_scalar, positions: Vec<Position>| {
            let ops = Body::new(kernel, build, &self.registers, head, is_scalar)
                .ops(&positions, self.group)?;
            Some(Block { is_scalar, ops, trips: 1, steps: Vec::new() })
        };
        let mut main = Block { trips, steps: self.steps(unroll * lanes), ..Block::default() };
        let mut body = Body::new(kernel, build, &self.registers, head, false);
        for part in 0..split {
            main.ops.extend(self.prefetches(part));
            main.ops
                .extend(body.ops(&run(part, 0, unroll, lanes).collect::<Vec<_>>(), self.group)?);
        }
        let pass = vec![
            block(true, run(0, -(head as i64), head, 1).collect())?,
            main,
            block(false, run(split - 1, 0, left / lanes, lanes).collect())?,
            block(true, run(split - 1, (left - left % lanes) as i64, left % lanes, 1).collect())?,
        ];

        let constants = self.registers.constants.iter().enumerate();
        let constants = constants.map(|(number, &register)| (register, Slot::Constant(number)));
        let accumulators = self.registers.accumulators.iter().enumerate();
        let accumulators = accumulators.map(|(n, &(register, _))| (register, Slot::Accumulator(n)));
        let load = |(to, slot)| Op::Load { to, from: Memory::Slot(slot) };
        let store = |(from, slot)| Op::Store { from, to: Memory::Slot(slot), non_temporal: false };
        let program = Program {
            target: build.target,
            precision: kernel.precision,
            pointers: starts.collect(),
            scratch: self.registers.scratch,
            before: constants.chain(accumulators.clone()).map(load).collect(),
            after: accumulators.map(store).collect(),
            pass,
            main_block: 1,
            needs_store_fence: build.non_temporal,
            flushes_to_zero: kernel.can_underflow(),
        };
        let served: Vec<usize> = self.registers.accumulators.iter().map(|&(_, of)| of).collect();
        let reductions = kernel.reductions.iter().enumerate();
        Some(Code {
            bytes: program.encode(false).bytes,
            program,
            frame: Frame::new(kernel, &served),
            reductions: reductions
                .map(|(n, &operator)| (operator, self.registers.serving(n)))
                .collect(),
            block_iterations: unroll * lanes * split,
        })
    }

    /// How far each pointer moves in some iterations.
    fn steps(&self, iterations: usize) -> Vec<i64> {
        let arrays = self.kernel.arrays.iter().map(|array| match array.layout {
            Layout::Strided(stride) => {
                (iterations * stride * self.kernel.element_bytes(array)) as i64
            }
            Layout::Indexed(_) => 0,
        });
        arrays.collect::<Vec<_>>().repeat(self.build.variant.split)
    }

    /// One for each line that a trip reaches, at the array's leading edge.
    fn prefetches(&self, part: usize) -> Vec<Op> {
        let (kernel, build) = (self.kernel, self.build);
        let steps = self.steps(build.variant.unroll * build.target.lanes(kernel.precision));
        let wanted = kernel.arrays.iter().enumerate().filter(|(_, array)| {
            build.variant.prefetch_bytes > 0 && (array.is_read || !build.non_temporal)
        });
        let lines = wanted.flat_map(|(number, array)| {
            let size = kernel.element_bytes(array);
            let step = array.stride() * size;
            let edge = array.offsets[array.offsets.len() - 1] * size as i64;
            let start = Address { pointer: part * kernel.arrays.len() + number, offset: edge };
            let start = start.plus(build.variant.prefetch_bytes.next_multiple_of(step));
            let offsets = (0..steps[number] as usize).step_by(step.max(kernel.line_bytes));
            offsets.map(move |offset| Op::Prefetch(start.plus(offset)))
        });
        lines.collect()
    }
}
