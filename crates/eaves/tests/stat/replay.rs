//! `--replay`: a native run for times, and an instrumented one for counts.

use eaves_testkit::run;

use crate::harness::{PROGRAM, Stat, eaves, marked, stat};

#[test]
fn rates_come_from_exact_counts_and_native_times() {
    let report = stat("-g FLOPS_DP,OS -m --replay", marked(), &["many_threads", "3"]);
    assert_eq!(report.per_thread("shared", "flops_dp"), [1000.0, 2000.0, 3000.0]);
    assert_eq!(report.per_thread(PROGRAM, "flops_dp"), [12_345.0, 1000.0, 2000.0, 3000.0]);
    let origin = |figure: &str| report.region("shared")["origin"][figure].as_str().unwrap();
    assert_eq!(
        ["flops_dp", "seconds", "dp_rate", "page_faults"].map(origin),
        ["exact", "measured", "measured", "measured"]
    );
    assert_eq!((&report.json["runs"], report.warnings()), (&2.into(), vec![]));
}

#[test]
fn the_program_runs_twice_only_when_asked_and_needed() {
    let runs = |options| stat(options, "echo", &["ran"]).ran.stdout.lines().count();
    assert_eq!(["-g FLOPS_DP", "-g FLOPS_DP --replay", "-g TIME --replay"].map(runs), [1, 2, 1]);
}

#[test]
fn runs_that_differ_give_a_warning_and_no_rate() {
    let (program, dir) = (marked(), tempfile::tempdir().unwrap());
    let script = r#"if [ -e "$1/ran" ]; then exec "$0" names same more more; fi; : >"$1/ran"; exec "$0" names same more"#;
    let report = stat(
        "-g FLOPS_DP -m --replay",
        "sh",
        &["-c", script, program.path.to_str().unwrap(), dir.path().to_str().unwrap()],
    );
    assert!(report.warning("differ").starts_with("region \"more\":"));
    assert_eq!(report.total("same", "flops_dp"), 1.0);
    report.cause("more", "dp_rate");
    report.cause(PROGRAM, "flops_dp");
}

#[test]
fn a_file_on_standard_input_is_read_by_both_runs() {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, "data\n").unwrap();
    let output =
        eaves("stat -g DATA --replay -- cat").stdin(input.reopen().unwrap()).output().unwrap();
    assert_eq!(output.stdout, b"data\ndata\n");

    let piped = ["-c", "echo data | \"$0\" stat -g DATA --replay -- cat", crate::harness::EAVES];
    let report = run(std::process::Command::new("sh").args(piped)).stderr;
    assert!(report.contains("standard input is a pipe"));
    assert!(
        report.lines().any(|line| line.starts_with("  loads ") && line.contains("n/a")),
        "{report}"
    );
}

#[test]
fn an_interrupted_run_is_not_replayed() {
    let program = marked();
    let mut stat = Stat::new("-g FLOPS_DP -m --replay", &program, &["ending", "wait"]);
    let (child, _) = stat.start();
    crate::harness::send(libc::SIGTERM, child.id() as i32);
    assert!(stat.finish(child).cause("done", "flops_dp").contains("interrupted"));
}

#[test]
fn a_second_run_that_skips_its_work_or_is_interrupted_leaves_no_count() {
    for (second_run, cause, status) in
        [("exit 0", "differed", 0), ("trap 'exit 0' TERM; kill $PPID; sleep 1", "interrupted", 143)]
    {
        let dir = tempfile::tempdir().unwrap();
        let script = format!(r#"if [ -e "$0/ran" ]; then {second_run}; fi; touch "$0/ran"; true"#);
        let report =
            Stat::new("-g FLOPS_DP --replay", "sh", &["-c", &script, dir.path().to_str().unwrap()])
                .run();
        assert_eq!(report.ran.status, status);
        assert!(report.cause(PROGRAM, "flops_dp").contains(cause));
    }
}
