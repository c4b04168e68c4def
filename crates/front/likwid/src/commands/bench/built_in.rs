//! LIKWID's names for eaves's kernels: `FAMILY[_sp][_mem][_ISA][_fma]`.

use eaves_bench::Host;
use eaves_result::{Architecture, Isa, Precision};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    /// It touches one element of each cache line, and has one variant.
    Lines,
    Reads,
    Writes,
}

/// With whether it has products that are added, and its statement in LIKWID's order of streams.
const FAMILIES: [(&str, Kind, bool, &str); 14] = [
    ("clcopy", Kind::Lines, false, "B(i) = A(i) once in each cache line"),
    ("clload", Kind::Lines, false, "load of A(i) once in each cache line"),
    ("clstore", Kind::Lines, false, "A(i) = s once in each cache line"),
    ("copy", Kind::Writes, false, "B(i) = A(i)"),
    ("daxpy", Kind::Writes, true, "B(i) = B(i) + s * A(i)"),
    ("ddot", Kind::Reads, true, "s = s + A(i) * B(i)"),
    ("divide", Kind::Writes, false, "A(i) = s / A(i)"),
    ("load", Kind::Reads, false, "load of A(i)"),
    ("peakflops", Kind::Reads, true, "multiplications and additions on one load"),
    ("store", Kind::Writes, false, "A(i) = s"),
    ("stream", Kind::Writes, true, "A(i) = B(i) * s + C(i)"),
    ("sum", Kind::Reads, false, "s = s + A(i)"),
    ("triad", Kind::Writes, true, "A(i) = B(i) + C(i) * D(i)"),
    ("update", Kind::Writes, false, "A(i) = A(i)"),
];

#[derive(Debug, Clone, Copy)]
pub struct BuiltIn {
    family: usize,
    pub precision: Precision,
    pub non_temporal: bool,
    /// Without FMA, where that is another one.
    width: Isa,
    pub fused: bool,
}

/// Of the host's architecture, whether or not this CPU can run them, in order of name.
pub fn all(host: &Host) -> Vec<BuiltIn> {
    let widths: &[Isa] = match host.widest().arch {
        Architecture::X86_64 => &[Isa::Scalar, Isa::Sse, Isa::Avx, Isa::Avx512],
        Architecture::Aarch64 => &[Isa::Scalar, Isa::Neon, Isa::Sve],
    };
    let mut all = Vec::new();
    for (family, &(_, kind, has_products, _)) in FAMILIES.iter().enumerate() {
        for &width in widths {
            for [is_single, non_temporal, fused] in
                (0..8).map(|n| [1, 2, 4].map(|bit| n & bit != 0))
            {
                let precision = if is_single { Precision::Single } else { Precision::Double };
                let exists = (kind != Kind::Lines || width == Isa::Scalar && !is_single)
                    && (!non_temporal || kind == Kind::Writes)
                    && (!fused || has_products && width != Isa::Scalar);
                all.extend(exists.then_some(BuiltIn {
                    family,
                    precision,
                    non_temporal,
                    width,
                    fused,
                }));
            }
        }
    }
    all.sort_by_cached_key(BuiltIn::name);
    all
}

impl BuiltIn {
    pub fn family(&self) -> &'static str {
        FAMILIES[self.family].0
    }

    pub fn name(&self) -> String {
        let width = self.width.to_string();
        let parts = [
            (true, self.family()),
            (self.precision == Precision::Single, "sp"),
            (self.non_temporal, "mem"),
            (self.width != Isa::Scalar, &width),
            (self.fused, "fma"),
        ];
        crate::layout::joined(parts.iter().filter(|part| part.0).map(|part| part.1), "_")
    }

    pub fn description(&self) -> String {
        let fused = if self.fused { " with FMA" } else { "" };
        let stores = if self.non_temporal { ", non-temporal stores" } else { "" };
        let statement = FAMILIES[self.family].3;
        format!("{statement}, {} precision, {}{fused}{stores}", self.precision, self.width)
    }

    pub fn isa(&self) -> Isa {
        match (self.width, self.fused) {
            (Isa::Sse, true) => Isa::SseFma,
            (Isa::Avx, true) => Isa::Avx2,
            (width, _) => width,
        }
    }

    /// Where it may exceed a cache line, and else 0.
    pub fn vector_bytes(&self, host: &Host) -> usize {
        if self.width == Isa::Sve { host.widest().sve_bytes } else { 0 }
    }

    /// eaves numbers the written array first.
    pub fn has_source_first(&self) -> bool {
        ["clcopy", "copy", "daxpy"].contains(&self.family())
    }
}
