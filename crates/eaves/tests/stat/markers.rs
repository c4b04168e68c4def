//! Tests what markers count, with programs that make known numbers of additions.

use std::process::Command;

use eaves_testkit::run;

use crate::harness::{PROGRAM, Stat, build, marked, send, stat};

const FLOPS: &str = "-g FLOPS_DP -m";

#[test]
fn regions_nest_overlap_recurse_and_reset() {
    for program in [marked(), build("cc", "marked.c", "-O2 -static -ldl")] {
        let report = stat(FLOPS, &program, &["shapes"]);
        let expected = [
            ("outer", 1.0, 143.0),
            ("inner", 2.0, 40.0),
            ("overlapping", 1.0, 4003.0),
            ("recursive", 5.0, 50.0),
            ("warmed", 1.0, 7.0),
            ("reset while open", 1.0, 8.0),
            ("empty", 1.0, 0.0),
            ("buffer 1", 2.0, 2.0),
            ("buffer 2", 1.0, 2.0),
        ];
        let found = report
            .names()
            .into_iter()
            .skip(1)
            .map(|name| (name, report.total(name, "calls"), report.total(name, "flops_dp")));
        assert_eq!(found.collect::<Vec<_>>(), expected);
        assert_eq!(report.warnings(), [""; 0]);
    }
}

#[test]
fn the_markers_own_work_is_not_in_a_region() {
    let report = stat("-g CPI -m --source exact", marked(), &["shapes"]);
    // What is left is the program's own call sequence.
    assert!(report.total("empty", "instructions") < 20.0);
    // The first use of "inner" and "overlapping" is not counted in "outer" either. An addition
    // takes 5 or 6 instructions.
    assert!(report.total("outer", "instructions") < 143.0 * 6.0 + 200.0);
}

#[test]
fn a_program_reads_what_the_report_shows() {
    let program = marked();
    let report = stat(FLOPS, &program, &["reading"]);
    let lines: Vec<_> = report.ran.stdout.lines().collect();
    assert_eq!([lines[0], lines[1], lines[3], lines[4]], ["0 2", "0 300", "3 nan", "2 nan"]);
    let seconds: f64 = lines[2].strip_prefix("0 ").unwrap().parse().unwrap();
    assert!(
        seconds >= 0.02 && (seconds / report.total("solve", "seconds") - 1.0).abs() < 0.01,
        "{seconds}"
    );

    assert_eq!(run(Command::new(&program).arg("reading")).succeeded().stdout, "1 nan\n".repeat(5));
    let without_flag = stat("-g TIME", &program, &["reading"]);
    assert_eq!(
        (without_flag.ran.stdout.as_str(), without_flag.names()),
        ("1 nan\n".repeat(5).as_str(), vec![PROGRAM])
    );
    without_flag.warning("add -m");
}

#[test]
fn long_names_that_differ_only_at_the_end_are_two_regions() {
    let names = ["1", "2"].map(|end| format!("{}{end}", "ab ".repeat(333)));
    let report = stat(FLOPS, marked(), &["names", &names[0], &names[1]]);
    assert_eq!(names.each_ref().map(|name| report.total(name, "flops_dp")), [1.0, 2.0]);
}

#[test]
fn ten_thousand_regions_keep_their_own_calls() {
    let report = stat("-g TIME -m", marked(), &["many_regions", "10000"]);
    let regions = &report.json["regions"].as_array().unwrap()[1..];
    assert_eq!(regions.len(), 10_000);
    for (index, region) in regions.iter().enumerate() {
        assert_eq!(
            (&region["name"], &region["total"]["calls"]),
            (&format!("region {index}").into(), &2.into())
        );
    }
}

#[test]
fn more_threads_than_cpus_racing_to_their_first_call_keep_their_own_counts() {
    let (program, calls): (_, Vec<f64>) = (marked(), (1..=64).map(f64::from).collect());
    let options = format!("-C {} -m -g", eaves_testkit::allowed_cpus()[0]);
    assert_eq!(
        stat(&format!("{options} TIME"), &program, &["many_threads", "64"])
            .per_thread("shared", "calls"),
        calls
    );
    let report = stat(&format!("{FLOPS} --replay"), &program, &["many_threads", "64"]);
    assert_eq!(
        report.per_thread("shared", "flops_dp"),
        calls.iter().map(|calls| 1000.0 * calls).collect::<Vec<_>>()
    );
    assert_eq!(report.total(PROGRAM, "flops_dp"), 12_345.0 + 1000.0 * 64.0 * 65.0 / 2.0);
    // A total's rate comes from the summed count and the time during which any thread worked.
    let active = report.total("shared", "active_seconds");
    assert!(
        (report.total("shared", "dp_rate") * active / report.total("shared", "flops_dp") - 1.0)
            .abs()
            < 1e-9
    );
    assert!(!report.warnings().concat().contains("other threads worked"));
}

#[test]
fn a_process_wide_region_has_waiting_workers_and_passing_threads() {
    for program in [marked(), build("cc", "marked.c", "-O2 -static -ldl")] {
        let report = stat(FLOPS, &program, &["process_wide"]);
        assert_eq!(report.per_thread("all", "flops_dp"), [2.0, 40_000.0, 300.0, 300.0]);
        assert_eq!(report.per_thread("all", "calls"), [2.0, 2.0, 1.0, 1.0]);
        assert_eq!((report.total("all", "calls"), report.ran.stdout.as_str()), (2.0, "40602\n"));
        assert_eq!(report.region("all")["scope"], "process");
    }
}

#[test]
fn a_region_that_misses_other_threads_work_says_so() {
    for options in [FLOPS, "-g OS -m"] {
        let report = stat(options, marked(), &["delegating"]);
        assert!(
            report.warning("eaves_start_process").starts_with("region \"delegates\":"),
            "{:?}",
            report.warnings()
        );
    }
}

#[test]
fn forked_and_execd_children_report_by_themselves() {
    let program = marked();
    assert_eq!(
        stat("-g TIME -m", &program, &["children"]).per_thread("family", "calls"),
        [2.0, 2.0]
    );
    let report = stat(FLOPS, &program, &["children"]);
    assert_eq!(report.per_thread("family", "flops_dp"), [2.0, 23.0]);
    assert_eq!(report.per_thread("around", "flops_dp"), [0.0]);
    assert_eq!(report.warnings(), [""; 0]);
}

#[test]
fn a_loaded_librarys_markers_share_the_programs_regions() {
    let (program, plugin) = (marked(), build("cc", "plugin.c", "-O2 -shared -fPIC"));
    let arguments = ["plugin", plugin.path.to_str().unwrap()];
    assert_eq!(stat("-g TIME -m", &program, &arguments).per_thread("both", "calls"), [4.0]);
    let report = stat(FLOPS, &program, &arguments);
    assert_eq!(
        [report.per_thread("both", "flops_dp"), report.per_thread("host", "flops_dp")],
        [[1002.0]; 2]
    );
}

#[test]
fn each_kind_of_mistake_gets_one_message() {
    let report = stat(FLOPS, marked(), &["mistakes"]);
    assert!(report.warning("stop without a start").contains("\"unstarted\""));
    assert!(report.warning("null or longer").starts_with("4 marker calls"));
    assert_eq!((report.names(), report.warnings().len()), (vec![PROGRAM, "fine"], 2));
    assert_eq!(report.ran.stderr.lines().count(), 2, "with -o, warnings also go to standard error");
}

#[test]
fn a_marker_in_a_signal_handler_is_counted_or_reported() {
    let report = stat("-g TIME -m", marked(), &["interrupted"]);
    let made: Vec<f64> =
        report.ran.stdout.split_whitespace().map(|number| number.parse().unwrap()).collect();
    let ignored: f64 = report.warning("signal handler").split(' ').next().unwrap().parse().unwrap();
    let handled =
        if report.names().contains(&"handler") { report.total("handler", "calls") } else { 0.0 };
    assert_eq!([report.total("main", "calls"), handled + ignored / 2.0], made[..]);
}

#[test]
fn timing_a_known_region_makes_no_system_call() {
    let source =
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    eaves_testkit::need_hardware!(
        source.is_ok_and(|source| source.trim() == "tsc"),
        "a clock that user space can read"
    );
    assert_eq!(
        stat("-g TIME -m", marked(), &["without_system_calls"]).total("hot", "calls"),
        1001.0
    );
}

#[test]
fn a_kill_at_any_moment_leaves_whole_calls() {
    let program = marked();
    for delay in 0..12 {
        let mut stat = Stat::new(FLOPS, &program, &["endless"]);
        let (child, pid) = stat.start();
        std::thread::sleep(std::time::Duration::from_millis(delay));
        send(libc::SIGKILL, pid.parse().unwrap());
        let report = stat.finish(child);
        assert_eq!(report.total("spin", "flops_dp"), 10.0 * report.total("spin", "calls"));
    }
}

#[test]
fn counts_that_the_program_overwrote_are_not_shown() {
    let report = stat(FLOPS, marked(), &["wild_write"]);
    assert!(report.cause(PROGRAM, "flops_dp").contains("overwrote"));
    assert_eq!(report.names(), [PROGRAM]);
}

#[test]
fn markers_that_are_not_there_are_explained() {
    stat("-m", "true", &[]).warning("eaves sdk");
}

#[test]
fn a_fork_without_handlers_does_not_write_to_its_parents_regions() {
    let program = marked();
    assert_eq!(stat("-g TIME -m", &program, &["raw_fork"]).per_thread("both", "calls"), [1.0, 1.0]);
    assert_eq!(stat(FLOPS, &program, &["raw_fork"]).per_thread("both", "flops_dp"), [1.0, 20.0]);
}

#[test]
fn a_missed_stop_says_that_later_calls_are_lost() {
    let report = stat(FLOPS, marked(), &["missed_stop"]);
    assert_eq!(report.total("lost", "calls"), 1.0);
    assert!(report.warning("still open").contains("later calls"));
}
