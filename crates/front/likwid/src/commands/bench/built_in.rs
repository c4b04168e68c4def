//! Names eaves's built-in kernels as LIKWID does: `FAMILY[_sp][_mem][_ISA][_fma]`.

use eaves_bench::Host;
use eaves_result::{Architecture, Isa, Precision};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    /// It touches one element of each cache line, and has one variant.
    Lines,
    Reads,
    Writes,
}

#[derive(Debug, Clone, Copy)]
struct Family {
    name: &'static str,
    kind: Kind,
    /// Whether it adds products, and so has variants with FMA.
    has_products: bool,
    /// The statement, with the streams in LIKWID's order.
    statement: &'static str,
}

const fn family(
    name: &'static str,
    kind: Kind,
    has_products: bool,
    statement: &'static str,
) -> Family {
    Family { name, kind, has_products, statement }
}

const FAMILIES: [Family; 14] = [
    family("clcopy", Kind::Lines, false, "B(i) = A(i) once in each cache line"),
    family("clload", Kind::Lines, false, "load of A(i) once in each cache line"),
    family("clstore", Kind::Lines, false, "A(i) = s once in each cache line"),
    family("copy", Kind::Writes, false, "B(i) = A(i)"),
    family("daxpy", Kind::Writes, true, "B(i) = B(i) + s * A(i)"),
    family("ddot", Kind::Reads, true, "s = s + A(i) * B(i)"),
    family("divide", Kind::Writes, false, "A(i) = s / A(i)"),
    family("load", Kind::Reads, false, "load of A(i)"),
    family("peakflops", Kind::Reads, true, "multiplications and additions on one load"),
    family("store", Kind::Writes, false, "A(i) = s"),
    family("stream", Kind::Writes, true, "A(i) = B(i) * s + C(i)"),
    family("sum", Kind::Reads, false, "s = s + A(i)"),
    family("triad", Kind::Writes, true, "A(i) = B(i) + C(i) * D(i)"),
    family("update", Kind::Writes, false, "A(i) = A(i)"),
];

#[derive(Debug, Clone, Copy)]
pub struct BuiltIn {
    family: Family,
    pub precision: Precision,
    pub non_temporal: bool,
    /// The instruction set that gives the vector width. [`Self::isa`] also accounts for FMA.
    width: Isa,
    pub fused: bool,
}

/// All kernels for the host's architecture, sorted by name. It includes those that this CPU cannot
/// run.
pub fn all(host: &Host) -> Vec<BuiltIn> {
    let widths: &[Isa] = match host.widest().arch {
        Architecture::X86_64 => &[Isa::Scalar, Isa::Sse, Isa::Avx, Isa::Avx512],
        Architecture::Aarch64 => &[Isa::Scalar, Isa::Neon, Isa::Sve],
    };
    let mut all = Vec::new();
    for family @ Family { kind, has_products, .. } in FAMILIES {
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
        self.family.name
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
        crate::layout::joined(
            parts.into_iter().filter_map(|(applies, part)| applies.then_some(part)),
            "_",
        )
    }

    pub fn description(&self) -> String {
        let fused = if self.fused { " with FMA" } else { "" };
        let stores = if self.non_temporal { ", non-temporal stores" } else { "" };
        let statement = self.family.statement;
        format!("{statement}, {} precision, {}{fused}{stores}", self.precision, self.width)
    }

    pub fn isa(&self) -> Isa {
        match (self.width, self.fused) {
            (Isa::Sse, true) => Isa::SseFma,
            (Isa::Avx, true) => Isa::Avx2,
            (width, _) => width,
        }
    }

    /// The size of a vector if it may exceed a cache line, as with SVE, or else 0.
    pub fn vector_bytes(&self, host: &Host) -> usize {
        if self.width == Isa::Sve { host.widest().sve_bytes } else { 0 }
    }

    /// Whether LIKWID numbers the source stream first. eaves always puts the written array first.
    pub fn has_source_first(&self) -> bool {
        ["clcopy", "copy", "daxpy"].contains(&self.family())
    }
}
