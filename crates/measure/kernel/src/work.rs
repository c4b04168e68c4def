//! Derives the FLOPs, accesses and traffic of one iteration from a kernel's statements.

use std::collections::BTreeSet;

use crate::kernel::{Array, Expr, Kernel, Layout, Statement, Unary};

/// The work of one iteration.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Work {
    pub flops: u64,
    pub loads: u64,
    pub stores: u64,
    /// The traffic. Each array counts once if it is read, and once if it is written. A strided
    /// access counts the whole cache lines that it touches, and an indexed access only its element.
    pub bytes: u64,
    /// The bytes that the load and store instructions themselves move.
    pub accessed_bytes: u64,
    /// The write-allocate traffic: the bytes that a cache loads for lines that are only written.
    pub write_allocate_bytes: u64,
    /// The growth of the working set with each iteration.
    pub footprint_bytes: u64,
}

impl Kernel {
    pub fn work(&self) -> Work {
        let reduces = self.body.iter().filter(|step| matches!(step, Statement::Reduce(..))).count();
        let is_flop = |expr: &Expr| matches!(expr, Expr::Binary(..) | Expr::Unary(Unary::Sqrt, _));
        let (mut loads, mut stores, mut accessed_bytes) = (0, 0, 0);
        for statement in &self.body {
            let (element, count) = match statement {
                Statement::Load(element) => (element, &mut loads),
                Statement::Store(element, _) => (element, &mut stores),
                _ => continue,
            };
            *count += 1;
            accessed_bytes += self.precision.bytes() as u64;
            if let Layout::Indexed(_) = self.arrays[element.array].layout {
                loads += 1;
                accessed_bytes += 4;
            }
        }
        let total = |bytes: &dyn Fn(usize) -> usize| {
            (0..self.arrays.len()).map(bytes).sum::<usize>() as u64
        };
        let read = total(&|array| self.touched_bytes(array, &self.offsets(array, false)));
        Work {
            flops: (reduces + self.count(is_flop)) as u64,
            loads,
            stores,
            bytes: read + total(&|array| self.touched_bytes(array, &self.offsets(array, true))),
            accessed_bytes,
            write_allocate_bytes: total(&|array| {
                self.touched_bytes(array, &self.arrays[array].offsets)
            }) - read,
            footprint_bytes: total(&|array| {
                self.arrays[array].stride() * self.element_bytes(&self.arrays[array])
            }),
        }
    }

    /// The size of all cache lines that one pass touches. It is less than the arrays' size with a
    /// large stride, and more with large offsets.
    pub fn cached_bytes(&self, iterations: usize) -> u64 {
        let of = |(number, array): (usize, &Array)| {
            let stride = array.stride() as u64;
            let gaps = array
                .offsets
                .windows(2)
                .map(|pair| (pair[0].abs_diff(pair[1]) / stride).min(iterations as u64));
            (iterations as u64 + gaps.sum::<u64>())
                * self.touched_bytes(number, &array.offsets) as u64
        };
        self.arrays.iter().enumerate().map(of).sum()
    }

    /// The offsets at which an array is stored to, or else those at which it is loaded from.
    fn offsets(&self, array: usize, of_stores: bool) -> Vec<i64> {
        let accesses = self.body.iter().filter_map(|statement| match statement {
            Statement::Load(element) if !of_stores => Some(element),
            Statement::Store(element, _) if of_stores => Some(element),
            _ => None,
        });
        let offsets =
            accesses.filter(|element| element.array == array).map(|element| element.offset);
        offsets.chain((self.arrays[array].holds_indices && !of_stores).then_some(0)).collect()
    }

    /// The bytes of the cache lines that some accesses to an array touch, per iteration.
    fn touched_bytes(&self, array: usize, offsets: &[i64]) -> usize {
        let array = &self.arrays[array];
        let size = self.element_bytes(array);
        let step = array.stride() * size;
        // The pattern of lines repeats after as many iterations as a line has bytes.
        let period = self.line_bytes as i64;
        let line = |i: i64, offset: i64| {
            ((i * step as i64 + offset * size as i64).div_euclid(period)).rem_euclid(step as i64)
        };
        let lines = (0..period).flat_map(|i| offsets.iter().map(move |&offset| line(i, offset)));
        lines.collect::<BTreeSet<_>>().len()
    }
}
