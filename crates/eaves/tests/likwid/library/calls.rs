//! Tests the C library's topology, timer and counter functions.

use std::collections::HashMap;
use std::process::Command;

use eaves_testkit::{Ran, allowed_cpus, need_software, run};

use super::{build, build_with_prefix, in_prefix, real_library};

const EXPRESSIONS: [&str; 4] = ["N:0", "S0:0@N:0", "E:N:1", "M:scatter"];

#[test]
fn the_topology_is_that_of_likwid_itself_in_every_releases_structs() {
    need_software!(real_library().is_some(), "likwid");
    let shared = |ran: Ran| -> Vec<String> {
        ran.succeeded()
            .stdout
            .lines()
            .filter(|line| !line.starts_with("own"))
            .map(String::from)
            .collect()
    };
    let theirs = build("cc", "map.c", "-llikwid");
    let expected = shared(run(Command::new(&theirs).args(EXPRESSIONS)));
    let swapped =
        run(Command::new(&theirs).args(EXPRESSIONS).env("LD_LIBRARY_PATH", in_prefix("lib")));
    assert!(swapped.stdout.ends_with("own children -1\n"), "{swapped:?}");
    assert_eq!(shared(swapped), expected);
    for minor in [0, 1, 3, 4] {
        let flags = format!("-DEAVES_LIKWID_LAYOUT=5{minor} -l:liblikwid.so.5.{minor}");
        let program = build_with_prefix("cc", "map.c", &flags);
        assert_eq!(shared(run(Command::new(&program).args(EXPRESSIONS))), expected, "5.{minor}");
    }
}

#[test]
fn the_topology_follows_the_programs_mask_and_a_bad_expression_selects_nothing() {
    let (program, cpu) =
        (build_with_prefix("cc", "map.c", "-llikwid"), allowed_cpus().pop().unwrap());
    // Under eaves, the server is not the program's child and has another mask.
    for before in [&[super::EAVES, "stat", "-m", "--"][..], &["env"]] {
        let mut command = Command::new(before[0]);
        command.args(&before[1..]).args(["taskset", "-c", &cpu.to_string()]).arg(&program);
        let ran = run(command.args(["N", "N:0,99999"])).succeeded();
        assert!(ran.stdout.contains(&format!("\nN: {cpu}\nN:0,99999:\n")), "{ran:#?}");
        assert!(ran.stderr.contains("eaves: cpustr_to_cpulist: "));
    }
}

#[test]
fn a_library_with_no_eaves_beside_it_fails_and_says_so() {
    let alone = tempfile::tempdir().unwrap();
    std::fs::create_dir(alone.path().join("lib")).unwrap();
    std::fs::copy(in_prefix("lib/liblikwid.so"), alone.path().join("lib/liblikwid.so.5.2"))
        .unwrap();
    let program = build_with_prefix("cc", "map.c", "-llikwid -Wl,--enable-new-dtags");
    let ran = run(Command::new(&program).env("LD_LIBRARY_PATH", alone.path().join("lib")));
    assert!(ran.status == 1 && ran.stderr.contains("fix: keep bin/eaves"), "{ran:?}");
}

/// What `calls.c` prints, with a user's group whose metric is the CPU's load in per cent.
fn calls(way: &str) -> HashMap<String, f64> {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(home.path().join(".likwid/groups")).unwrap();
    let group = "SHORT Load\nEVENTSET\nPMC0 cpu_seconds\nMETRICS\nLoad [%] 100*PMC0/time\n";
    std::fs::write(home.path().join(".likwid/groups/LOAD.txt"), group).unwrap();
    let program = build_with_prefix("cc", "calls.c", "-llikwid");
    let ran =
        run(Command::new(&program).args([way, "LOAD"]).env("HOME", home.path()).current_dir(&home));
    let pair = |line: &str| {
        line.split_once(' ').map(|(label, value)| (label.into(), value.parse().unwrap()))
    };
    ran.succeeded().stdout.lines().filter_map(pair).collect()
}

/// The program has spun for 0.4 s, which the kernel may count in ticks.
#[track_caller]
fn check_load(found: &HashMap<String, f64>) {
    assert!((0.2..1.1 * found["time"]).contains(&found["total"]), "{found:?}");
    assert!((found["metric"] - 100.0 * found["total"] / found["time"]).abs() < 1e-9, "{found:?}");
}

#[test]
fn a_timer_agrees_with_the_kernels_clock_read_inside_and_outside_it() {
    let found = calls("timers");
    assert!((0.99 * found["least"]..1.01 * found["most"]).contains(&found["timed"]), "{found:?}");
    assert_eq!(found["from_cycles"], found["timed"]);
}

#[test]
fn a_users_group_is_counted_on_a_cpu_and_a_wrong_call_gets_no_figure() {
    let found = calls("counters");
    check_load(&found);
    assert_eq!(found["first"] + found["second"], found["total"]);
    assert_eq!(["init", "group", "stop", "bad_setup"].map(|it| found[it]), [0.0, 0.0, 0.0, -2.0]);
    assert!(["too_early", "no_cpu", "no_group"].iter().all(|&it| found[it] < 0.0), "{found:?}");
    assert!(["unread", "no_event", "no_thread"].iter().all(|&it| found[it].is_nan()), "{found:?}");
}

#[test]
fn a_program_can_measure_its_own_regions_and_read_their_file() {
    let found = calls("markers");
    check_load(&found);
    assert_eq!(
        ["regions", "is_named", "calls", "no_file"].map(|it| found[it]),
        [1.0, 1.0, 2.0, -2.0]
    );
    assert!(found["stray"] < 0.0 && found["got"] == found["total"], "{found:?}");
}

#[test]
fn the_server_is_not_counted_with_a_measured_program() {
    let program = build_with_prefix("cc", "map.c", "-llikwid");
    let ran = run(Command::new(super::EAVES).args(["stat", "--json", "--"]).arg(&program));
    let report: serde_json::Value = serde_json::from_str(&ran.succeeded().stderr).unwrap();
    assert_eq!(report["regions"][0]["threads"].as_array().unwrap().len(), 1);
}
