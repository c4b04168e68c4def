//! Lowers a kernel to the loops of a program, for one iteration count and one way of unrolling.

mod body;
mod options;

use crate::code::{Code, Reduction};
use crate::encode::encode;
use crate::frame::{Frame, MAX_POINTERS, Slot};
use crate::kernel::{Expr, Kernel, Layout, Statement};
use crate::program::{Address, Block, Memory, Op, PointerStart, Program};
use body::{Body, Position, Registers};

pub use options::{BuildError, BuildOptions, Variant};

/// The number of dependency chains that saturates two pipelines with a latency of five cycles.
const INTERLEAVED_CHAINS: usize = 10;
const MAX_LOOP_STATEMENTS: usize = 20_000;

impl Kernel {
    /// The default variant. It unrolls until the loop overhead is small, but still fits a µop
    /// cache.
    pub fn default_variant(&self) -> Variant {
        let unroll = 1 << (48 / self.body.len()).clamp(1, 16).ilog2();
        let unroll = if self.has_long_chain() { unroll.max(INTERLEAVED_CHAINS) } else { unroll };
        Variant { unroll, split: 1, prefetch_bytes: 0, fused: true, staggered: true }
    }

    /// Whether an iteration's dependency chain is too long for out-of-order execution to hide.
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
            && self.body.len() * INTERLEAVED_CHAINS <= MAX_LOOP_STATEMENTS
    }

    /// Generates the machine code.
    pub fn build(&self, build: &BuildOptions) -> Result<Code, BuildError> {
        let Variant { unroll, split, .. } = build.variant;
        if self.arrays.len() * split > MAX_POINTERS {
            return Err(BuildError::Pointers { arrays: self.arrays.len(), split });
        }
        let lanes = build.target.lanes(self.precision);
        let span = unroll as u64 * lanes as u64 * self.work().footprint_bytes;
        if unroll * split * self.body.len() > MAX_LOOP_STATEMENTS || span > 1 << 30 {
            return Err(BuildError::TooLong);
        }
        let peeled = self.peeled_iterations(build)?.min(build.iterations);

        // Try the register allocations from the fastest to the one that needs the fewest registers.
        let updates = self.body.iter().filter(|step| matches!(step, Statement::Reduce(..))).count();
        let wanted =
            (updates * unroll * split).min(build.target.chains() * self.reductions.len()).min(28);
        let vectors_per_line = (self.line_bytes / (lanes * self.precision.bytes())).clamp(2, 4);
        let widest = if self.has_long_chain() { INTERLEAVED_CHAINS } else { vectors_per_line };
        let groups = [widest, widest.div_ceil(2).max(2), 2, 1].map(|group| (group, true));
        for accumulators in (self.reductions.len()..=wanted).rev() {
            for (group, constants_in_registers) in groups.into_iter().chain([(1, false)]) {
                let registers =
                    Registers::new(self, build.target, accumulators, constants_in_registers);
                let lowering =
                    registers.map(|registers| Lowering { kernel: self, build, registers, group });
                if let Some(code) = lowering.and_then(|lowering| lowering.code(peeled)) {
                    return Ok(code);
                }
            }
        }
        Err(BuildError::Registers(build.target))
    }

    /// The number of scalar iterations to peel so that non-temporal stores are aligned to a vector.
    fn peeled_iterations(&self, build: &BuildOptions) -> Result<usize, BuildError> {
        if !build.non_temporal {
            return Ok(0);
        }
        let lanes = build.target.lanes(self.precision) as i64;
        let mut first = None;
        for (array, &shift) in self.arrays.iter().zip(&build.shifts).filter(|(a, _)| a.is_written) {
            if array.layout != Layout::Strided(1) {
                return Err(BuildError::NotContiguous(array.name.clone()));
            }
            let peeled = (-(shift as i64) - array.offsets[0]).rem_euclid(lanes) as usize;
            let (other, other_peeled) = *first.get_or_insert((array, peeled));
            if other_peeled != peeled {
                return Err(BuildError::Misaligned(other.name.clone(), array.name.clone()));
            }
        }
        first.map(|(_, peeled)| peeled).ok_or(BuildError::NothingStored)
    }
}

struct Lowering<'a> {
    kernel: &'a Kernel,
    build: &'a BuildOptions,
    registers: Registers,
    /// The number of unrolled copies whose statements are interleaved.
    group: usize,
}

impl Lowering<'_> {
    /// A pass consists of the scalar peel loop, the main loop, the remaining vectors, and the
    /// scalar remainder. The last two use the pointers of the last part, which end where the
    /// remainder begins.
    fn code(&self, peeled: usize) -> Option<Code> {
        let (kernel, build) = (self.kernel, self.build);
        let Variant { unroll, split, .. } = build.variant;
        let lanes = build.target.lanes(kernel.precision);
        let trips = (build.iterations - peeled) / (unroll * lanes * split);
        // Parts that are a power of two apart would conflict in the same cache sets.
        let trips = if split > 1 && trips > 64 { (trips - 1) | 1 } else { trips };
        let part_iterations = trips * unroll * lanes;
        let left = build.iterations - peeled - split * part_iterations;
        let starts = (0..split).flat_map(|part| {
            let steps = self.steps(peeled + part * part_iterations).into_iter();
            steps
                .take(kernel.arrays.len())
                .enumerate()
                .map(|(array, offset)| PointerStart { array, offset })
        });

        let run = |part, first: i64, count: usize, width: usize| {
            (0..count).map(move |n| Position { part, iteration: first + (n * width) as i64 })
        };
        let block = |is_scalar, positions: Vec<Position>| {
            let ops = Body::new(kernel, build, &self.registers, peeled, is_scalar)
                .ops(&positions, self.group)?;
            Some(Block { is_scalar, ops, trips: 1, steps: Vec::new() })
        };
        let mut main = Block { trips, steps: self.steps(unroll * lanes), ..Block::default() };
        let mut body = Body::new(kernel, build, &self.registers, peeled, false);
        for part in 0..split {
            main.ops.extend(self.prefetches(part));
            main.ops
                .extend(body.ops(&run(part, 0, unroll, lanes).collect::<Vec<_>>(), self.group)?);
        }
        let pass = vec![
            block(true, run(0, -(peeled as i64), peeled, 1).collect())?,
            main,
            block(false, run(split - 1, 0, left / lanes, lanes).collect())?,
            block(true, run(split - 1, (left - left % lanes) as i64, left % lanes, 1).collect())?,
        ];

        let constants = self.registers.constants.iter().enumerate();
        let constants = constants.map(|(number, &register)| (register, Slot::Constant(number)));
        let accumulators = self.registers.accumulators.iter().enumerate();
        let accumulators = accumulators.map(|(n, it)| (it.register, Slot::Accumulator(n)));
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
        let reduction_of: Vec<usize> =
            self.registers.accumulators.iter().map(|it| it.reduction).collect();
        let reductions = kernel.reductions.iter().enumerate();
        Some(Code {
            bytes: encode(&program, false).bytes,
            program,
            frame: Frame::new(kernel, &reduction_of),
            reductions: reductions
                .map(|(n, &operator)| Reduction {
                    operator,
                    accumulators: self.registers.accumulators_of(n),
                })
                .collect(),
            block_iterations: unroll * lanes * split,
        })
    }

    /// The number of bytes by which each pointer advances in that many iterations.
    fn steps(&self, iterations: usize) -> Vec<i64> {
        let arrays = self.kernel.arrays.iter().map(|array| match array.layout {
            Layout::Strided(stride) => {
                (iterations * stride * self.kernel.element_bytes(array)) as i64
            }
            Layout::Indexed(_) => 0,
        });
        arrays.collect::<Vec<_>>().repeat(self.build.variant.split)
    }

    /// Emits one prefetch per cache line that a trip covers, ahead of each array's largest offset.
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
