//! Defines four workloads, each of which is bound by a different resource of the core.

use eaves_kernel::{Chains, Operation};
use eaves_result::Precision;
use serde::Serialize;

use crate::latency::chain::Chain;
use crate::{BenchError, Host, PageSize, Pages, Routine};

/// A workload that is bound by one resource of the core.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Workload {
    /// Independent arithmetic on the widest vectors.
    Fp,
    /// Independent integer additions.
    Integer,
    /// Sequential reads of a large array.
    Memory,
    /// Pointer chasing in a large array.
    Latency,
}

/// A prepared workload. It runs the given number of steps.
pub type Work = Box<dyn FnMut(u64)>;

impl Workload {
    pub const ALL: [Self; 4] = [Self::Fp, Self::Integer, Self::Memory, Self::Latency];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fp => "fp",
            Self::Integer => "integer",
            Self::Memory => "memory",
            Self::Latency => "latency",
        }
    }

    /// Call it on the thread that will do the work, so that first touch makes its memory local.
    pub(super) fn prepare(self, host: &Host, bytes: u64) -> Result<Work, BenchError> {
        let line = host.line_bytes();
        Ok(match self {
            Self::Fp => {
                let target = host.widest();
                let operation = if target.isa.has_fma() { Operation::Fma } else { Operation::Mul };
                let routine = Routine::probe(operation, target, Precision::Double, Chains::Many)?;
                let routine = routine.expect("the operation was chosen for this ISA");
                let mut frame = routine.code.frame();
                Box::new(move |passes| routine.run(&mut frame, None, passes))
            }
            Self::Integer => Box::new(super::integer::saturate),
            Self::Memory => {
                let mut pages = Pages::new(bytes as usize, PageSize::Huge)
                    .map_err(BenchError::system("allocate the working set"))?;
                pages.bytes_mut().fill(1);
                let mut place = 0;
                Box::new(move |lines| {
                    let (bytes, mut seen) = (pages.bytes(), 0);
                    for _ in 0..lines {
                        seen ^= bytes[place];
                        place = if place + line < bytes.len() { place + line } else { 0 };
                    }
                    std::hint::black_box(seen);
                })
            }
            Self::Latency => {
                let mut chain =
                    Chain::new((bytes / line as u64) as u32, line, PageSize::Huge, None)?;
                Box::new(move |steps| chain.walk(steps))
            }
        })
    }
}
