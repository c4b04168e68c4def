//! What one iteration of a kernel does, derived from its statements.

use std::collections::BTreeSet;

use crate::kernel::{Array, Expr, Statement, Unary};
use crate::{Kernel, Layout};

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Work {
    pub flops: u64,
    pub loads: u64,
    pub stores: u64,
    /// Each array counts once if read and once if written. A stride counts the whole cache lines
    /// that it touches, and an indexed access only its element.
    pub bytes: u64,
    /// The loads and stores themselves.
    pub accessed_bytes: u64,
    /// What a cache first loads for arrays that are only written.
    pub write_allocate_bytes: u64,
    /// How much the working set grows with each iteration.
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
        let total =
            |bytes: &dyn Fn(&Array) -> usize| self.arrays.iter().map(bytes).sum::<usize>() as u64;
        let directions = |array: &Array| usize::from(array.is_read) + usize::from(array.is_written);
        Work {
            flops: (reduces + self.count(is_flop)) as u64,
            loads,
            stores,
            bytes: total(&|array| self.touched_bytes(array) * directions(array)),
            accessed_bytes,
            write_allocate_bytes: total(&|array| {
                self.touched_bytes(array) * usize::from(!array.is_read)
            }),
            footprint_bytes: total(&|array| array.stride() * self.element_bytes(array)),
        }
    }

    /// The bytes of the cache lines that an array's accesses touch, per iteration.
    fn touched_bytes(&self, array: &Array) -> usize {
        let size = self.element_bytes(array);
        let step = array.stride() * size;
        // The pattern of lines repeats after as many iterations as a line has bytes.
        let period = self.line_bytes as i64;
        let line = |i: i64, offset: i64| {
            ((i * step as i64 + offset * size as i64).div_euclid(period)).rem_euclid(step as i64)
        };
        let lines =
            (0..period).flat_map(|i| array.offsets.iter().map(move |&offset| line(i, offset)));
        lines.collect::<BTreeSet<_>>().len()
    }
}
