//! Tests reports from one run: its estimates, its options, and that the program notices nothing.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use eaves_testkit::{Built, compile, run};
use serde_json::Value;

use crate::harness::{PROGRAM, build, eaves, stat};
use crate::reporting::{Reported, assert_near, report_by, small_machine, value};
use crate::sampling::{forbid, without_perf_events};

const ROUNDS: &str = "2000000";
/// The iterations of each loop of `phases.c`.
const ITERATIONS: f64 = 2e9;
/// On a busy host the windows see little. The accuracy on a quiet one is a benchmark.
const PERCENT: f64 = 20.0;

fn phases(flags: &str) -> Built {
    build("cc", "../windows/phases.c", &format!("-O1 -g {flags}"))
}

fn restless() -> Built {
    compile("cc", "windows/restless.c", &["-O2", "-pthread", "-ldl"])
}

fn windows(reported: &Reported) -> u64 {
    reported.json["timing"]["windows"]["count"].as_u64().unwrap()
}

#[test]
fn one_run_estimates_each_phase_also_of_a_static_program_and_without_perf_events() {
    let forbid = forbid();
    for (command, flags) in [(eaves(""), ""), (without_perf_events(&forbid), "-static")] {
        let reported = report_by(command, &[], phases(flags), &[ROUNDS]);
        assert_eq!((reported.ran.status, &*reported.ran.stdout), (0, "done\n"));
        // The loops load and store 32 and 24 bytes in an iteration.
        for (name, flops, bytes) in [("multiply", 2.0, 32.0), ("add", 1.0, 24.0)] {
            let row = reported.main_loop(name);
            // Samples by ptrace follow the elapsed time, so there the host's load would decide this.
            if reported.json["timing"]["method"] != "ptrace" {
                assert_near(value(row, "flops_dp"), flops * ITERATIONS, PERCENT);
            }
            assert_near(value(row, "l1_bytes") / value(row, "flops_dp"), bytes / flops, 1.0);
            assert_eq!(row["origin"]["flop_rate"], "estimated");
            assert!(row["error"]["flop_rate"].as_f64() > Some(0.0), "{row:#}");
        }
        let page = std::fs::read_to_string(reported.dir.path().join("report.html")).unwrap();
        assert!(reported.ran.stderr.contains('±') && page.contains('±'));
    }
}

#[test]
fn a_tight_loop_with_short_runs_is_counted_and_keeps_its_registers_and_its_red_zone() {
    let program = compile("cc", "windows/short_runs.c", &["-O1"]);
    let reported = report_by(eaves(""), &[], program, &["8000"]);
    assert_eq!(reported.ran.stdout, format!("{ITERATIONS}\n"));
    assert_near(value(reported.main_loop("add_up"), "flops_dp"), ITERATIONS, PERCENT);
}

#[test]
fn a_loop_is_counted_although_its_samples_skid_into_the_function_that_it_calls() {
    let program = compile("cc", "report/scalar_loops.c", &["-O3", "-DCALL", "-lm"]);
    let reported = report_by(eaves(""), &[], program, &[]);
    // Each iteration does 10 FLOPs in the loop, and 7 in the function.
    let flops = |name| {
        value(reported.rows("functions").iter().find(|it| it["name"] == name).unwrap(), "flops_dp")
    };
    assert_near(flops("kernel"), 10.0 * 993.0 * 300_000.0, PERCENT);
    assert_near(flops("weight"), 7.0 * 993.0 * 300_000.0, PERCENT);
}

#[test]
fn stat_estimates_traffic_and_rates_for_each_region_in_one_run() {
    let report = stat("-m -g MEM_DP", phases(""), &[ROUNDS]);
    assert_eq!((&report.json["runs"], &*report.ran.stdout), (&1.into(), "done\n"));
    for (region, flops) in [("multiply", 2.0), ("add", 1.0), (PROGRAM, 3.0)] {
        assert_near(report.total(region, "flops_dp"), flops * ITERATIONS, PERCENT);
        assert_eq!(report.region(region)["origin"]["dp_rate"], "estimated");
    }
}

#[test]
fn the_loops_of_generated_code_are_told_apart() {
    let program = compile("cc", "windows/generated.c", &["-O1"]);
    let reported = report_by(eaves(""), &[], program, &[]);
    // The multiplications take longer, and are 2 of 4 instructions. The addition is 1 of 3.
    for (row, flops_per_instruction) in reported.rows("loops").iter().zip([2.0 / 4.0, 1.0 / 3.0]) {
        assert_eq!(
            (&row["scope"], &row["place"]["module"]),
            (&"loop".into(), &"[generated]".into())
        );
        if let Some(instructions) = row["total"]["values"]["instructions"].as_f64() {
            assert_near(value(row, "flops") / instructions, flops_per_instruction, 1.0);
        }
    }
    assert_eq!(reported.rows("functions")[0]["name"], "(generated code)");
}

#[test]
fn a_report_can_cover_one_region_or_only_times() {
    let program = phases("");
    let of_region = report_by(eaves(""), &["--region", "add"], &program, &[ROUNDS]);
    assert!(value(of_region.main_loop("add"), "time_share") > 90.0, "{}", of_region.ran.stderr);

    let times = report_by(eaves(""), &["--times-only"], &program, &["200000"]);
    let row = times.rows("loops").iter().find(|row| row["name"] == "multiply").unwrap();
    assert!(value(row, "cpu_seconds") > 0.0);
    assert_eq!((windows(&times), &row["total"]["values"]["flops"]), (0, &Value::Null));
    assert!(times.ran.stderr.contains("leave --times-only out"), "{}", times.ran.stderr);
}

#[test]
fn a_program_without_samples_has_its_elapsed_time() {
    let reported = report_by(eaves(""), &["--times-only"], "sleep", &["0.2"]);
    assert!(value(&reported.rows("regions")[0], "seconds") > 0.19, "{}", reported.ran.stderr);
}

#[test]
fn a_report_on_a_part_that_never_came_says_so() {
    for (options, words) in [(["--region", "other"], "\"other\""), (["--delay", "1h"], "--delay")] {
        let reported = report_by(eaves(""), &options, phases(""), &["1000"]);
        assert_eq!(reported.ran.stdout, "done\n");
        assert!(reported.json["warnings"].to_string().replace('\\', "").contains(words));
    }
}

#[test]
fn sleeps_signals_faults_forks_and_generated_code_are_as_they_are_natively() {
    let program = restless();
    let native = run(Command::new(&program).arg("300"));
    assert!(native.status == 3 && native.stdout.ends_with(" 0 failures\n"), "{native:#?}");
    let reported = report_by(eaves(""), &[], &program, &["300"]);
    assert_eq!((reported.ran.status, &reported.ran.stdout), (3, &native.stdout));
    assert!(windows(&reported) > 0, "{}", reported.ran.stderr);
}

fn transfers() -> Built {
    compile("cc", "windows/transfers.c", &["-O1", "-pthread"])
}

#[test]
fn no_stop_cuts_a_read_or_a_write_short() {
    let (program, forbid) = (transfers(), forbid());
    for command in [eaves(""), without_perf_events(&forbid)] {
        assert_eq!(report_by(command, &[], &program, &[]).ran.stdout, "0 failures\n");
    }
}

#[test]
fn a_program_that_stays_in_the_kernel_has_finite_times_without_perf_events() {
    let (program, forbid) = (compile("cc", "windows/in_kernel.c", &["-O1"]), forbid());
    let reported = report_by(without_perf_events(&forbid), &[], &program, &[]);
    let seconds = |name: &str| reported.json["time"][name].as_f64().unwrap();
    assert!(seconds("computing_seconds") < seconds("thread_seconds"), "{:#?}", reported.ran);
}

/// `restless.c`, running until it is told to stop.
struct Server {
    child: Child,
    output: BufReader<ChildStdout>,
    dir: tempfile::TempDir,
    _program: Built,
}

impl Server {
    fn start() -> Self {
        let (program, dir) = (restless(), tempfile::tempdir().unwrap());
        let mut command = Command::new(&program);
        let mut child = command.arg("0").current_dir(&dir).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        Self { child, output, dir, _program: program }
    }

    fn report(&self, options: &str) -> Command {
        let mut command = eaves(&format!("report --pid {} {options} --machine", self.child.id()));
        command.arg(small_machine());
        command
    }

    /// A thread in a window blocks its signals, which this one never does otherwise for long.
    fn is_in_window(&self) -> bool {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        !status.contains("TracerPid:\t0\n") && status.contains("SigBlk:\tffff")
    }

    #[track_caller]
    fn stop(&mut self) -> String {
        std::fs::write(self.dir.path().join("stop"), "").unwrap();
        let mut output = String::new();
        self.output.read_to_string(&mut output).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(3), "{output}");
        assert!(output.starts_with("sum ") && output.contains(" 0 failures\n"), "{output}");
        output
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn may_attach() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    nix::unistd::geteuid().is_root() || scope.map_or(true, |it| it.trim() == "0")
}

#[test]
fn a_running_process_gets_a_report_and_is_left_as_it_was() {
    eaves_testkit::need_software!(may_attach(), "the right to trace another process");
    let mut server = Server::start();
    let json = run(&mut server.report("--duration 2s --json -o -")).succeeded().stdout_json();
    assert!(json["timing"]["windows"]["count"].as_u64() > Some(0), "{json:#}");
    assert_eq!(json["loops"][0]["name"], "work");
    assert!(server.stop().ends_with("same code\n"));
}

#[test]
fn a_process_runs_on_if_eaves_is_killed_in_a_window() {
    eaves_testkit::need_software!(may_attach(), "the right to trace another process");
    let mut server = Server::start();
    for _ in 0..5 {
        let mut eaves = server.report("").stderr(Stdio::null()).spawn().unwrap();
        let start = Instant::now();
        while !server.is_in_window() && start.elapsed() < Duration::from_secs(120) {
            std::thread::sleep(Duration::from_micros(200));
        }
        eaves.kill().and_then(|()| eaves.wait()).unwrap();
        assert!(start.elapsed() < Duration::from_secs(120), "there was no window");
    }
    server.stop();
}
