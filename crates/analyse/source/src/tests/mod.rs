//! Tests that source text gives the expected nests, with helpers for the other test files.

use std::path::Path;

use proptest::prelude::*;

use crate::{FoundNest, Nest, Options, Source, SourceError, UnsupportedReason};

mod calls;
mod fortran;
mod loops;
mod numbers;
mod worksharing;

fn found(file: &str, text: &str, defines: &[(&str, &str)]) -> Result<Vec<FoundNest>, SourceError> {
    found_with(file, text, defines, "")
}

fn found_with(
    file: &str,
    text: &str,
    defines: &[(&str, &str)],
    flags: &str,
) -> Result<Vec<FoundNest>, SourceError> {
    let flags: Vec<String> = flags.split_whitespace().map(String::from).collect();
    let defines: Vec<_> =
        defines.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let options = Options {
        defines: &defines,
        include_directories: &[],
        flags: &flags,
        predefined: &|| "#define _OPENMP 201511".into(),
    };
    let source = Source::parse(Path::new(file), text, &options)?;
    Ok(source.functions().flat_map(|function| source.nests(function, &source.given)).collect())
}

/// The first nest, with `n` at 100.
fn nest(file: &str, text: &str) -> Nest {
    found(file, text, &[("n", "100")])
        .unwrap()
        .remove(0)
        .nest
        .unwrap_or_else(|unsupported| panic!("{unsupported:?} in {text}"))
}

fn unsupported_reason(file: &str, text: &str) -> (u32, UnsupportedReason) {
    let unsupported = found(file, text, &[("n", "100")]).unwrap().remove(0).nest.unwrap_err();
    (unsupported.line, unsupported.reason)
}

/// Every access of one run, in order: whether it writes, and its offset in its array.
fn trace(nest: &Nest) -> Vec<(bool, i64)> {
    fn run(nest: &Nest, values: &mut Vec<i64>, seen: &mut Vec<(bool, i64)>) {
        let own = nest.accesses.iter().filter(|it| it.depth + 1 == values.len());
        seen.extend(own.map(|it| (it.writes, it.offset.at(values))));
        let Some(it) = nest.loops.get(values.len()) else { return };
        for trip in 0..it.trips(values) {
            values.push(it.start(values).at(values) + trip * it.step);
            run(nest, values, seen);
            values.pop();
        }
    }
    let mut seen = Vec::new();
    run(nest, &mut Vec::new(), &mut seen);
    seen
}

#[test]
fn every_way_to_write_one_loop_gives_the_same_addresses() {
    let element = |row: i64, column: i64| 8 * (100 * row + column);
    let pairs = (1..100).flat_map(|row| {
        (0..100).flat_map(move |column| {
            [(false, element(row - 1, column)), (true, element(row, column))]
        })
    });
    let expected: Vec<_> = pairs.collect();
    let both = "for (int i = 1; i < n; i++) for (int j = 0; j < n; j++)";
    let in_c = [
        format!("double a[n][n], b[n][n]; {both} a[i][j] = b[i-1][j];"),
        format!("void f(int n, double a[n][n], const double b[restrict][n]) {{ {both} a[i][j] = b[i-1][j]; }}"),
        format!("void f(size_t n, double *a, double *__restrict__ b) {{ {both} a[i*n+j] = *(b + (i-1)*n + j); }}"),
        format!("#define AT(r, c) ((r)*(n) + (c))\ntypedef double real;\nvoid f(real *a, real *b) {{ {both} a[AT(i, j)] = (real)(b[AT(i-1, j)]); }}"),
        format!("static inline int at(int r, int c) {{ return r*n + c; }} void f(double *a, double *b) {{ {both} a[at(i, j)] = b[at(i-1, j)]; }}"),
        format!("struct grid {{ int n; double *a, *b; }}; void f(struct grid *g) {{ const int m = g->n; {both} g->a[i*m+j] = g->b[(i-1)*g->n+j]; }}"),
        format!("void f(void *p, void *q) {{ double (*a)[n] = p, (*b)[n] = (double (*)[n])q; {both} a[i][j] = b[i-1][j]; }}"),
        format!("void f(double *a, double *b, int steps) {{ while (steps--) {{ {both} a[i*n+j] = b[i*n-n+j]; double *t = a; a = b; b = t; }} }}"),
        format!("void f(double *a, double *b) {{ a += n; {both} *a++ = *b++; }}"),
        format!("void f(double *a, double *b) {{ int k = 0; {both} {{ a[k+n] = b[k]; k++; }} }}"),
        "void f(double *a, double *b) { int i, j; for (i = 1; n > i; i = i + 1) { double *row = &a[i*n]; j = 0; while (j <= n-1) { row[j] = b[j]; ++j; } b += n; } }".into(),
        "#if defined(_OPENMP) && n > 50\n#define ROWS n\n#else\n#error no\n#endif\n#define CAT(x, y) x ## y\ndouble a1[n][n], b[n][n];\nvoid f(void) { for (int i = 1; i != ROWS; i++)\n_Pragma(\"omp simd\") for (int j = 0; j < n; j++) CAT(a, 1)[i][j] = b[i-1][j]; }".into(),
    ];
    for text in in_c {
        assert!(trace(&nest("x.c", &text)) == expected, "{text}");
    }
    for (file, text) in [
        (
            "x.f90",
            "subroutine f(a, b, n)\nreal(8) :: a(n, n), b(n, *)\ndo i = 2, n\ndo j = 1, n\na(j, i) = &\n ! why\n & b(j, i-1)\nend do\nenddo\nend",
        ),
        (
            "x.F90",
            "MODULE m\nUSE iso_fortran_env, ONLY: wp => real64\nREAL(KIND=wp), DIMENSION(0:N-1, -1:N-2) :: A, B\nCONTAINS\nSUBROUTINE f\nrows: DO i = 0, N-2; DO j = 0, N-1\nA(j,i) = B(j,i-1)\nEND DO; END DO rows\nEND SUBROUTINE\nEND MODULE",
        ),
        (
            "x.f90",
            "program p\ninteger, parameter :: dp = kind(1d0)\ninteger n\nreal(dp), allocatable :: a(:,:), b(:,:)\nread(*,*) n\nallocate(a(n,n), b(n,n))\ndo concurrent (j = 1:size(a, 1), i = 2:n)\na(j,i) = b(j,i-1)\nend do\nend",
        ),
        (
            "x.f",
            "      SUBROUTINE F(A,B,N)\n      IMPLICIT REAL*8 (A-H,O-Z)\nC     WHY\n      DIMENSION A(N,N),B(N,N)\n      DO 10 I=2,N\n\tDO 10 J=1,N\n   10 A(J,I)=\n     1  B(J,I-1)\n      END",
        ),
    ] {
        assert!(trace(&nest(file, text)) == expected, "{text}");
    }
}

#[test]
fn rows_of_undeclared_length_are_contiguous() {
    for (file, text) in [
        (
            "x.c",
            "void f(int n, double **a) { for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = a[i-1][j]; }",
        ),
        (
            "x.f90",
            "subroutine f(a, n)\nreal(8) a(:,:)\ndo i = 2, n\ndo j = 1, n\na(j,i) = a(j,i-1)\nend do\nend do\nend",
        ),
    ] {
        let nest = nest(file, text);
        assert_eq!(
            (nest.arrays[0].bytes, &trace(&nest)[..3]),
            (80_000, &[(false, 0), (true, 800), (false, 8)][..]),
            "{text}"
        );
        assert!(nest.notes[0].contains("shape is not declared"));
    }
}

#[test]
fn members_are_aligned_and_a_short_loop_is_unrolled() {
    // 1 byte, 7 of padding, 24 for the doubles, 4 for the float, and 4 of padding.
    let nest = nest(
        "x.c",
        "typedef struct { char kind; double x[3]; float m; } P; void f(P *p) { for (int i = 0; i < n; i++) for (int d = 0; d < 3; d++) p[i].x[d] = p[i].m; }",
    );
    assert_eq!(trace(&nest)[..5], [(false, 32), (true, 8), (true, 16), (true, 24), (false, 72)]);
    assert_eq!(nest.loops.len(), 1);
}

#[test]
fn tiles_and_triangles_have_their_exact_counts_at_any_size() {
    let n = 1_000_003.0;
    for (loops, count) in [
        (
            "for (int jj = 0; jj < n; jj += 96) for (int i = 0; i < n; i++) for (int j = jj; j < (jj + 96 < n ? jj + 96 : n); j++)",
            n * n,
        ),
        (
            "for (int ii = 0; ii < n; ii += 7) for (int jj = 1; jj < n; jj += 50) for (int i = ii; i < MIN(n, ii + 7); i++) for (int j = jj; j < n && j < jj + 50; j++)",
            n * (n - 1.0),
        ),
        (
            "for (int jj = 0; jj < n; jj += 64) { int end = jj + 64; if (end > n) end = n; for (int i = 0; i < n; i++) for (int j = jj; j < end; j++)",
            n * n,
        ),
        ("for (int i = n - 1; i >= 0; i--) for (int j = 0; j <= i; j++)", n * (n + 1.0) / 2.0),
    ] {
        let text = format!(
            "double a[n][n]; {loops} a[i][j] = 0; {}",
            "}".repeat(loops.matches('{').count())
        );
        let nest = found("x.c", &text, &[("n", "1000003")]).unwrap().remove(0).nest.unwrap();
        assert_eq!((nest.iterations(), nest.notes.len()), (count, 0), "{loops}");
    }
}

#[test]
fn a_size_comes_from_the_command_line_the_file_or_the_caller() {
    let text = "#define N 300\nvoid f(int m, float *a) { for (int i = 0; i < m; i++) a[i] = 0; }\nint main() { float *a = malloc(9); int rows = 2 * N; f(rows, a); }";
    let iterations =
        |defines| found("x.c", text, defines).unwrap().remove(0).nest.unwrap().iterations();
    assert_eq!(
        [&[][..], &[("N", "7")], &[("rows", "50")], &[("m", "9")]].map(iterations),
        [600.0, 14.0, 50.0, 9.0]
    );
    let listed = "enum { A = 1 << 4, B }; float a[B]; for (int i = 0; i < B; i++) a[i] = 0;";
    assert_eq!(nest("x.c", listed).iterations(), 17.0);
    let among_others = text
        .replace("f(rows, a);", "g(rows); for (int t = 0; t < 9; t++) { g(t); f(rows, a); h(); }");
    assert_eq!(nest("x.c", &among_others).iterations(), 600.0);
    let disagreeing = text.replace("f(rows, a);", "f(rows, a); f(5, a);");
    assert_eq!(
        unsupported_reason("x.c", &disagreeing).1,
        UnsupportedReason::MissingSize("m".into())
    );
    let read = text.replace("f(rows, a);", "scanf(\"%d\", &rows); f(rows, a);");
    assert_eq!(unsupported_reason("x.c", &read).1, UnsupportedReason::MissingSize("m".into()));
}

#[test]
fn an_excerpt_keeps_another_loop_only_where_its_nest_needs_that() {
    let options = Options {
        defines: &[("n".into(), "100".into())],
        include_directories: &[],
        flags: &[],
        predefined: &String::new,
    };
    for (bound, expected) in [("n", 700.0), ("k", 2.0 * 700.0)] {
        let text = format!(
            "void f(double *a) {{ int k = 0;\nfor (int i = 0; i < n; i++) {{ a[k] = 0; k += 2; }}\nfor (int i = 0; i < {bound}; i++) a[i] = 1; }}"
        );
        let source = Source::parse(Path::new("x.c"), &text, &options).unwrap();
        let function = source.functions().next().unwrap();
        let second = source.nest(function, 1, &source.given).unwrap().nest.unwrap();
        assert_eq!(
            source.excerpt(function, 1, &second).nest("n", 700).unwrap().iterations(),
            expected
        );
    }
}

#[test]
fn what_cannot_be_modelled_is_named_with_its_line() {
    for (statement, expected) in [
        ("a[i] = a[index[i]];", UnsupportedReason::IndirectAccess("index".into())),
        ("a[i] = exp(a[i]);", UnsupportedReason::Call("exp".into())),
        ("a[i * i] = 0;", UnsupportedReason::NotAffine),
        ("if (a[i] > 0) a[k++] = 1;", UnsupportedReason::NonAffineUpdate("k".into())),
        ("if (a[i] > 0) break;", UnsupportedReason::Other("a break statement".into())),
        ("a[i] = a[i] +* ;", UnsupportedReason::Other("text that cannot be parsed as C".into())),
        ("a[i + offset] = 0;", UnsupportedReason::MissingSize("offset".into())),
    ] {
        let text = format!(
            "void f(double *a, int *index, int offset) {{ int k = 0;\nfor (int i = 0; i < n; i++) {{\n{statement}\n}} }}"
        );
        assert_eq!(unsupported_reason("x.c", &text), (3, expected), "{statement}");
    }
    let fortran = |statement| {
        format!("subroutine f(a, n)\nreal a(n, n)\ndo i = 1, n\n{statement}\nend do\nend")
    };
    assert_eq!(
        unsupported_reason("x.f90", &fortran("call g(a(1, i))")),
        (4, UnsupportedReason::Call("g".into()))
    );
    for (statement, cause) in [
        ("a(2:, i) = a(:n-1, i)", "two sides overlap"),
        ("a(1, i) = sum(a, dim = 1)", "the intrinsic sum in this form"),
        ("a(:, i) = cshift(a(:, 1), 1)", "a call to cshift"),
        ("a(1, i) = a(2, i)**1.5", "a call to pow"),
    ] {
        let (line, reason) = unsupported_reason("x.f90", &fortran(statement));
        assert!(line == 4 && reason.to_string().contains(cause), "{statement}: {reason}");
    }
    let vectors = "typedef double v4 __attribute__((vector_size(32))); v4 a[n]; for (int i = 0; i < n; i++) a[i] += a[i];";
    assert!(unsupported_reason("x.c", vectors).1.to_string().contains("a vector"));
}

#[test]
fn input_beyond_the_limits_is_refused() {
    let doubling: String =
        (0..40).map(|level| format!("#define M{} M{level} M{level}\n", level + 1)).collect();
    for (text, problem) in [
        (format!("{doubling}M40"), "a million tokens"),
        ("(".repeat(100_000), "nest more than"),
        ("#if 1\n".into(), "no #endif"),
        ("#define F(x) x\nF(1".into(), "have no closing parenthesis"),
    ] {
        assert!(found("x.c", &text, &[]).unwrap_err().problem.contains(problem), "{problem}");
    }
    assert!(
        found("x.f90", &"do i = 1, 2\n".repeat(9999), &[])
            .unwrap_err()
            .problem
            .contains("nest more than")
    );
    assert_eq!(
        unsupported_reason(
            "x.c",
            "double a[1L << 40][1L << 40][n]; for (int i = 0; i < n; i++) a[i][i][i] = 0;"
        )
        .1,
        UnsupportedReason::TooLarge
    );
}

const SAMPLES: [(&str, &str); 3] = [
    ("x.f90", include_str!("../../../../../tests/programs/model/arrays.f90")),
    ("x.c", include_str!("../../../../../examples/himeno.c")),
    ("x.f90", include_str!("../../../../../examples/jacobi.f90")),
];

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn a_damaged_file_gives_only_nests_that_stay_within_their_arrays(
        sample in 0..3usize, at in 0.0..1.0, cut in 0..9usize, junk in "[-+*/%()\\[\\]{};:,=<>&#!.'\"a-z0-9é \n]{0,4}",
    ) {
        let (file, text) = SAMPLES[sample];
        let at = ((text.len() - cut) as f64 * at) as usize;
        let damaged = format!("{}{junk}{}", &text[..at], &text[at + cut..]);
        for nest in found(file, &damaged, &[("N", "12")]).into_iter().flatten().flat_map(|it| it.nest).filter(|it| it.iterations() < 1e4) {
            let most = nest.arrays.iter().map(|it| it.bytes as i64).max().unwrap();
            prop_assert!(trace(&nest).iter().all(|(_, offset)| (0..most).contains(offset)), "{damaged}");
        }
    }
}
