//! Checks simulated traffic against analytic expectations, and against Cachegrind.

use std::process::Command;

use eaves_testkit::{Built, compile, has_cpu_flag, need_hardware, need_tool, run};

use crate::harness::{PROGRAM, Report, Stat, build, stat};
use crate::reporting::{assert_near, small_machine};

/// How often `kernels.c` runs its region.
const REPEATS: f64 = 4.0;
const MIB: f64 = 1024.0 * 1024.0;
const LEVELS: [&str; 3] = ["l2_bytes", "l3_bytes", "mem_bytes"];

fn kernels(flags: &str) -> Built {
    build("cc", "../cache/kernels.c", &format!("{flags} -pthread"))
}

fn options(more: &str) -> String {
    format!(
        "-m -g L2,L3,MEM_DP,CACHE --source exact --machine {} {more}",
        small_machine().display()
    )
}

fn simulate(program: &Built, arguments: &str) -> Report {
    stat(&options(""), program, &arguments.split(' ').collect::<Vec<_>>())
}

/// Checks the bytes per iteration at each level. Where none are expected, it allows for the few
/// lines that the markers touch.
#[track_caller]
fn assert_traffic(report: &Report, iterations: f64, expected: [f64; 3], percent: f64) {
    let found = LEVELS.map(|level| report.total("kernel", level) / (REPEATS * iterations));
    let fits = |(found, expected): (f64, f64)| {
        (found - expected).abs() <= (expected * percent / 100.0).max(0.3)
    };
    assert!(
        found.into_iter().zip(expected).all(fits),
        "{found:?}, not {expected:?}: {}",
        report.json["command"]
    );
}

#[test]
fn a_triad_moves_40_bytes_down_to_the_level_that_holds_it() {
    for flags in ["-O0", "-O1", "-O3 -march=native"] {
        let program = kernels(flags);
        for (n, expected) in [
            (512, [0.0; 3]),
            (4096, [40.0, 0.0, 0.0]),
            (32768, [40.0, 40.0, 0.0]),
            (400_000, [40.0; 3]),
        ] {
            assert_traffic(&simulate(&program, &format!("triad {n}")), n.into(), expected, 2.0);
        }
    }
}

#[test]
fn each_kind_of_access_moves_its_own_lines() {
    let program = kernels("-O2");
    for (kernel, expected) in [
        ("triad_nt", [24.0, 24.0, 32.0]),
        ("update", [16.0; 3]),
        ("string_copy", [16.0; 3]),
        ("string_copy_backwards", [16.0; 3]),
        ("string_search", [0.0; 3]),
    ] {
        assert_traffic(&simulate(&program, &format!("{kernel} 1000000")), 1e6, expected, 2.0);
    }
}

#[test]
fn gathers_and_masked_loads_touch_their_active_lanes_only() {
    need_hardware!(has_cpu_flag("avx2"), "AVX2");
    let program = kernels("-O2");
    assert_traffic(&simulate(&program, "gather 2000000"), 2e6, [6.0; 3], 2.0);
    assert_traffic(&simulate(&program, "masked 2000000"), 2e6, [4.0; 3], 2.0);
}

#[test]
fn avx512_scatters_and_masked_loads_touch_their_active_lanes_only() {
    need_hardware!(has_cpu_flag("avx512f"), "AVX-512");
    let program = kernels("-O2");
    assert_traffic(&simulate(&program, "scatter_512 2000000"), 2e6, [12.0; 3], 2.0);
    assert_traffic(&simulate(&program, "masked_512 2000000"), 2e6, [4.0; 3], 2.0);
}

/// If the layer condition holds, each point loads one new value and stores one, which moves 24 bytes.
/// Otherwise two more rows are reloaded, which makes 40. The condition needs room for four rows,
/// including the one that is written.
#[test]
fn a_2d_stencil_follows_each_layer_condition() {
    for flags in ["-O1", "-O3 -march=native"] {
        let program = kernels(flags);
        for (n, m, expected) in [
            (900, 1500, [24.0; 3]),
            (1500, 900, [40.0, 24.0, 24.0]),
            (7000, 200, [40.0, 24.0, 24.0]),
            (12_000, 120, [40.0, 40.0, 24.0]),
            (70_000, 40, [40.0, 40.0, 24.0]),
            (120_000, 20, [40.0; 3]),
        ] {
            let report = simulate(&program, &format!("stencil_2d {n} {m}"));
            assert_traffic(&report, f64::from((n - 2) * (m - 2)), expected, 5.0);
        }
    }
}

/// A point moves 24 bytes if four planes fit, 40 if only six rows fit, and 56 otherwise.
#[test]
fn a_3d_stencil_follows_each_layer_condition() {
    let program = kernels("-O3 -march=native");
    for (n, m, k, expected) in [
        (80, 80, 100, [40.0, 24.0, 24.0]),
        (120, 120, 60, [40.0, 40.0, 24.0]),
        (260, 260, 40, [40.0, 40.0, 24.0]),
        (400, 400, 12, [40.0; 3]),
        (1100, 150, 12, [56.0, 40.0, 40.0]),
        (9000, 40, 8, [56.0, 56.0, 40.0]),
    ] {
        let report = simulate(&program, &format!("stencil_3d {n} {m} {k}"));
        // Whole rows are transferred, including their two boundary points.
        assert_traffic(&report, f64::from(n * (m - 2) * (k - 2)), expected, 5.0);
    }
}

#[test]
fn a_victim_cache_takes_clean_lines_too() {
    let victim = std::fs::read_to_string(small_machine())
        .unwrap()
        .replace("ways = 20,", "ways = 20, victim = true,");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, victim).unwrap();
    let options = format!("-m -g L2,L3,MEM --source exact --machine {}", file.path().display());
    assert_traffic(
        &stat(&options, kernels("-O2"), &["triad", "400000"]),
        4e5,
        [40.0, 64.0, 40.0],
        2.0,
    );
}

#[test]
fn two_threads_compete_for_the_level_that_they_share() {
    // Each thread's 2 MiB fit alone. Their accesses interleave by chance, so some hits remain.
    let program = kernels("-O2");
    assert_traffic(&simulate(&program, "triad 65000"), 65e3, [40.0, 40.0, 0.0], 2.0);
    let pair = Stat::new(&options(""), &program, &["triad", "65000"])
        .env("TWO_THREADS", "1")
        .run()
        .succeeded();
    for bytes in pair.per_thread("kernel", "l3_bytes") {
        assert_near(bytes, REPEATS * 40.0 * 65e3, 2.0);
    }
    assert!(pair.total("kernel", "mem_bytes") > 0.3 * pair.total("kernel", "l3_bytes"));
}

/// Two cores of the machine share an L3, so the second worker finds the first's lines there.
#[test]
fn idle_threads_and_launchers_take_no_place_in_a_shared_cache() {
    let program = build("cc", "../cache/idle.c", "-O2 -pthread");
    let path = program.path.to_str().unwrap();
    for report in [
        stat(&options(""), &program, &["0"]),
        stat(&options(""), &program, &["1"]),
        stat(&options(""), "sh", &["-c", "\"$0\" 2; :", path]),
    ] {
        let read = ["first", "second", "third"].map(|it| report.total(it, "mem_read_bytes") / MIB);
        assert_eq!(
            read.map(|mib| (100.0 * mib).round()),
            [100.0, 0.0, 100.0],
            "{}",
            report.json["command"]
        );
    }
}

#[test]
fn arrays_a_large_power_of_two_apart_do_not_alias() {
    let program = build("cc", "../cache/far_apart.c", "-O2");
    for bits in ["37", "40", "44"] {
        let report = stat(&options(""), &program, &[bits]);
        assert_near(report.total("sweep", "mem_read_bytes"), 2.0 * MIB, 1.0);
        assert_near(report.total("scattered", "l2_load_bytes"), 2.0 * MIB, 2.0);
        assert!(report.total("scattered", "mem_read_bytes") < 0.01 * MIB);
    }
}

#[test]
fn a_loop_or_a_string_instruction_that_faults_keeps_its_traffic() {
    let program = build("cc", "../cache/cut_short.c", "-O2 -pthread");
    for kind in ["loop", "string"] {
        let report = stat(&options(""), &program, &[kind, "16777216"]);
        assert_near(report.total("write", "l2_evict_bytes"), 16.0 * MIB, 1.0);
    }
    let resumed = stat("-g DATA -m --source exact", &program, &["string", "16777216"]);
    assert_near(resumed.total("write", "store_bytes"), 16.0 * MIB, 0.1);
    let arguments = ["loop", "16777216"];
    let reported = crate::reporting::report(&program, &arguments);
    let values = &reported.main_loop("write_in_loop")["total"]["values"];
    assert_near(values["l1_bytes"].as_f64().unwrap(), 16.0 * MIB, 1.0);
    assert_near(values["l2_bytes"].as_f64().unwrap(), 2.0 * 16.0 * MIB, 1.0);
}

#[test]
fn a_thread_that_crashes_or_is_ended_by_another_keeps_its_traffic() {
    let program = build("cc", "../cache/cut_short.c", "-O2 -pthread");
    let crashed = Stat::new(&options(""), &program, &["crash", "16777216"]).run();
    assert_eq!(crashed.json["exit"]["signal"], libc::SIGSEGV);
    assert_near(crashed.total(PROGRAM, "l2_evict_bytes"), 16.0 * MIB, 2.0);
    // The thread does less than one batch of work.
    let ended = stat(&options(""), &program, &["spin", "204800"]);
    assert_near(ended.per_thread(PROGRAM, "l2_load_bytes")[1], 204_800.0, 5.0);
}

/// Each region follows a sweep of 4 million lines, and is a small part of the run.
#[test]
fn small_and_strided_regions_of_a_long_run_have_their_own_traffic() {
    let program = build("cc", "../cache/regions.c", "-O2");
    for (more, offset) in [("", "0"), ("", "32"), ("--all-sets", "8")] {
        let report = stat(&options(more), &program, &[offset]);
        assert_eq!(report.json["simulation"]["sampled"], false);
        for (region, figure, lines) in [
            ("column", "mem_read_bytes", 8000.0),
            ("column", "mem_write_bytes", 0.0),
            ("short calls", "mem_read_bytes", 3.0 * 1000.0),
            ("reuse", "l3_load_bytes", 2000.0),
            ("reuse", "mem_read_bytes", 0.0),
            ("written column", "mem_write_bytes", 8000.0),
            ("one set", "l3_load_bytes", 12.0 * 1000.0),
            ("one set", "mem_read_bytes", 12.0),
        ] {
            // The markers touch a few lines, and a few dirty ones stay behind in the caches.
            let found = report.total(region, figure) / 64.0;
            let allowed = 20.0 + 0.03 * lines;
            assert!((found - lines).abs() <= allowed, "{region}: {found} lines of {figure}");
        }
    }
}

/// Each column lies in one set of L2.
#[test]
fn a_column_walk_misses_every_level() {
    let program = kernels("-O2");
    for column in 1..=3 {
        let report = simulate(&program, &format!("column 2000 4096 {column}"));
        assert_traffic(&report, 500.0 * 2000.0, [64.0; 3], 2.0);
    }
}

#[test]
fn figures_are_marked_and_rates_need_a_native_run() {
    let program = kernels("-O2");
    let once = simulate(&program, "triad 400000");
    assert_eq!(once.region("kernel")["origin"]["mem_bytes"], "simulated");
    assert_eq!(once.total("kernel", "flops_dp"), REPEATS * 2.0 * 4e5);
    assert!(once.cause("kernel", "mem_bandwidth").contains("simulation slows"));
    let twice = stat(&options("--replay"), &program, &["triad", "400000"]);
    assert_near(
        twice.total("kernel", "mem_bandwidth") * twice.total("kernel", "seconds"),
        REPEATS * 40.0 * 4e5,
        2.0,
    );
}

#[test]
fn the_program_is_not_disturbed() {
    let scenario = |source: &str, flags: &str, arguments: &[&str]| {
        stat(&options(""), build("cc", source, flags), arguments)
    };
    // Each of these checks its own registers or sums.
    scenario(
        "signals.c",
        "-O2 -mno-red-zone",
        &[if has_cpu_flag("avx2") { "avx2" } else { "sse" }],
    );
    assert_eq!(
        scenario("unmarked.c", "-O2 -pthread", &["family"]).total(PROGRAM, "flops_dp"),
        11_000.0
    );
    // A signal must reach a loop that leaves its block only to run the simulation.
    scenario("../cache/interrupted.c", "-O2", &[]);
    scenario("../cache/aligned.c", "-O2", &[]);
    let warnings = scenario("../cache/faults.c", "-O2", &[]).json["warnings"].to_string();
    assert!(warnings.contains("SIGSEGV, 16 in all"), "{warnings}");
}

#[test]
fn waiting_can_be_left_out() {
    let program = compile("cc", "cache/waiting.c", &["-O2", "-fopenmp"]);
    let loads = |options: &str, pause: &str| {
        let stat = Stat::new(&format!("-g DATA {options}"), &program, &[pause])
            .env("OMP_WAIT_POLICY", "active");
        stat.run().succeeded().total(PROGRAM, "loads")
    };
    assert!(loads("", "200000") > 2.0 * loads("", "100001").min(loads("--skip-waiting", "100001")));
    assert_near(loads("--skip-waiting", "200000"), loads("--skip-waiting", "100001"), 0.5);
}

/// Cachegrind has two levels, no write-backs, and counts an access that spans two lines once.
#[test]
fn misses_agree_with_cachegrind() {
    need_tool!("valgrind");
    let dir = tempfile::tempdir().unwrap();
    let two_levels: String = std::fs::read_to_string(small_machine())
        .unwrap()
        .lines()
        .filter(|line| !line.contains("level = 3") && !line.contains("\"L3\""))
        .flat_map(|line| [line, "\n"])
        .collect();
    std::fs::write(dir.path().join("two.toml"), two_levels).unwrap();
    let program = compile("cc", "cache/scalar.c", &["-O1", "-static"]);
    for workload in ["matmul", "sort", "hash"] {
        let ours = stat(
            &format!("-g CACHE --source exact --machine {}/two.toml", dir.path().display()),
            &program,
            &[workload, "1"],
        );
        let mut valgrind = Command::new("valgrind");
        valgrind.args([
            "--tool=cachegrind",
            "--cache-sim=yes",
            "--D1=32768,8,64",
            "--LL=262144,8,64",
            "--cachegrind-out-file=/dev/null",
        ]);
        let summary = run(valgrind.arg(&program).args([workload, "1"])).succeeded().stderr;
        for (figure, label) in [("l1_misses", "D1  misses:"), ("l2_misses", "LLd misses:")] {
            let theirs = summary.split(label).nth(1).unwrap().split_whitespace().next().unwrap();
            println!("{workload} {figure}: {} and {theirs}", ours.total(PROGRAM, figure));
            assert_near(ours.total(PROGRAM, figure), theirs.replace(',', "").parse().unwrap(), 1.0);
        }
        assert!(ours.cause(PROGRAM, "l3_misses").contains("no such level"));
    }
}
