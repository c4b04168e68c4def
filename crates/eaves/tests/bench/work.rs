//! Tests that rates are computed from the work that was really executed.

use eaves_testkit::{allowed_cpus, need_hardware, need_tool, run};

use crate::{assert_close, bench, column, eaves, items, json, number};

/// Returns the FLOPs, bytes loaded and bytes stored that instrumentation counts in a whole run.
fn counted(kernel: &str, options: &str, passes: u32) -> [f64; 3] {
    let mut command = eaves();
    command.args([
        "stat",
        "--source",
        "exact",
        "-g",
        "FLOPS_DP,FLOPS_SP,DATA",
        "--json",
        "-o",
        "-",
        "--",
    ]);
    command
        .args([env!("CARGO_BIN_EXE_eaves"), "bench", kernel, "-o", "/dev/null"])
        .args(options.split_whitespace());
    let result = run(command.args(["--passes", &passes.to_string()])).succeeded().stdout_json();
    let value = |name: &str| number(&result["regions"][0]["total"]["values"][name]);
    [value("flops_dp") + value("flops_sp"), value("load_bytes"), value("store_bytes")]
}

#[test]
fn executed_work_equals_arithmetic() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64, for the exact source");
    const ITERATIONS: f64 = 100_003.0 * 1000.0;
    for (kernel, options, each) in [
        ("load", "", [0.0, 8.0, 0.0]),
        ("triad", "--nt --split 2", [2.0, 24.0, 8.0]),
        ("daxpy", "--precision single --isa sse", [2.0, 8.0, 4.0]),
        ("peakflops", "", [48.0, 8.0, 0.0]),
        ("clload", "", [0.0, 8.0, 0.0]),
    ] {
        let [few, many] =
            [1, 1001].map(|passes| counted(kernel, &format!("--length 100003 {options}"), passes));
        for (n, expected) in each.into_iter().enumerate() {
            // The loop reloads its pointers in each pass, and eaves's own work varies a little.
            let found = (many[n] - few[n]) / ITERATIONS;
            assert!(
                (found - expected).abs() < 0.02,
                "{kernel} {options}: {found} and not {expected}"
            );
        }
    }
}

#[test]
fn work_per_iteration_agrees_with_likwid() {
    need_tool!("likwid-bench");
    for kernel in "load store copy update sum ddot daxpy stream triad divide".split(' ') {
        let theirs = run(std::process::Command::new("likwid-bench").args(["-l", kernel])).stdout;
        let field = |name: &str| {
            theirs
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .unwrap()
                .trim()
                .parse::<f64>()
                .unwrap()
        };
        let ours = &json(kernel, "--asm")["per_iteration"];
        assert_eq!(
            [&ours["flops"], &ours["bytes"]].map(number),
            ["Flops per element:", "Bytes per element:"].map(field),
            "{kernel}"
        );
    }
}

#[test]
fn rates_use_the_elements_that_are_touched() {
    // 20,001 bytes hold 1,250 iterations of daxpy, which has 16 bytes of arrays and moves 24.
    let point = &json("daxpy", "--size 20001B --isa scalar --time 1ms")["points"][0];
    assert_eq!(
        (number(&point["groups"][0]["iterations"]), number(&point["bytes"])),
        (1248.0, 1248.0 * 16.0)
    );
    let iterations = number(&point["iterations_per_second"]);
    assert_close(number(&point["bytes_per_second"]), 24.0 * iterations);
    assert_close(number(&point["traffic_bytes_per_second"]), 24.0 * iterations);
    assert_close(number(&point["flops_per_second"]), 2.0 * iterations);
    assert_close(
        number(&point["cycles_per_line"]),
        8.0 * number(&point["clock_hertz"]) / iterations,
    );
    assert!(number(&point["best_bytes_per_second"]) >= number(&point["bytes_per_second"]));
}

#[test]
fn write_allocates_count_only_for_ordinary_stores_beyond_l1() {
    for (options, ratio) in [("--size 2MB", 40.0 / 32.0), ("--size 2MB --nt", 1.0)] {
        let result = json("triad", &format!("{options} --passes 1"));
        assert_close(
            column(&result, "traffic_bytes_per_second")[0] / column(&result, "bytes_per_second")[0],
            ratio,
        );
    }
}

#[test]
fn workgroups_have_their_own_figures_and_a_total() {
    let cpus = allowed_cpus();
    need_hardware!(cpus.len() > 1, "two CPUs");
    let options = "-w N:16KiB:1 -w N:1MiB:1 --time 5ms";
    let point = &json("copy", options)["points"][0];
    let groups = items(&point["groups"]);
    assert_ne!(groups[0]["cpus"], groups[1]["cpus"]);
    assert_eq!(
        [&groups[0], &groups[1], point].map(|part| number(&part["bytes"])),
        [16_384.0, 1_048_576.0, 1_064_960.0]
    );
    assert_close(
        number(&point["bytes_per_second"]),
        groups.iter().map(|group| number(&group["bytes_per_second"])).sum(),
    );
    let csv = bench("copy", &format!("{options} --csv")).succeeded().stdout;
    assert_eq!(
        csv.lines().map(|line| line.split(',').nth(5).unwrap()).collect::<Vec<_>>(),
        ["group", "0", "1", "total"]
    );
}

#[test]
fn a_thread_that_shares_its_cpu_is_flagged() {
    let cpu = allowed_cpus()[0].to_string();
    let mut competitor = eaves()
        .args(["bench", "load", "-C", &cpu, "--size", "4kB", "--time", "60s"])
        .spawn()
        .unwrap();
    let result = bench("load", &format!("-C {cpu} --size 4kB --time 1s"));
    competitor.kill().and_then(|()| competitor.wait()).unwrap();
    assert!(
        result.stdout.contains("preempted") && result.stdout.contains("warning: A disturbed"),
        "{result:?}"
    );
}
