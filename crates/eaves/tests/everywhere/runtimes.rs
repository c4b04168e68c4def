//! Tests that language runtimes keep their output and exit status under every kind of measurement.

use std::ffi::OsStr;
use std::process::Command;

use eaves_testkit::{allowed_cpus, compile, in_repository, need_tool, run};

use crate::{Desk, EAVES};

/// The status with which every workload ends.
const STATUS: i32 = 3;

#[track_caller]
fn behaves_as_natively(workload: &[&dyn AsRef<OsStr>]) {
    let desk = Desk::new();
    let under = |words: &[&OsStr]| {
        let mut words = words.iter().copied().chain(workload.iter().map(|word| word.as_ref()));
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(desk.path("disk")).env("XDG_CONFIG_HOME", "/nonexistent");
        // Spinning threads would only make the test slow.
        run(command.env("OMP_WAIT_POLICY", "passive"))
    };
    let native = under(&[]);
    assert!(native.status == STATUS && native.stdout.starts_with("sum "), "{native:#?}");

    let cpus: Vec<_> = allowed_cpus().iter().take(2).map(u32::to_string).collect();
    let pin = format!("pin -C {}", cpus.join(","));
    let windows = "report -o report.json --machine zen2-epyc-7452";
    let report = &*format!("{windows} --replay");
    // Without perf_event_open, a report samples by ptrace.
    let sandbox = compile("cc", "count/forbid_perf.c", &[]);
    let modes = [
        (None, "stat -o stat.json"),
        (None, "stat -o stat.json -g TIME -m"),
        (None, "stat -o stat.json -g FLOPS_DP --source exact"),
        (None, "stat -o stat.json -g MEM_DP --source exact"),
        (None, "stat -o stat.json -g FLOPS_DP --source exact --replay"),
        (None, &pin),
        (None, report),
        (None, windows),
        (Some(sandbox.as_ref()), windows),
        (None, "stat -o stat.json -g MEM_DP"),
    ];
    for (wrapper, mode) in modes {
        let words = std::iter::once(EAVES).chain(mode.split(' ')).chain(["--"]).map(OsStr::new);
        let ran = under(&Vec::from_iter(wrapper.into_iter().chain(words)));
        let runs = if mode.contains("--replay") { 2 } else { 1 };
        let expected = (STATUS, native.stdout.repeat(runs));
        assert_eq!((ran.status, ran.stdout), expected, "{mode}: {}", ran.stderr);
        if mode.contains("exact") || mode == report {
            let name = if mode == report { "disk/report.json" } else { "disk/stat.json" };
            let result: serde_json::Value = serde_json::from_str(&desk.read(name)).unwrap();
            let flops = result["regions"][0]["total"]["values"]["flops_dp"].as_f64();
            assert!(flops >= Some(40_000.0), "{mode}: {flops:?} FLOPs: {}", ran.stderr);
            assert!(!ran.stderr.contains("the first run ended with"), "{mode}: {}", ran.stderr);
        }
    }
}

fn source(name: &str) -> std::path::PathBuf {
    in_repository("tests/programs/runtimes").join(name)
}

#[test]
fn c() {
    behaves_as_natively(&[&compile("cc", "runtimes/workload.c", &["-O2", "-pthread"])]);
}

#[test]
fn cpp() {
    need_tool!("g++");
    let flags = ["-O2", "-std=c++17", "-pthread"];
    behaves_as_natively(&[&compile("g++", "runtimes/workload.cpp", &flags)]);
}

#[test]
fn fortran() {
    need_tool!("gfortran");
    let flags = ["-O1", "-fno-inline", "-fopenmp", "-no-pie"];
    behaves_as_natively(&[&compile("gfortran", "runtimes/workload.f90", &flags)]);
}

#[test]
fn go() {
    need_tool!("go");
    let dir = tempfile::tempdir().unwrap();
    let program = dir.path().join("workload");
    run(Command::new("go").args(["build", "-o"]).arg(&program).arg(source("workload.go")))
        .succeeded();
    behaves_as_natively(&[&program]);
}

#[test]
fn rust() {
    need_tool!("rustc");
    behaves_as_natively(&[&compile("rustc", "runtimes/workload.rs", &["-O", "--edition=2021"])]);
}

#[test]
fn java() {
    need_tool!("javac");
    let classes = tempfile::tempdir().unwrap();
    run(Command::new("javac").arg("-d").arg(classes.path()).arg(source("Workload.java")))
        .succeeded();
    behaves_as_natively(&[&"java", &"-cp", &classes.path(), &"Workload"]);
}

#[test]
fn node() {
    need_tool!("node");
    behaves_as_natively(&[&"node", &source("workload.js")]);
}

#[test]
fn python() {
    let python = eaves_testkit::python_with("signal");
    eaves_testkit::need_software!(python.is_some(), "python3");
    behaves_as_natively(&[&python.unwrap(), &source("workload.py")]);
}
