//! `--replay`: a native run for times, and an instrumented one for counts.

use std::io::Write;
use std::process::{Command, Stdio};

use eaves_testkit::{compile, in_repository, need_software, need_tool, run};

use crate::harness::{EAVES, PROGRAM, Stat, eaves, marked, stat};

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
}

/// Runs a shell script in which `STAT` stands for `eaves stat`, and returns its output and the report.
#[track_caller]
fn in_shell(script: &str) -> (String, String) {
    let script = script.replace("STAT", "\"$0\" stat");
    let ran = run(Command::new("sh").args(["-c", &script, EAVES])).succeeded();
    (ran.stdout, ran.stderr)
}

#[test]
fn every_run_reads_the_same_from_a_pipe() {
    let sum = in_shell("seq 500000 | cksum").0;
    for (options, runs) in [
        ("-g DATA --replay", 2),
        ("-g TIME,OS --separate", 2),
        ("-g DATA,FLOPS_DP --separate --replay", 4),
    ] {
        let (output, report) = in_shell(&format!(
            "seq 500000 | STAT {options} -- sh -c 'test -p /dev/stdin && cksum'"
        ));
        assert_eq!(output, sum.repeat(runs), "{options}");
        assert!(!report.contains("differ") && !report.contains("standard input"), "{report}");
    }
}

#[test]
fn a_pipe_loses_only_what_the_program_reads() {
    assert_eq!(in_shell("yes | STAT -g DATA --replay -- head -n 1").0, "y\ny\n");
    let script = "printf 'a\\nb\\n' | { STAT -g DATA --replay -- sh -c 'read x; echo $x'; cat; }";
    assert_eq!(in_shell(script).0, "a\na\nb\n");
}

#[test]
fn piped_input_arrives_while_the_pipe_is_open() {
    let script = "echo ready; read x; echo $x; read y; exit $y";
    let mut stat = Stat::new("-g DATA --replay", "sh", &["-c", script]);
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut child = stat.command.stdin(reader).stdout(Stdio::piped()).spawn().unwrap();
    let output = std::io::BufReader::new(child.stdout.take().unwrap());
    let mut lines = std::io::BufRead::lines(output).map(Result::unwrap);
    for (prompt, answer) in [("ready", "word"), ("word", "7")] {
        assert_eq!(lines.next().unwrap(), prompt);
        writeln!(writer, "{answer}").unwrap();
    }
    assert_eq!(Vec::from_iter(lines), ["ready", "word"]);
    let report = stat.finish(child);
    assert_eq!((report.ran.status, report.warnings()), (7, vec![]));
}

#[test]
fn input_that_cannot_be_kept_reaches_the_first_run_and_prevents_the_second() {
    for options in ["-g DATA --replay", "-g TIME,OS --separate"] {
        let (output, report) =
            in_shell(&format!("seq 50000 | TMPDIR=/nonexistent STAT {options} -- wc -l"));
        assert_eq!(output, "50000\n");
        assert!(report.contains("cannot be kept") && report.contains("from a file"), "{report}");
    }
}

#[test]
fn a_run_that_resumes_from_a_checkpoint_gives_no_count() {
    let program = compile("cc", "count/unrepeatable.c", &["-O2"]);
    let dir = tempfile::tempdir().unwrap();
    let checkpoint = dir.path().join("checkpoint");
    let replay =
        || stat("-g FLOPS_DP --replay", &program, &["resume", checkpoint.to_str().unwrap()]);
    let report = replay();
    report.warning("did less work");
    assert!(report.cause(PROGRAM, "dp_rate").contains("less work"));
    assert_eq!(report.json["incomplete"][0]["kind"], "runs_differ");
    // Now both runs find the checkpoint.
    assert_eq!(replay().total(PROGRAM, "flops_dp"), 2.0 * 1024.0 * 100.0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_program_that_works_for_a_fixed_time_gives_no_count() {
    need_tool!("perf");
    let perf = run(Command::new("perf").args(["stat", "-e", "cpu-clock:u", "true"]));
    eaves_testkit::need_hardware!(perf.status == 0, "a kernel that allows perf_event_open");
    let program = compile("cc", "count/unrepeatable.c", &["-O2"]);
    let report = stat("-g MEM_DP --source exact --replay", program, &["timed"]);
    report.warning("fixed time");
    assert!(report.cause(PROGRAM, "dp_rate").contains("less work"));
}

#[test]
fn threads_that_only_the_engine_sees_are_no_difference() {
    let program = compile("cc", "runtimes/workload.c", &["-O2", "-pthread", "-static"]);
    for options in ["-g FLOPS_DP --replay", "-g FLOPS_DP --replay -m"] {
        let report = Stat::new(options, &program, &[]).run();
        assert!(report.total(PROGRAM, "dp_rate") > 0.0);
        assert!(!report.warnings().concat().contains("differ"), "{:?}", report.warnings());
    }
}

#[test]
fn the_leak_checker_of_a_sanitised_program_is_no_difference() {
    let library = run(Command::new("cc").arg("-print-file-name=libasan.so")).stdout;
    need_software!(library.starts_with('/'), "libasan");
    let program = compile("cc", "count/unrepeatable.c", &["-O2", "-fsanitize=address"]);
    let report = stat("-g FLOPS_DP --replay", program, &["resume", "/dev/null"]);
    assert!(report.per_thread(PROGRAM, "flops_dp")[0] >= 2.0 * 1024.0 * 100.0);
    assert!(!report.warnings().concat().contains("differ"), "{:?}", report.warnings());
}

#[test]
fn the_threads_of_gos_runtime_are_no_difference() {
    need_tool!("go");
    let dir = tempfile::tempdir().unwrap();
    let (program, source) =
        (dir.path().join("go"), in_repository("tests/programs/runtimes/workload.go"));
    run(Command::new("go").args(["build", "-o"]).arg(&program).arg(source)).succeeded();
    let report = Stat::new("-g FLOPS_DP --replay -m", &program, &[]).run();
    assert!(report.total(PROGRAM, "dp_rate") > 0.0);
    assert!(!report.warnings().concat().contains("differ"), "{:?}", report.warnings());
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
