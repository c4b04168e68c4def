//! Tests the totals of functions, and the nests that come from a report.

use std::process::Command;

use eaves_testkit::{compile, in_repository, need_hardware, run};

use crate::{HASWELL, assert_near, model};

const STEPS: &str = "tests/programs/model/steps.c";

#[test]
fn a_total_counts_each_nest_as_often_as_it_runs_and_is_missing_with_a_cause() {
    let document =
        model(&format!("{STEPS} {HASWELL} --incore counts --json")).succeeded().stdout_json();
    let seconds = |nest: usize| document["loops"][nest]["prediction"]["seconds"].as_f64().unwrap();
    assert_near(
        &document["functions"][0]["seconds"],
        seconds(0) + 50.0 * (seconds(1) + seconds(2)),
        1e-12,
    );
    for (function, cause) in [(1, "how often"), (2, "is not modelled")] {
        let total = &document["functions"][function];
        assert!(
            total["seconds"].is_null() && total["unavailable"].as_str().unwrap().contains(cause),
            "{total}"
        );
    }
}

#[test]
fn a_refused_loop_comes_from_a_saved_report() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let (program, directory) =
        (compile("cc", "model/steps.c", &["-O1", "-g"]), tempfile::tempdir().unwrap());
    let saved = directory.path().join("saved.json");
    let mut report = Command::new(env!("CARGO_BIN_EXE_eaves"));
    report.args(["report", "--machine"]).arg(in_repository("tests/programs/report/zen3.toml"));
    run(report.arg("--save").arg(&saved).arg("--").arg(&program.path)).succeeded();
    let words = format!("{STEPS} {HASWELL} --incore counts --line 19 --report {}", saved.display());
    let nest = &model(&format!("{words} --json")).succeeded().stdout_json()["measured"][0];
    let parts: f64 = nest["ecm"].as_object().unwrap().values().filter_map(|it| it.as_f64()).sum();
    assert_eq!((&nest["function"], &nest["line"]), (&"gather".into(), &19.into()));
    assert_near(&nest["seconds"], parts, 1e-9);
    assert!(model(&words).stdout.contains("from the report"));
}
