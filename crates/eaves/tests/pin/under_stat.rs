//! `stat` places threads exactly as `pin` does, whatever it counts with.

use std::collections::BTreeSet;
use std::process::Command;

use eaves_testkit::{Built, need_hardware, need_software, run, try_compile};

use crate::{eaves, list, need_two_cpus, pin, reports, steps};

fn stat(options: &[&str], program: &Built) -> Command {
    let mut command = eaves();
    command.args(["stat", "-C", &list().join(",")]).args(options).arg("--").arg(program);
    command
}

fn check_source(source: &[&str]) {
    let built = [
        ("cc", "steps.c", &["-pthread", "-ldl"][..]),
        ("gcc", "steps.c", &["-fopenmp", "-ldl"]),
        ("clang", "steps.c", &["-fopenmp", "-ldl"]),
        ("gcc", "openmp.c", &["-fopenmp", "-static"]),
        ("g++", "tbb.cpp", &["-pthread", "-ltbb"]),
    ]
    .map(|(compiler, file, flags)| try_compile(compiler, &format!("placement/{file}"), flags));
    need_software!(built.iter().all(Result::is_ok), "gcc, clang, libomp-dev and libtbb-dev");
    let [plain, gcc, llvm, fixed, tbb] = built.map(Result::unwrap);
    let child = format!("system:{} say:child", plain.path.display());
    let (team, bit_63) = ("main0=A omp0=A omp1=B worker1=B", "0x8000000000000000");
    let cases: [(&[&str], &Built, &[&str], &str); 6] = [
        (&[], &plain, &["say:main", "start:2", &child], "child0=AB main0=A worker1=B worker2=A"),
        (&["-s", bit_63], &plain, &["churn:63", "start:2"], "worker1=AB worker2=B"),
        (&[], &gcc, &["say:main", "team", "start:1"], team),
        (&[], &llvm, &["say:main", "team", "start:1"], team),
        (&[], &fixed, &[], "omp0=A omp1=B"),
        (&[], &tbb, &[], "tbb0=A tbb1=B"),
    ];
    for (options, program, args, expected) in cases {
        for mut command in [pin(options, program), stat(&[source, options].concat(), program)] {
            let ran = run(command.args(args)).succeeded();
            assert_eq!(reports(&ran), expected, "{command:?}");
            assert!(!ran.stderr.contains("re-pinned"), "{}", ran.stderr);
        }
    }
}

#[test]
fn os() {
    need_two_cpus!();
    check_source(&["--source", "os"]);
}

#[test]
fn exact() {
    need_two_cpus!();
    need_hardware!(cfg!(target_arch = "x86_64"), "an x86-64 processor");
    check_source(&["--source", "exact", "-g", "FLOPS_DP"]);
}

#[test]
fn pmu() {
    need_two_cpus!();
    let source = ["--source", "pmu", "-g", "CPI"];
    let trial = run(eaves().arg("stat").args(source).args(["--json", "-o", "-", "true"]));
    let counts = || trial.stdout_json()["regions"][0]["total"]["values"]["cycles"].is_number();
    need_hardware!(trial.status == 0 && counts(), "hardware counters");
    check_source(&source);
}

#[test]
fn the_audit_is_part_of_the_report() {
    need_two_cpus!();
    let steps = steps();
    let report =
        crate::audit::parse(&run(stat(&["--audit", "--json"], &steps).arg("start:1")).succeeded());
    let worker = &report["audit"]["threads"][1];
    assert_eq!(
        (&worker["started_by"], worker["assigned"].to_string()),
        (&"steps".into(), list()[1].clone())
    );
    assert!(run(&mut stat(&["--audit"], &steps)).stderr.contains("Placement on CPU"));
    assert_eq!(run(&mut stat(&["--audit", "--csv"], &steps)).status, 125);
}

#[test]
fn a_program_loads_one_preload_however_the_commands_are_nested() {
    need_two_cpus!();
    let (cpus, steps) = (list().join(","), steps());
    let (pin, stat) = (["pin", "-C", &cpus, "--"], ["stat", "--json", "--"]);
    let placing_stat = ["stat", "--json", "-C", &cpus, "--"];
    let then = [env!("CARGO_BIN_EXE_eaves")];
    let both = "libeaves-pin-threads.so";
    let cases = [
        (pin.to_vec(), "libeaves-pin.so"),
        (stat.to_vec(), "libeaves-threads.so"),
        (placing_stat.to_vec(), both),
        ([&pin[..], &then, &stat].concat(), both),
        ([&stat[..], &then, &pin].concat(), both),
        ([&placing_stat[..], &then, &pin].concat(), both),
    ];
    for (words, expected) in cases {
        let maps = run(eaves().args(&words).args(["cat", "/proc/self/maps"])).succeeded().stdout;
        let files = maps.lines().filter_map(|line| line.rsplit('/').next());
        let loaded: BTreeSet<_> = files.filter(|name| name.starts_with("libeaves-")).collect();
        assert_eq!(loaded, [expected].into(), "{words:?}");
        let has_runtime = maps.lines().any(|line| line.ends_with("/runtime"));
        assert_eq!(has_runtime, words.contains(&"stat"), "{words:?}");
        if expected == both {
            let ran = run(eaves().args(&words).arg(&steps).args(["start:1", "join", "c11"]));
            assert_eq!(reports(&ran), "worker1=B worker1=B", "{words:?}");
            let report = crate::audit::parse(&ran);
            let threads = report["regions"][0]["threads"].as_array().unwrap();
            assert!(threads.len() >= 3, "{words:?}: {report:#}");
        }
    }
}
