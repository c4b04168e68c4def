//! Tests `eaves validate` with the `exact` source, which every x86-64 machine has.

use eaves_testkit::run;
use serde_json::Value;

use crate::harness::eaves;

fn rows(options: &str) -> Vec<Value> {
    let report = run(&mut eaves(&format!("validate --source exact --json {options}")))
        .succeeded()
        .stdout_json();
    report["rows"].as_array().unwrap().clone()
}

#[track_caller]
fn measured(rows: &[Value], figure: &str, kernel: &str, level: &str) -> f64 {
    let is_it = |row: &&Value| {
        row["figure"] == figure
            && row["level"] == level
            && row["kernel"].as_str().unwrap().starts_with(kernel)
    };
    rows.iter().find(is_it).unwrap()["measured"].as_f64().unwrap()
}

#[test]
fn instrumentation_passes_validation_in_the_private_caches() {
    let rows = rows("--level L1,l2");
    assert_eq!(measured(&rows, "flops_dp", "triad", "L2"), 2.0);
    assert_eq!(measured(&rows, "flops_sp_scalar", "triad, scalar, single", "L1"), 2.0);
    // Three arrays and a write-allocate are loaded, and one array is written back.
    assert!((measured(&rows, "l2_bytes", "triad", "L2") - 40.0).abs() < 1.0);
    assert!(measured(&rows, "l2_bytes", "triad", "L1") < 1.0);
}

#[test]
fn the_simulation_passes_validation_for_memory_traffic() {
    let rows = rows("-g mem --kernel update --level MEM");
    assert!((measured(&rows, "mem_bytes", "update", "MEM") - 16.0).abs() < 0.5);
}

#[test]
fn a_validation_that_checks_nothing_fails() {
    let ran = run(&mut eaves("validate -g TMA"));
    assert!(
        ran.status == 1 && ran.stdout.contains("TMA: no benchmark kernel has a known count"),
        "{ran:?}"
    );
    assert_eq!(run(&mut eaves("validate -g NO_SUCH")).status, 2);
}
