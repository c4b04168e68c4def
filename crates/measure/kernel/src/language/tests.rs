//! Tests of the kernel language: the work that it derives, and the errors that it reports.

use eaves_result::Precision;
use proptest::prelude::*;

use crate::kernel::Kernel;
use crate::language::Settings;
use crate::library::Library;

const DOUBLE: Settings =
    Settings { precision: Precision::Double, line_bytes: 64, defines: Vec::new() };

fn parse(text: &str) -> Result<Kernel, eaves_text::Mistake> {
    Kernel::parse("k", "k", text, &DOUBLE)
}

/// Returns the FLOPs, loads, stores, bytes and write-allocate bytes of one iteration.
fn work(typed: &str, settings: &Settings) -> [u64; 5] {
    let work = Library::built_in().load(typed, settings).unwrap().work();
    [work.flops, work.loads, work.stores, work.bytes, work.write_allocate_bytes]
}

#[test]
fn work_is_what_the_statements_do() {
    for (kernel, expected) in [
        ("load", [0, 1, 0, 8, 0]),
        ("store", [0, 0, 1, 8, 8]),
        ("copy", [0, 1, 1, 16, 8]),
        ("update", [0, 1, 1, 16, 0]),
        ("sum", [1, 1, 0, 8, 0]),
        ("ddot", [2, 2, 0, 16, 0]),
        ("daxpy", [2, 2, 1, 24, 0]),
        ("stream", [2, 2, 1, 24, 8]),
        ("triad", [2, 3, 1, 32, 8]),
        ("divide", [1, 1, 1, 16, 0]),
        ("scale", [1, 1, 1, 16, 8]),
        ("add", [1, 2, 1, 24, 8]),
        ("clload", [0, 1, 0, 64, 0]),
        ("clstore", [0, 0, 1, 64, 64]),
        ("clcopy", [0, 1, 1, 128, 64]),
        ("strided", [1, 1, 0, 16, 0]),
        ("gather", [0, 2, 1, 20, 8]),
        ("a[i] = b[i-1] + b[i] * b[i] + b[i+1]", [3, 3, 1, 16, 8]),
        ("s = s + abs(-a[i]) - sqrt(a[i])", [3, 1, 0, 8, 0]),
        ("read a[32*i]; read a[32*i+1]; read a[32*i+8]", [0, 3, 0, 128, 0]),
        ("a[16*i] = a[16*i+8]", [0, 1, 1, 128, 64]),
        ("a[i] = 1; b[i] = a[i]", [0, 0, 2, 16, 16]),
    ] {
        assert_eq!(work(kernel, &DOUBLE), expected, "{kernel}");
    }
}

#[test]
fn precision_line_size_and_defines_change_the_work() {
    let single = Settings { precision: Precision::Single, line_bytes: 256, ..DOUBLE };
    assert_eq!(work("triad", &single), [2, 3, 1, 16, 4]);
    assert_eq!(work("clload", &single), [0, 1, 0, 256, 0]);
    let stride = |stride| Settings { defines: vec![("STRIDE".into(), stride)], ..DOUBLE };
    assert_eq!([3.0, 100.0].map(|each| work("strided", &stride(each))[3]), [24, 64]);
}

#[test]
fn a_pass_keeps_only_the_lines_that_it_touches() {
    let cached = |text| parse(text).unwrap().cached_bytes(1000);
    assert_eq!(cached("read a[4096*i]"), 1000 * 64);
    assert_eq!(cached("a[i] = b[i] + b[i+10] + b[i+50000]"), 8 * (1000 + 1010 + 1000));
}

#[test]
fn spelling_does_not_change_a_kernel() {
    let plain = parse("a[i] = a[i] + 0.5 * b[i]").unwrap();
    for text in ["A[I]+=.5f*B[I];", "// note\n\ta [ i ] = a[1*i+0] +\n  5e-1 * (b[i]) # more"] {
        let kernel = parse(text).unwrap();
        assert_eq!((&kernel.body, &kernel.constants), (&plain.body, &plain.constants), "{text}");
    }
}

#[test]
fn a_mistake_has_its_line_and_column() {
    for (text, place, problem) in [
        ("", (1, 1), "needs an array"),
        ("a[i] = b[i]\nc[i] = b[i] +", (2, 14), "expected a number"),
        ("a[i] = b[i] % 2", (1, 13), "unexpected character '%'"),
        ("a[i] = (b[i]", (1, 13), "expected ')'"),
        ("a[i] = 1.2.3", (1, 8), "not a number"),
        ("a[i] = sin(b[i])", (1, 8), "not one of the functions"),
        ("a[i] = a[i-1]", (1, 8), "no two iterations"),
        ("b[i] = a[i+1]\n  a[i] = 1", (2, 3), "no two iterations"),
        ("a[i] = s\ns = b[i]", (2, 1), "carries a value"),
        ("s += a[i]; b[i] = s", (1, 19), "carries a value"),
        ("s = s * 2 + a[i]", (1, 1), "carries a value"),
        ("s += s * a[i]", (1, 6), "carries a value"),
        ("a[i] = b[i] + b[2*i]", (1, 15), "differ only by a constant"),
        ("a[i*i] = 1", (1, 3), "stride * i + offset"),
        ("a[j] = 1", (1, 3), "j has no value"),
        ("a[0] = 1", (1, 3), "must depend on i"),
        ("a[-i] = 1", (1, 3), "stride is -1"),
        ("a[i] = i", (1, 8), "only in a subscript"),
        ("a[i] = a", (1, 8), "is an array"),
        ("k[i] = b[k[i]]", (1, 10), "both indices and numbers"),
        ("a[k[i]] = a[m[i]]", (1, 11), "differ only by a constant"),
        ("read k[k[i]]", (1, 8), "both indices and numbers"),
        ("repeat 1e15 { }", (1, 8), "at most 4,000"),
        ("for (i = 0;;)", (1, 1), "loop over i is implied"),
    ] {
        let mistake = parse(text).unwrap_err();
        assert!(
            (mistake.line, mistake.column) == place && mistake.problem.contains(problem),
            "{mistake}"
        );
    }
}

#[test]
fn deep_or_long_text_is_refused() {
    for filler in ["(", "-", "1+", "b[", "sqrt("] {
        let problem = parse(&format!("a[i] = {}", filler.repeat(5000))).unwrap_err().problem;
        assert!(problem.contains("100 operators"), "{problem}");
    }
    assert!(parse(&"repeat 2 {".repeat(500)).unwrap_err().problem.contains("100 operators"));
    assert!(parse(&";".repeat(100_000)).unwrap_err().problem.contains("20,000"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..eaves_testkit::seeded() })]

    #[test]
    fn any_text_is_a_kernel_with_traffic_or_a_mistake(
        text in r"((a\[i\]|k\[i\]|[abs]|a\[k\[i\]\]|read|const|repeat 2 \{|min\(|é|1e|[-+*/=()\[\]{},;\n#0-9]) ?(=|\+=|) ?){0,6}",
    ) {
        match parse(&text) {
            Ok(kernel) => prop_assert!(kernel.work().bytes > 0),
            Err(mistake) => prop_assert!(mistake.line <= text.lines().count().max(1)),
        }
    }
}
