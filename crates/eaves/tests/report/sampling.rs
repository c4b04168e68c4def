//! Tests both samplers against the kernel's CPU time, which a busy host affects in the same way.

use std::process::Command;

use eaves_testkit::{Built, compile};

use crate::harness::{EAVES, build, eaves};
use crate::reporting::{assert_near, report, report_with, value};

pub fn without_perf_events(forbid: &Built) -> Command {
    let mut command = Command::new(forbid);
    command.arg(EAVES);
    command
}

pub fn forbid() -> Built {
    compile("cc", "count/forbid_perf.c", &[])
}

#[test]
fn times_come_by_ptrace_where_perf_event_open_is_refused() {
    let (forbid, program) = (forbid(), compile("cc", "report/loops.c", &["-O2", "-g"]));
    for (command, method) in [(without_perf_events(&forbid), "ptrace"), (eaves(""), "")] {
        let script = ["-c", "\"$0\" 600; exit 5", program.path.to_str().unwrap()];
        let reported = report_with(command, "sh", &script);
        assert!(
            reported.ran.status == 5
                && reported.json["timing"]["method"].as_str().unwrap().contains(method)
        );
        let sampled: f64 = reported
            .rows("loops")
            .iter()
            .filter_map(|row| row["total"]["values"]["cpu_seconds"].as_f64())
            .sum();
        assert_near(sampled, reported.json["timing"]["user_seconds"].as_f64().unwrap(), 40.0);
        assert!(value(reported.main_loop("triad"), "cpu_seconds") > 0.0);
    }
}

#[test]
fn a_loop_of_threads_in_turn_takes_as_long_as_they_all_did() {
    let (forbid, program) =
        (forbid(), compile("cc", "report/threads.c", &["-O2", "-g", "-pthread"]));
    for (command, scenario) in [
        (eaves(""), ["serial", "200"]),
        (eaves(""), ["locked", "2000"]),
        (without_perf_events(&forbid), ["serial", "20"]),
    ] {
        let reported = report_with(command, &program, &scenario);
        let by_the_kernel = reported.ran.stdout.lines().next().unwrap().parse().unwrap();
        assert_near(value(reported.main_loop("add"), "seconds"), by_the_kernel, 30.0);
    }
}

#[test]
fn a_region_of_threads_in_turn_has_the_ceilings_of_one_core() {
    let reported = report(build("cc", "marked.c", "-O2 -ldl -lrt"), &["overlapping"]);
    let region = reported.rows("regions").iter().find(|row| row["name"] == "locked").unwrap();
    assert_near(value(region, "cores"), 1.0, 1e-6);
    assert_near(value(region, "flop_rate"), 8e6 / value(region, "active_seconds"), 1e-6);
}

#[test]
fn ptrace_makes_no_system_call_fail() {
    let (forbid, program) = (forbid(), compile("cc", "report/polling.c", &["-O2"]));
    let reported = report_with(without_perf_events(&forbid), &program, &[]);
    assert_eq!(reported.ran.stdout, "0 calls failed\n".repeat(2));
}
