//! Tests Fortran's implied loops, aliases of sections, and flags that change kinds.

use super::{found, found_with, nest, trace};

fn program(statements: &str) -> String {
    format!(
        "subroutine f(a, b, n)\ntype grid\nreal(8) :: u(0:99, 100)\nend type\ntype(grid) :: g\n\
         real(8), target :: a(n, n), b(n, n)\nreal(8), pointer :: p(:), q(:, :)\nreal(8) s\n{statements}\nend"
    )
}

#[test]
fn implied_loops_touch_what_their_do_loops_do() {
    let whole = "do j = 1, n; do i = 1, n; a(i, j) = b(i, j); end do; end do";
    let row = "do j = 2, n, 2; a(3, j) = b(j, 1); end do";
    let sum = "do i = 1, n; s = s + a(i, 2) * b(2, i); end do";
    for (implied, written) in [
        ("a = b", whole),
        ("a(:, :) = -b(1:, :n)", whole),
        ("a = g%u", whole),
        ("q => a\nq = b", whole),
        ("forall (i = 1:n, j = 1:n) a(i, j) = b(i, j)", whole),
        ("forall (j = 1:n, i = 1:n)\na(i, j) = b(i, j)\nend forall", whole),
        ("do concurrent (j = 1:n, i = 1:n, i > 0); a(i, j) = b(i, j); end do", whole),
        ("where (b > 0) a = b", whole),
        ("do j = 1, n; a(:, j) = b(:, j); end do", whole),
        ("associate (x => a, y => b); x = y; end associate", whole),
        (
            "do j = 1, n; a(j:, j) = 0; end do",
            "do j = 1, n; do i = j, n; a(i, j) = 0; end do; end do",
        ),
        ("a(3, 2::2) = b(2:n:2, 1)", row),
        ("a(3, 2:n:2) = 2 * abs(b(2::2, 1))", row),
        ("p => a(3, 2::2)\ndo i = 1, size(p); p(i) = b(2 * i, 1); end do", row),
        ("p => a(3, :)\np(2::2) = b(2::2, 1)", row),
        (
            "associate (x => a(3, :)); associate (y => x(2::2)); y = b(2::2, 1); end associate; end associate",
            row,
        ),
        ("s = 1 + sum(a(:, 2) * b(2, :))", sum),
        ("if (dot_product(a(:, 2), b(2, :)) > 0) s = 0", sum),
    ] {
        let [implied_trace, expected] =
            [implied, written].map(|it| trace(&nest("x.f90", &program(it))));
        assert!(implied_trace == expected, "{implied}");
    }
}

#[test]
fn each_statement_of_a_forall_is_a_loop_and_a_short_assignment_none() {
    let lines = |statements| {
        let all = found("x.f90", &program(statements), &[("n", "100")]).unwrap();
        all.into_iter().map(|it| *it.inner_lines.start()).collect::<Vec<_>>()
    };
    assert_eq!(lines("forall (i = 1:n)\na(i, 1) = 0\nb(i, 1) = 0\nend forall"), [10, 11]);
    assert_eq!(lines("a(1:3, 1) = 0\na(1:3, 2) = [1, 2, 3]"), [0; 0]);
}

#[test]
fn a_note_says_that_a_pointer_of_unknown_origin_is_assumed_contiguous() {
    let notes = nest("x.f90", &program("do i = 1, n; p(i) = 0; end do")).notes;
    assert!(notes[0].contains("p at line 9, are assumed to be contiguous"), "{notes:?}");
}

#[test]
fn flags_change_the_kinds() {
    for (declaration, flags, bytes) in [
        ("real a(n)", "", Some(4)),
        ("real a(n)", "-O2 -fdefault-real-8", Some(8)),
        ("dimension a(n)", "-r8", Some(8)),
        ("real(kind(1.0)) a(n)", "-real-size 64", Some(8)),
        ("real(4) a(n)", "-fdefault-real-8", Some(4)),
        ("real(4) a(n)", "-freal-4-real-8", Some(8)),
        ("double precision a(n)", "-fdefault-real-8", None),
        ("double precision a(n)", "-fdefault-real-8 -fdefault-double-8", Some(8)),
        ("integer a(n)", "-fdefault-integer-8", Some(8)),
    ] {
        let text = format!("subroutine f(a, n)\n{declaration}\na = a**(-2)\nend");
        let nest = found_with("x.f90", &text, &[("n", "100")], flags).unwrap().remove(0).nest;
        assert_eq!(nest.ok().map(|it| it.arrays[0].bytes / 100), bytes, "{declaration} {flags}");
    }
}

#[test]
fn exponentially_growing_aliases_are_cut_off() {
    let doubling = "p => a(size(p) + size(p), :)\n".repeat(60);
    let all = found("x.f90", &program(&format!("{doubling}p = 0")), &[("n", "100")]).unwrap();
    assert!(all.len() <= 1);
}
