//! `eaves smt compare`, on two CPUs that are declared to be siblings.

use eaves_testkit::{Ran, allowed_cpus, need_hardware};
use serde_json::{Value, json};

use crate::eaves;

fn compare(options: &[&str], script: &str) -> Ran {
    let siblings = format!("{},{}", allowed_cpus()[0], allowed_cpus()[1]);
    eaves(
        &[
            &["smt", "compare", "--siblings", &siblings, "-r", "2"],
            options,
            &["--", "sh", "-c", script],
        ]
        .concat(),
    )
}

#[test]
fn runs_are_interleaved_and_told_their_threads() {
    need_hardware!(allowed_cpus().len() >= 2, "two CPUs");
    let ran = compare(&["--json"], "echo {threads}$OMP_NUM_THREADS$EAVES_THREADS").succeeded();
    assert_eq!(ran.stdout, "111\n111\n222\n222\n111\n");
    let report: Value = serde_json::from_str(&ran.stderr).unwrap();
    let all = &report["placements"][1];
    assert_eq!(
        [&report["rounds"], &all["name"], &all["cpus"], &all["cores"]],
        [&json!(2), &json!("all"), &json!(allowed_cpus()[..2]), &json!(1)]
    );
    assert_eq!(all["cpi_core"].is_null(), report["unavailable"][0]["figures"] == json!(["CPI"]));
}

#[test]
fn each_copy_has_a_cpu_of_its_own() {
    need_hardware!(allowed_cpus().len() >= 2, "two CPUs");
    let ran = compare(&["--copies"], "grep Cpus_allowed_list /proc/self/status").succeeded();
    let runs_on =
        |cpu: u32| ran.stdout.lines().filter(|line| line.ends_with(&format!("\t{cpu}"))).count();
    assert_eq!(
        (runs_on(allowed_cpus()[0]), runs_on(allowed_cpus()[1]), ran.stdout.lines().count()),
        (5, 2, 7)
    );
}

#[test]
fn a_failing_program_ends_the_series_with_its_status_and_no_verdict() {
    need_hardware!(allowed_cpus().len() >= 2, "two CPUs");
    let ran = compare(&[], "echo ran; [ {threads} = 1 ] || exit 43");
    assert_eq!((ran.status, ran.stdout.lines().count()), (43, 3));
    assert!(
        ran.stderr.contains("status 43 in run 3 of 5") && !ran.stderr.contains("verdict:"),
        "{}",
        ran.stderr
    );
}

#[test]
fn mistakes_are_refused_before_anything_runs() {
    let first = allowed_cpus()[0].to_string();
    for (options, words) in [
        (["--siblings", "0,99999"], "must name CPUs"),
        (["-C", &first], "nothing to compare"),
        (["-r", "1"], "2..=1000"),
    ] {
        let ran = eaves(&[&["smt", "compare"], &options[..], &["--", "echo", "ran"]].concat());
        assert!(
            ran.status == 125 && ran.stdout.is_empty() && ran.stderr.contains(words),
            "{ran:?}"
        );
    }
}

#[test]
fn every_run_and_every_copy_reads_the_same_input() {
    need_hardware!(allowed_cpus().len() >= 2, "two CPUs");
    let output = |script: &str| {
        let (directory, mut shell) =
            (tempfile::tempdir().unwrap(), std::process::Command::new("sh"));
        let (eaves, cpus) = (env!("CARGO_BIN_EXE_eaves"), allowed_cpus());
        let compare = format!("{eaves} smt compare --siblings {},{} -r 2", cpus[0], cpus[1]);
        shell.args(["-c", &script.replace("COMPARE", &compare)]).current_dir(&directory);
        eaves_testkit::run(&mut shell).succeeded().stdout
    };
    // There is one warm-up run, and then two rounds with one copy and with two.
    assert_eq!(output("seq 50000 | COMPARE --copies -- wc -l"), "50000\n".repeat(7));
    assert_eq!(output("seq 50000 >in; COMPARE --copies -- wc -l <in"), "50000\n".repeat(7));
    assert_eq!(output("yes | COMPARE -- head -n 1"), "y\n".repeat(5));
    assert_eq!(output("echo later | { COMPARE -- true; cat; }"), "later\n");
}
