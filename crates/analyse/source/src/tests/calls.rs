//! Tests the arguments that callers pass, and whether a function can be called to run one nest
//! alone.

use super::{nest, trace};
use crate::{Argument, Scalar};

#[test]
fn an_array_that_is_passed_twice_is_one_array() {
    let text = |arguments: &str| {
        format!(
            "void f(double *a, double *b) {{ for (int i = 0; i < n; i++) a[i] = b[i]; }}\n\
             double x[999], y[999]; int main() {{ f({arguments}); }}"
        )
    };
    for (arguments, arrays, first_load) in [("x, y", 2, 0), ("x, x", 1, 0), ("x, x + 2", 1, 16)] {
        let nest = nest("x.c", &text(arguments));
        assert_eq!(
            (nest.arrays.len(), trace(&nest)[0]),
            (arrays, (false, first_load)),
            "{arguments}"
        );
    }
}

#[test]
fn a_function_gets_its_sizes_and_the_addresses_that_its_subscripts_count_from() {
    let text = "double f(long n, float s, double *sum, double *a) { for (int i = 0; i < n; i++) *sum += s * a[i - 2]; return 0; }";
    assert_eq!(
        nest("x.c", text).call.unwrap().arguments,
        [
            Argument::Number(Scalar::LONG, Some(100)),
            Argument::Number(Scalar::Real(4), None),
            Argument::Pointer,
            Argument::Array { index: 0, offset: 16 },
        ]
    );
}

#[test]
fn a_function_that_would_do_anything_else_is_not_called() {
    let fill = "for (int i = 0; i < n; i++) a[i] = 0;";
    for (file, text, cause) in [
        ("x.c", format!("void f(int n, double *a) {{ {fill} g(); }}"), "does more"),
        ("x.c", format!("void f(int n, double *a) {{ {fill} {fill} }}"), "does more"),
        (
            "x.c",
            format!("void f(int n, double *a) {{ for (int t = 0; t < n; t++) {fill} }}"),
            "does more",
        ),
        (
            "x.c",
            format!("void f(int n, double *a, int k) {{ if (k) {fill} }}"),
            "under a condition",
        ),
        ("x.c", format!("int n; void f(double *a) {{ {fill} }}"), "does not take n"),
        (
            "x.c",
            format!("void f(int *n, double *a) {{ {} }}", fill.replace("< n", "< *n")),
            "does not take n",
        ),
        ("x.f90", "subroutine f(a)\nuse m\nreal a(n)\na = 0\nend".into(), "does not take n"),
        ("x.c", format!("double a[999]; void f(int n) {{ {fill} }}"), "plain arguments"),
        (
            "x.c",
            format!("void f(int n, double **p) {{ double *a = p[1]; {fill} }}"),
            "plain arguments",
        ),
        ("x.f90", "subroutine f(a, n)\nreal a(:)\na(:n) = 0\nend".into(), "only Fortran"),
        (
            "x.f90",
            "subroutine f(a, n)\nreal a(n)\ninteger, value :: n\na = 0\nend".into(),
            "only Fortran",
        ),
    ] {
        let call = nest(file, &text).call;
        assert!(call.as_ref().is_err_and(|it| it.to_string().contains(cause)), "{text}: {call:?}");
    }
}
