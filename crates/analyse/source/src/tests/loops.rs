//! Tests loops with unusual headers, and the arithmetic in loops.

use proptest::prelude::*;

use super::{found, found_with, nest, trace, unsupported_reason};
use crate::{Node, Operator, UnsupportedReason};

fn stores(code: &str) -> Vec<i64> {
    let text = format!("void f(int n, double *a) {{ double *p = a; int i = 0, j; {code} }}");
    trace(&nest("x.c", &text)).into_iter().map(|(_, offset)| offset / 8).collect()
}

#[test]
fn any_way_of_counting_gives_the_elements_that_it_reaches() {
    let (up, down): (Vec<i64>, Vec<i64>) = ((0..100).collect(), (0..100).rev().collect());
    let even: Vec<i64> = (0..100).step_by(2).collect();
    for (code, expected) in [
        ("for (size_t k = n; k-- > 0;) a[k] = 0;", &down[..]),
        ("for (i = n; i--;) a[i] = 0;", &down),
        ("i = n; while (--i >= 0) a[i] = 0;", &down),
        ("for (i = n; i; i--) a[i - 1] = 0;", &down),
        ("while (n--) *p++ = 0;", &up),
        ("while (i < n) a[i++] = 0;", &up),
        ("while (i++ < n) a[i - 1] = 0;", &up),
        ("while (i < n) { *p = 0; i++; p++; }", &up),
        ("do { a[i] = 0; i++; } while (i < n);", &up),
        ("do a[i] = 0; while (++i != n);", &up),
        ("for (; p != a + n; ++p) *p = 0;", &up),
        ("for (double *end = a + n; p < end; p += 2) *p = 0;", &even),
        ("for (; i != n; i += 2) a[i] = 0;", &even),
        ("for (; 2 * i < n; i++) a[2 * i] = 0;", &even),
        ("for (j = n - 1; i < j; i++, j--) a[i] = 0;", &up[..50]),
        ("for (j = 0; j < 10; j++) { i = 10; while (i--) *p++ = 0; }", &up),
    ] {
        assert_eq!(stores(code), expected, "{code}");
    }
    let fortran = "subroutine f(a, n)\nreal(8) a(n)\ni = 1\ndo while (i <= n)\na(i) = 0\ni = i + 1\nend do\nend";
    assert_eq!(nest("x.f90", fortran).iterations(), 100.0);
}

#[test]
fn a_loop_with_an_unknown_trip_count_gives_the_reason() {
    let why = |code| {
        unsupported_reason("x.c", &format!("void f(int m, double *a) {{ int i = 0; {code} }}")).1
    };
    assert_eq!(why("while (m--) *a++ = 0;"), UnsupportedReason::MissingSize("m".into()));
    assert_eq!(
        why("while (i < n) { a[0] = 0; i = 2 * i + 1; }"),
        UnsupportedReason::UnknownTripCount
    );
    for code in [
        "for (; i < n; i++) a[m++] = 0;",
        "for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) a[i++] = 0;",
    ] {
        assert_eq!(why(code), UnsupportedReason::MissingSize("m".into()), "{code}");
    }
    assert_eq!(why("while (i < n) a[i--] = 0;"), UnsupportedReason::UnknownTripCount);
    assert_eq!(
        why("while (i != n) { a[i] = 0; i += 3; a[i] = 1; }"),
        UnsupportedReason::UnknownTripCount
    );
}

#[test]
fn an_outer_statement_is_left_out_only_where_it_is_rare() {
    let with = |trips| {
        let text = format!(
            "double a[999], s; for (int i = 0; i < n; i++) {{ for (int k = 0; k < {trips}; k++) s += a[i + k];\na[i] = exp(s); }}"
        );
        found("x.c", &text, &[("n", "100")]).unwrap().remove(0).nest
    };
    assert_eq!(
        with(10).map_err(|it| (it.line, it.reason)),
        Err((2, UnsupportedReason::Call("exp".into())))
    );
    assert!(with(500).unwrap().notes[0].starts_with("Line 2 is left out"));
}

#[test]
fn powers_and_divisions_are_what_the_flags_make_them() {
    let last = |value: &str, flags| {
        let text = format!("double a[99]; for (int i = 0; i < 99; i++) a[i] = {value};");
        let nest = found_with("x.c", &text, &[], flags).unwrap().remove(0).nest.ok()?;
        match nest.inner().before.last()?.value.node {
            Node::Binary(operator, _) => Some(operator),
            _ => None,
        }
    };
    for (value, strict, fast) in [
        ("a[i] / (2 * 2.0)", Some(Operator::Multiply), Operator::Multiply),
        ("a[i] / 3", Some(Operator::Divide), Operator::Multiply),
        ("pow(a[i], 2)", Some(Operator::Multiply), Operator::Multiply),
        ("pow(a[i], 3)", None, Operator::Multiply),
        ("pow(a[i], -2)", None, Operator::Divide),
    ] {
        assert_eq!([last(value, ""), last(value, "-Ofast")], [strict, Some(fast)], "{value}");
    }
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn a_while_loop_runs_as_often_as_it_would(start in 0..40i64, step in 1..5i64, end in 40..99i64, is_strict: bool, tests_after: bool) {
        let test = format!("(i += {step}) {} {end}", if is_strict { "<" } else { "<=" });
        let code = if tests_after { format!("do a[i] = 0; while ({test});") } else { format!("while ({test}) a[i] = 0;") };
        let first = if tests_after { start } else { start + step };
        let expected: Vec<i64> = (first..=end - i64::from(is_strict)).step_by(step as usize).collect();
        prop_assume!(expected.len() > 1);
        prop_assert_eq!(stores(&format!("i = {start}; {code}")), expected);
    }
}
