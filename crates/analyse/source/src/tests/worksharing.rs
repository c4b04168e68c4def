//! Tests the choice of the parallel loop, and the dependence analysis.

use std::collections::HashMap;

use proptest::prelude::*;

use super::nest;

#[test]
fn without_a_directive_the_outermost_independent_loop_is_split() {
    let both = "for (int i = 1; i < n; i++) for (int j = 1; j < n - 1; j++)";
    for (code, expected) in [
        (format!("{both} a[i][j] = b[i-1][j] + a[i][j-1];"), Some(0)),
        (format!("{both} a[i][j] = a[i-1][j+1];"), Some(1)),
        (format!("{both} a[i][j] = a[i-1][j] + a[i][j-1];"), None),
        (format!("{both} b[0][j] += a[i][j];"), Some(1)),
        (format!("{both} s += a[i][j];"), Some(0)),
        (format!("{both} {{ s = a[i][j]; b[i][j] = s * s; }}"), Some(0)),
        (format!("{both} {{ s += a[i][j]; b[i][j] = s; }}"), None),
        (format!("{both} a[i][j] /= a[i][i];"), Some(0)),
        ("for (int k = 0; k < n; k++) for (int i = k+1; i < n; i++) for (int j = k+1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];".into(), Some(1)),
        ("for (int jj = 0; jj < n; jj += 16) for (int i = 1; i < n; i++) for (int j = jj; j < MIN(jj + 16, n); j++) a[i][j] = a[i-1][j];".into(), Some(0)),
    ] {
        let schedule = nest("x.c", &format!("double a[n][n], b[n][n], s; {code}")).schedule;
        assert_eq!(schedule.thread_limit.is_none().then_some(schedule.depth), expected, "{code}");
    }
}

#[test]
fn fortrans_directives_are_read_across_lines_and_regions() {
    let text = "subroutine f(a, n)\ninteger, parameter :: rows = 9\nreal a(n, n)\n!$omp parallel num_threads(3)\n!$omp end do\n\
        do j = 1, n\n!$OMP DO &\n!$OMP& SCHEDULE(DYNAMIC, rows)\ndo i = 1, n\na(i, j) = 0\nend do\nend do\n!$omp end parallel\nend";
    let schedule = nest("x.f90", text).schedule;
    assert_eq!(
        (schedule.depth, schedule.chunk, schedule.thread_limit.unwrap().threads),
        (1, Some(9), 3)
    );
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    /// The reference enumerates every address that each iteration of the outer loop accesses.
    #[test]
    fn no_dependence_is_missed(store in [-12..13i64, -2..3i64], load in [-12..13i64, -2..3i64, -30..30i64]) {
        let nest = nest("x.c", &format!(
            "double a[999]; for (int i = 0; i < 9; i++) for (int j = 0; j < 10; j++) a[500 + ({}) * i + ({}) * j] = a[500 + ({}) * i + ({}) * j + ({})];",
            store[0], store[1], load[0], load[1], load[2]
        ));
        prop_assume!(nest.loops.len() == 2);
        let pairs = || (0..9).flat_map(|i| (0..10).map(move |j| (i, j)));
        let mut writers: HashMap<i64, Vec<i64>> = HashMap::new();
        pairs().for_each(|(i, j)| writers.entry(store[0] * i + store[1] * j).or_default().push(i));
        let is_foreign = |i: i64, element: i64| writers.get(&element).is_some_and(|all| all.iter().any(|&it| it != i));
        let depends = pairs().any(|(i, j)| {
            is_foreign(i, store[0] * i + store[1] * j) || is_foreign(i, load[0] * i + load[1] * j + load[2])
        });
        let found = nest.dependence(0).is_some();
        prop_assert!(found || !depends);
        // If both accesses have the same strides, the answer is exact.
        prop_assert!(found == depends || store != [load[0], load[1]]);
    }
}
