//! Fuzzes source files, assembly listings and machine files, and runs the models on what is accepted.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use eaves_ecm::Processor;
use eaves_machine::MachineFile;
use eaves_model::assembly::{Latencies, main_loop};
use eaves_model::scaling::ScalingPoint;
use eaves_model::team::WorkSharing;
use eaves_model::traffic::AccessPattern;
use eaves_model::work::Work;
use eaves_model::{incore, roofline};
use eaves_result::Architecture;
use eaves_source::{Language, Nest, Options, Source};
use eaves_text::decode_typed;

use super::accepted;

const TRIAD: &str = "double a[n], b[n]; for (int i = 0; i < n; i++) a[i] = a[i] + 2 * b[i];";

pub const C: &[&str] = &[
    TRIAD,
    "#include <eaves.h>\n#define H \"eaves.h\"\n#include H\n# include \"none.h\"\n\
     void f(double *a) { for (int i = 0; i < n; i++) a[i] = EAVES_OK; }",
    "#if defined(_OPENMP) && n > 5\n#define AT(r, c, ...) ((r)*n + c ## __VA_ARGS__)\n#else\n#error\n#endif\n\
     void f(float *a, int *b) {\n#pragma omp parallel for schedule(static, 4) collapse(2)\n\
     for (int i = n - 1; i > 0; i -= 3) for (int j = 0; j <= i; j++) a[AT(i, j)] += b[j] << 2; }",
    "enum { A = 1 << 4, B }; typedef struct { char k; double x[3], *p; } P; int at(int r) { return r * B; }\n\
     void f(P *p, int m) { for (long i = 0; i < m; i++) for (int d = 0; d < 3; d++) p[at(i)].x[d] = pow(p->p[i], 2); }\n\
     int main() { f(0, 900000000000 / sizeof(P)); }",
    "void f(double **a, double *p) { for (int t = 0; t < n; t += 64) { int e = t + 64; if (e > n) e = n;\n\
     for (int i = 0; i < n; i++) { int j = t; while (j < e && j < 70) { p[j] = a[i][j] > 0 ? -a[j][i] : 1; ++j; } } } }",
    "double a[4611686018427387904 / 9223372036854775807 + 72057594037927936 / 99], s;\n\
     for (long i = -2147483648; i < 4294967296; i += 1000000) s = fmax(s, a[3 * i + 2147483647]);",
];

pub const FORTRAN: &[&str] = &[
    "include 'eaves.f90'\n#include \"none.h\"\nsubroutine f(a)\nreal(8) a(n)\ndo i = 1, n\na(i) = 0\nend do\nend",
    "module m\nuse iso_fortran_env, only: wp => real64\ntype t\nreal(wp), pointer :: x(:,:)\nend type\ncontains\n\
     subroutine f(g, b, n)\ntype(t) g\nreal(wp) b(0:n, -1:n)\nassociate (a => g%x(2::2, :))\n\
     forall (i = 1:n, j = 1:size(b, 2), i > j) a(i, j) = b(i, j)**2\nwhere (b > 0) b = sum(a(:, 1))\nend associate\nend\nend",
    "real(8) a(n, 72057594037927936/99/n)\n!$omp parallel do\ndo i = 2147483647, 1, -9999\nif (i > 2) then\n\
     a(1, i) = &\n mod(i, 3)\nelse if (.true.) then\nend if\nend do\nend",
];

pub const FIXED_FORM: &[&str] = &[
    "      SUBROUTINE F(A,B,N)\n      IMPLICIT REAL*8 (A-H,O-Z)\nC$OMP PARALLEL\n      PARAMETER (M=9)\n      COMMON /X/ C(M)\n\
     \x20     DIMENSION A(N,N),B(N,*)\n#define K 2\n      DO 10 I=K,N\n\tDO 10 J=1,N\n   10 A(J,I)=1.D0*\n     1  B(J,I-1)\n      END",
];

pub const ASSEMBLY: &[&str] = &[
    ".file 1 \"x.c\"\n.loc 1 1 0\nxorl %eax, %eax\n.L2:\nvmovupd (%rsi,%rax,8), %ymm0\nvfmadd213pd 32(%rdi,%rax,8), %ymm1, %ymm0\n\
     vmovupd %ymm0, (%rdi,%rax,8)\nleaq 2(%rax), %rax\naddq $2, %rax\nmovq %rax, 8(%rsp)\nimulq $3, %rcx\nsalq $2, %rcx\ncmpq $100, %rax\njne .L2\nret",
    ".file 1 \"x.c\"\n.loc 1 1 0\n.L2:\nldr q0, [x1, x2]\nldp q1, q2, [x0], #32\nld1d z0.d, p0/z, [x1, x3, lsl 3]\nfmla v1.2d, v0.2d, v2.2d\n\
     str q1, [x0, #-16]!\nadd x2, x2, 16\nincd x3\ncmp x2, 800\nbne .L2\nret",
];

/// The repository's `include` directory. It is searched for, because two packages at different depths
/// compile this file.
static HEADERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let parents = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    Vec::from_iter(parents.map(|it| it.join("include")).find(|it| it.is_dir()))
});

fn nests(file: &str, text: &str) -> Option<Vec<Nest>> {
    // An include with a path could read any file on this machine.
    if text.to_lowercase().contains("include") && text.contains('/') {
        return None;
    }
    let defines = ["n", "N", "M"].map(|name| (name.into(), "100".into()));
    let predefined = &|| "#define _OPENMP 201511".into();
    let options =
        Options { defines: &defines, include_directories: &HEADERS, flags: &[], predefined };
    let source = accepted(Source::parse(Path::new(file), text, &options))?;
    let found = source.functions().flat_map(|function| source.nests(function, &source.given));
    Some(found.filter_map(|it| accepted(it.nest.map_err(|why| why.reason))).collect())
}

fn predict(nest: &Nest, processor: &Processor) {
    let (line, clock) = (processor.line_bytes, processor.file.clock_hertz);
    let (work, pattern, work_sharing) =
        (Work::of(nest, line), AccessPattern::of(nest, line), WorkSharing::of(nest));
    black_box((
        work_sharing.false_sharing(line),
        work_sharing.imbalance_note(3),
        nest.addresses(line),
    ));
    let team = work_sharing.team(3);
    let lines = pattern.traffic(processor, team.working, work.unit);
    assert!(lines.iter().all(|it| it.total() >= 0.0 && it.total().is_finite()), "{lines:?}");
    black_box(roofline::roofs(processor, &work, &lines, team.working, clock));
    let point = incore::estimate(nest, &work, processor)
        .and_then(|in_core| ScalingPoint::new(processor, &in_core, &lines, team, clock));
    assert!(point.iter().all(|it| it.cycles >= 0.0 && it.cycles.is_finite()), "{point:?}");
}

fn source(file: &str, input: &[u8]) -> Option<()> {
    static PROCESSOR: LazyLock<Processor> = LazyLock::new(|| {
        let text = include_str!("../../../machines/skylake-sp-6148.toml");
        Processor::new(MachineFile::parse("", text).unwrap()).unwrap()
    });
    let nests = nests(file, &decode_typed(input))?;
    for nest in nests.iter().take(4) {
        predict(nest, &PROCESSOR);
        black_box(eaves_source::kernel::extract(nest, Language::of(Path::new(file))));
    }
    nests.first().map(drop)
}

pub fn c(input: &[u8]) -> Option<()> {
    source("x.c", input)
}

pub fn fortran(input: &[u8]) -> Option<()> {
    source("x.f90", input)
}

pub fn fixed_form(input: &[u8]) -> Option<()> {
    source("x.f", input)
}

static TRIAD_NEST: LazyLock<Nest> = LazyLock::new(|| nests("x.c", TRIAD).unwrap().remove(0));

pub fn assembly(input: &[u8]) -> Option<()> {
    let (text, work) = (decode_typed(input), Work::of(&TRIAD_NEST, 64));
    let architecture =
        if text.contains('%') { Architecture::X86_64 } else { Architecture::Aarch64 };
    let found = main_loop(&text, architecture, "x.c", &(1..=1), &TRIAD_NEST, &work);
    let found = accepted(found)?;
    let latencies = Latencies {
        instructions: &vec![4.0; found.instructions.len()],
        integer_load: 4.0,
        vector_load: 5.0,
        eliminates_moves: true,
    };
    black_box((found.dependency(&latencies), found.lanes(8)));
    black_box(found.accesses(true, 32));
    Some(())
}

pub fn machine(input: &[u8]) -> Option<()> {
    let file = accepted(MachineFile::parse("m", &decode_typed(input)))?;
    let written = MachineFile::parse("written", &file.to_toml());
    assert!(written.is_ok(), "{written:?}");
    accepted(Processor::new(file)).inspect(|processor| predict(&TRIAD_NEST, processor));
    Some(())
}
