//! The descriptions of a kernel that its tables, charts and listings share.

use eaves_kernel::{Variant, Work};
use eaves_run::bench::kernel::{KernelResult, Mode};
use eaves_text::counted;

pub fn title(result: &KernelResult) -> String {
    let first = &result.points[0].throughput;
    let stores = if first.non_temporal { ", non-temporal stores" } else { "" };
    format!("{}: {} precision, {}{stores}", first.kernel, first.precision, first.isa)
}

/// Whether the mode is worth naming, because one other than the default was measured.
pub fn has_modes(result: &KernelResult) -> bool {
    result.points.iter().any(|point| point.mode != Mode::Split)
}

pub fn work_in_words(work: &Work) -> String {
    let parts =
        [(work.flops, "FLOP"), (work.loads, "load"), (work.stores, "store"), (work.bytes, "byte")];
    parts.map(|(count, noun)| counted(count as usize, noun)).join(", ")
}

/// Describes a variant in terms of the options that select it.
pub fn variant_in_words(variant: Variant) -> String {
    let words = [
        Some(format!("unroll {}", variant.unroll)),
        (variant.split > 1).then(|| format!("split {}", variant.split)),
        (variant.prefetch_bytes > 0).then(|| format!("prefetch {}", variant.prefetch_bytes)),
        (!variant.fused).then(|| "fma no".into()),
        (!variant.staggered).then(|| "stagger no".into()),
    ];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
