//! Tests of the `os` source, and of the fallbacks when there are no hardware counters.

use std::process::Command;

use eaves_testkit::{allowed_cpus, compile, need_hardware, run};

use crate::harness::{EAVES, PROGRAM, Report, build, eaves, marked, stat, unmarked};

/// The program's second thread makes 1,000 faults and 20 sleeps, and computes for 0.1 s.
fn assert_the_worker_is_counted(report: &Report) {
    for (figure, least, most) in [
        ("page_faults", 1000.0, 1100.0),
        ("context_switches", 20.0, f64::MAX),
        ("cpu_seconds", 0.1, 0.2),
    ] {
        let (threads, total) = (report.per_thread(PROGRAM, figure), report.total(PROGRAM, figure));
        assert!(
            (least..most).contains(&threads[1]) && total >= threads[1],
            "{figure}: {threads:?} of {total}"
        );
        assert_eq!(report.region(PROGRAM)["origin"][figure], "measured");
    }
    assert!(report.per_thread(PROGRAM, "cpu_seconds")[0] < 0.05);
    assert!(report.total(PROGRAM, "seconds") >= 0.1);
}

#[test]
fn each_thread_has_its_own_time_faults_and_switches() {
    let program = unmarked(&[]);
    for place in ["kernel", "destructor", "unwaited"] {
        assert_the_worker_is_counted(&stat("-g OS", &program, &[place]));
    }
}

#[test]
fn kernel_counts_work_where_perf_event_open_is_forbidden() {
    let (sandbox, program) = (compile("cc", "count/forbid_perf.c", &[]), unmarked(&[]));
    let ran = run(Command::new(&sandbox)
        .args([EAVES, "stat", "-g", "OS,CPI", "--source", "pmu", "--json", "-o", "-"])
        .arg(&program)
        .arg("kernel"));
    let report = Report { json: ran.stdout_json(), ran }.succeeded();
    assert_the_worker_is_counted(&report);
    report.cause(PROGRAM, "cpi");
    assert_eq!(report.region(PROGRAM)["origin"]["cycles"], "unavailable");
}

#[test]
fn a_region_counts_its_migrations() {
    let cpus = allowed_cpus();
    need_hardware!(cpus.len() >= 2, "two CPUs");
    need_hardware!(
        std::path::Path::new("/proc/self/sched").exists(),
        "a kernel with /proc/PID/sched"
    );
    let [first, second] = [cpus[0], cpus[1]].map(|cpu| cpu.to_string());
    let report = stat(&format!("-g OS -m -C {first}"), marked(), &["migrating", &first, &second]);
    assert_eq!(
        [report.total("hops", "migrations"), report.total("stays", "migrations")],
        [10.0, 0.0]
    );
    assert_eq!(report.region("stays")["threads"][0]["cpu"], cpus[0]);
}

#[test]
fn a_thread_in_a_short_region_keeps_at_most_one_cpu_busy() {
    let busy = stat("-g OS -m", marked(), &["shapes"]).total("inner", "cpus_busy");
    assert!(busy > 0.0 && busy <= 1.0 + 1e-9, "{busy}");
}

#[test]
fn the_children_of_a_shell_are_reported_as_threads() {
    let program = unmarked(&[]);
    let report = stat(
        "-g OS",
        "sh",
        &["-c", "\"$0\" kernel; \"$0\" kernel; true", program.path.to_str().unwrap()],
    );
    let busy =
        report.per_thread(PROGRAM, "cpu_seconds").into_iter().filter(|&seconds| seconds >= 0.1);
    assert_eq!((busy.count(), report.per_thread(PROGRAM, "seconds").len()), (2, 5));
}

#[test]
fn a_static_program_gets_only_totals_and_a_warning() {
    let report = stat("-g OS", unmarked(&["-static"]), &["kernel"]);
    assert!(report.total(PROGRAM, "page_faults") >= 1000.0);
    assert_eq!(report.per_thread(PROGRAM, "page_faults"), [0.0; 0]);
    // Only the first thread's are known, and they are not the program's.
    assert!(report.cause(PROGRAM, "migrations").contains("did not see"));
    report.warning("static program");
}

#[test]
fn a_static_programs_process_wide_region_needs_the_static_flags() {
    let plain = stat("-g OS -m", build("cc", "marked.c", "-O2 -static -ldl"), &["process_wide"]);
    assert!(plain.cause("all", "cpu_seconds").contains("did not see"));

    let flags = run(&mut eaves("sdk --libs --static")).succeeded().stdout;
    for program in [marked(), build("cc", "marked.c", &format!("-O2 -static {flags} -ldl"))] {
        let report = stat("-g OS -m", program, &["process_wide"]);
        assert_eq!(report.per_thread("all", "calls"), [2.0, 2.0, 1.0, 1.0]);
        assert!(report.per_thread("all", "cpu_seconds").iter().all(|&seconds| seconds > 0.0));
    }
}

#[test]
fn a_quantity_that_the_source_lacks_is_unavailable_and_not_zero() {
    let report = stat("-g FLOPS_DP --source os", "true", &[]);
    assert_eq!(report.cause(PROGRAM, "dp_rate"), report.cause(PROGRAM, "flops_dp"));
    assert_eq!(report.region(PROGRAM)["origin"]["seconds"], "measured");
}

#[test]
fn hardware_counters_agree_with_the_known_count() {
    let program = build("cc", "triad.c", "-O2 -fno-tree-vectorize");
    let [short, long] = ["1000000", "3000000"]
        .map(|elements| stat("-g CPI -m --source pmu", &program, &[elements]));
    need_hardware!(short.json["figures"]["instructions"]["source"] == "pmu", "hardware counters");
    // Three loads or load-operations, a store, and the loop's own two to five.
    let each = (long.total("triad", "instructions") - short.total("triad", "instructions")) / 2e6;
    assert!((6.0..10.0).contains(&each.round()) && (each - each.round()).abs() < 0.05, "{each}");
}

#[test]
fn a_process_wide_region_counts_c11_threads_and_has_no_total_if_threads_are_missed() {
    let report = stat("-g OS -m", marked(), &["other_threads"]);
    assert!(report.total("c11", "cpu_seconds") >= 0.05);
    assert!(report.cause("timer", "cpu_seconds").contains("did not see"));
}

#[test]
fn seconds_per_call_is_averaged_over_threads() {
    let report = stat("-g TIME -m", marked(), &["taking_turns"]);
    let mean = report.per_thread("worker", "seconds").iter().sum::<f64>() / 2.0;
    assert!((report.total("worker", "seconds_per_call") / mean - 1.0).abs() < 1e-9);
    assert_eq!(report.total(PROGRAM, "seconds_per_call"), report.total(PROGRAM, "seconds"));
}

#[test]
fn a_total_rate_is_over_the_time_during_which_any_thread_was_in_the_region() {
    let (program, options) = (marked(), "-g FLOPS_DP -m --replay");
    let one_by_one = stat(options, &program, &["taking_turns"]);
    let report = stat(options, &program, &["overlapping"]);
    let close = |a: f64, b: f64| assert!((a / b - 1.0).abs() < 1e-9, "{a} is not {b}");
    for (report, region) in
        [(&one_by_one, "worker"), (&report, "locked"), (&report, "forked"), (&report, "children")]
    {
        let threads = report.per_thread(region, "seconds");
        close(report.total(region, "seconds"), threads.iter().copied().fold(0.0, f64::max));
        close(report.total(region, "active_seconds"), threads.iter().sum());
        let flops = report.total(region, "flops_dp");
        close(report.total(region, "dp_rate"), flops / threads.iter().sum::<f64>());
    }
    let active = report.total("together", "active_seconds");
    let sum: f64 = report.per_thread("together", "seconds").iter().sum();
    assert!(report.total("together", "seconds") <= active && active <= sum - 0.02);
    assert!(active <= report.total("enclosing", "seconds"));
}

#[test]
fn counting_adds_little_to_what_mlockall_must_lock() {
    let program = marked();
    let kibibytes = |ran: eaves_testkit::Ran| ran.stdout.trim().parse::<u64>().unwrap();
    let native = eaves_testkit::run(std::process::Command::new(&program).arg("address_space"));
    let native = kibibytes(native.succeeded());
    for options in ["", "-m -g OS"] {
        let counted = kibibytes(stat(options, &program, &["address_space"]).ran);
        // A quarter of the usual `ulimit -l`.
        assert!(counted < native + 2048, "{counted} KiB against {native} with {options:?}");
    }
}

#[test]
fn a_program_with_address_sanitizer_starts() {
    let program =
        eaves_testkit::try_compile("cc", "count/unmarked.c", &["-fsanitize=address", "-pthread"]);
    eaves_testkit::need_software!(program.is_ok(), "AddressSanitizer");
    assert_eq!(stat("-g OS", program.unwrap(), &["1"]).per_thread(PROGRAM, "calls"), [1.0]);
}

#[test]
fn every_preloaded_library_works_with_another_c_library() {
    eaves_testkit::need_tool!("musl-gcc");
    // Its loader ends a program whose preload names a function that it lacks.
    let program = eaves_testkit::compile("musl-gcc", "report/threads.c", &["-DADDITIONS=1000"]);
    for scenario in ["pairs", "forked"] {
        let report = stat("-m -C N:0 -g OS", &program, &[scenario, "2"]);
        assert_eq!(report.per_thread(PROGRAM, "calls"), [1.0; 3]);
    }
}
