//! The result of measuring a kernel, with its saturation points and warnings.

use eaves_bench::series::{self, ScalingStep};
use eaves_bench::throughput::Throughput;
use eaves_bench::{Capacity, Host};
use eaves_kernel::{Kernel, Work};
use schemars::JsonSchema;
use serde::Serialize;

use super::request::Mode;
use crate::bench::warnings::disturbance_warning;

/// The throughput of a kernel at one or more sizes and thread counts.
#[derive(Serialize, JsonSchema)]
pub struct KernelResult {
    /// The kernel's statements.
    pub source: String,
    pub per_iteration: Work,
    /// The measurements, ordered by mode, then by thread count, then by size.
    pub points: Vec<Measurement>,
    /// For `--sweep`, the working set that the threads can keep in each cache, according to the
    /// reported cache sizes.
    pub capacities: Vec<Capacity>,
    /// For `--scale`, the saturation point in each mode.
    pub saturation: Vec<Saturation>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub shape: Shape,
}

/// What varies from one measurement to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// The measurements are separate, and form no curve.
    Points,
    /// The size varies, and perhaps the number of threads too.
    Sweep,
    /// Only the number of threads varies.
    Scale,
}

/// The throughput at one size and thread count, in one mode.
#[derive(Serialize, JsonSchema)]
pub struct Measurement {
    #[serde(flatten)]
    pub throughput: Throughput,
    pub mode: Mode,
    /// With `--asm`, the loop of the first workgroup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asm: Option<Vec<String>>,
}

/// The point at which more threads stop raising the throughput.
#[derive(Serialize, JsonSchema)]
pub struct Saturation {
    pub mode: Mode,
    /// The fewest threads that reach the plateau. It is null if throughput still rises at the last count.
    pub threads: Option<usize>,
}

impl KernelResult {
    pub(super) fn new(
        kernel: &Kernel,
        host: &Host,
        shape: Shape,
        points: Vec<Measurement>,
    ) -> Self {
        let saturation = points
            .chunk_by(|a, b| a.mode == b.mode)
            .filter(|curve| shape == Shape::Scale && curve.len() > 1)
            .map(|curve| {
                let rates = curve.iter().map(|point| &point.throughput.rates);
                let steps: Vec<_> = rates
                    .map(|rates| ScalingStep {
                        threads: rates.threads,
                        rate: rates.bytes_per_second,
                    })
                    .collect();
                Saturation { mode: curve[0].mode, threads: series::saturation(&steps) }
            });
        let measured = || points.iter().map(|point| &point.throughput);
        let mut warnings = disturbance_warning(measured().map(|it| &it.quality.disturbed));
        for caveat in measured().flat_map(|it| &it.caveats).map(ToString::to_string) {
            warnings.extend((!warnings.contains(&caveat)).then_some(caveat));
        }
        Self {
            source: kernel.source.clone(),
            per_iteration: kernel.work(),
            capacities: match shape {
                Shape::Sweep => host.capacities(&points[0].throughput.groups[0].cpus),
                Shape::Points | Shape::Scale => Vec::new(),
            },
            saturation: saturation.collect(),
            warnings,
            shape,
            points,
        }
    }

    /// Whether the kernel does more than one FLOP per byte, which makes FLOP/s its main figure.
    pub fn is_compute_bound(&self) -> bool {
        self.per_iteration.flops > self.per_iteration.bytes
    }
}
