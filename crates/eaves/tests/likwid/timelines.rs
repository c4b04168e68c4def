//! Tests `likwid-perfctr -t` and `likwid-perfscope`, whose intervals add up to the run's FLOPs.
#![cfg(target_arch = "x86_64")]

use crate::perfctr::with_triad;

/// 2,000 FLOPs, in several intervals.
const PROGRAM: &str = "sh -c 'triad 400; sleep 0.1; triad 600'";
const EVENT: &str = "FP_ARITH_INST_RETIRED_SCALAR_DOUBLE:PMC0";

fn rows(text: &str, separator: char) -> Vec<Vec<f64>> {
    let lines = text.lines().filter(|line| line.starts_with(char::is_numeric));
    lines.map(|line| line.split(separator).map(|cell| cell.parse().unwrap()).collect()).collect()
}

/// `sleep` does a few FLOPs of its own.
#[track_caller]
fn assert_sum(rows: &[Vec<f64>], column: usize, expected: f64) {
    let sum: f64 = rows.iter().map(|row| row[column]).sum();
    assert!(rows.len() > 1 && (expected..1.02 * expected).contains(&sum), "{rows:?}");
}

#[test]
fn a_timeline_goes_to_standard_error_or_to_its_file() {
    let home = with_triad();
    let perfctr = format!("likwid-perfctr -C N:0 -g {EVENT} --source exact -t 30ms");
    let ran = home.run(&format!("{perfctr} {PROGRAM}")).succeeded();
    assert!(
        ran.stderr.contains("# GID|EventCount|CpuCount|Total runtime [s]|FP_ARITH"),
        "{ran:#?}"
    );
    assert_sum(&rows(&ran.stderr, ' '), 4, 2000.0);
    let csv = home.output(&format!("{perfctr} -o t.csv {PROGRAM} && cat t.csv"));
    assert!(csv.starts_with("# HWThreads,"), "{csv}");
    assert_sum(&rows(&csv, ','), 4, 2000.0);
}

#[test]
fn perfscope_draws_or_dumps_a_formula() {
    let home = with_triad();
    let perfscope = format!(
        "EAVES_LIKWID_STAT='--source exact' likwid-perfscope -C N:0 -t 30ms -g \"{EVENT},Half=PMC0/2:TITLE=It's\""
    );
    let script = home.output(&format!("{perfscope} -p {PROGRAM}"));
    assert_sum(&rows(&script, ' '), 1, 1000.0);
    assert!(script.contains("set title 'It''s'") && script.contains("plot $data using 1:2"));
    let drawn = home.run(&format!("{perfscope} triad 400")).succeeded().stderr;
    let total =
        drawn.lines().rfind(|line| line.trim_start().starts_with("Half")).unwrap_or_default();
    assert!(total.contains("400"), "{drawn}");
    home.refuses("likwid-perfscope --host elsewhere -g L2 touch ran", "--host is not supported");
    assert!(
        home.output("likwid-perfscope -a").contains("Group FLOPS_DP\n\tPerfctr group: FLOPS_DP\n")
    );
}

#[test]
fn a_timeline_can_also_feed_prometheus() {
    let perfctr = format!("likwid-perfctr -C N:0 -g {EVENT} --source exact -t 30ms {PROGRAM}");
    let script = format!("EAVES_LIKWID_STAT=--prometheus=x.prom {perfctr} >/dev/null; cat x.prom");
    let ran = with_triad().run(&script).succeeded();
    let counter = ran.stdout.lines().find(|line| line.starts_with("eaves_flops_dp_scalar_total"));
    let flops: f64 = counter.unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!((2000.0..2040.0).contains(&flops), "{}", ran.stdout);
}
