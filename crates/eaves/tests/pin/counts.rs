//! Code that counts its CPUs finds the whole list, while its thread stays bound.

use std::process::Command;

use eaves_testkit::{in_repository, need_software, need_tool, python_with, run, try_compile};

use crate::{assert_places, eaves, list, need_two_cpus, pin, steps};

fn source(name: &str) -> std::path::PathBuf {
    in_repository("tests/programs/placement").join(name)
}

/// Skips the test under a CPU quota of less than two CPUs, which runtimes would obey.
macro_rules! need_quota_of_two_cpus {
    () => {
        eaves_testkit::need_hardware!(
            std::thread::available_parallelism().unwrap().get() > 1,
            "a CPU quota of two CPUs"
        )
    };
}

#[test]
fn cpu_count_finds_the_list_unless_the_program_has_chosen_its_own() {
    need_two_cpus!();
    let steps = steps();
    assert_places(
        pin(&[], &steps).args(["count", "start:1", "count", "say:main"]),
        r#""count=2" "count=2" main0=A worker1=B"#,
    );
    let moved = run(pin(&[], &steps).args([&format!("move:{}", list()[1]), "count"]));
    assert_eq!(moved.succeeded().stdout, "count=1\n");
}

#[test]
fn a_program_that_binds_itself_to_its_first_cpu_again_counts_that_one() {
    need_two_cpus!();
    let steps = steps();
    let [first, second] = [0, 1].map(|slot| format!("move:{}", list()[slot]));
    let count = |these: &[&str]| run(pin(&[], &steps).args(these)).succeeded().stdout;
    assert_eq!(count(&[&second, &first, "count"]), "count=1\n");
    assert_eq!(count(&["count", &second, &first, "count"]), "count=2\ncount=1\n");
    // Restoring the mask that it read does not count as choosing one.
    assert_eq!(count(&[&format!("visit:{}", list()[1]), "count"]), "count=2\n");
}

#[test]
fn a_team_that_checks_its_binding_counts_one_cpu_each() {
    need_two_cpus!();
    assert_places(pin(&[], &steps()).arg("count-in-worker"), r#""count=1""#);
    let program = try_compile("gcc", "placement/steps.c", &["-fopenmp", "-ldl"]);
    need_software!(program.is_ok(), "GCC's OpenMP");
    assert_places(
        pin(&[], &program.unwrap()).args(["count-in-team", "count"]),
        r#""count=1" "count=1" "count=2""#,
    );
}

#[test]
fn nproc_counts_the_list_under_every_command_that_places() {
    need_two_cpus!();
    let cpus = list().join(",");
    for start in [&["pin"][..], &["stat"], &["stat", "-g", "FLOPS_DP"], &["likwid", "pin"]] {
        // `nproc` prefers the variable to the mask.
        let nproc = ["-C", &cpus, "--", "env", "-u", "OMP_NUM_THREADS", "nproc"];
        assert_eq!(run(eaves().args(start).args(nproc)).succeeded().stdout, "2\n", "{start:?}");
    }
}

#[test]
fn python_counts_the_list_on_every_thread_and_for_its_pools() {
    need_two_cpus!();
    let python = python_with("os");
    need_software!(python.is_some(), "Python");
    let python = python.unwrap();
    assert_places(
        pin(&[], &python).arg(source("counts.py")),
        r#""main0-mask=2" "pool=2" "worker1-mask=2" main0=A worker1=B"#,
    );
    let pool = "import multiprocessing; print(multiprocessing.cpu_count())";
    let on_one = run(eaves().args(["pin", "-C", "N:0", "--", &python, "-c", pool]));
    assert_eq!(on_one.succeeded().stdout, "1\n");
}

#[test]
fn joblib_starts_a_worker_for_each_cpu_and_divides_the_threads_among_them() {
    need_quota_of_two_cpus!();
    let python = python_with("joblib");
    need_software!(python.is_some(), "Python with joblib");
    let jobs = || {
        let mut command = pin(&[], python.as_ref().unwrap());
        command.arg(source("jobs.py"));
        command
    };
    assert_eq!(run(&mut jobs()).succeeded().stdout, "2 1 1\n");
    assert_eq!(run(jobs().env("OMP_NUM_THREADS", "2")).succeeded().stdout, "2 2 2\n");
}

#[test]
fn the_workers_of_node_restart_at_the_front_of_the_list() {
    need_quota_of_two_cpus!();
    need_tool!("node");
    let ran = run(pin(&[], "node").arg(source("workers.js"))).succeeded();
    assert_eq!(crate::reports(&ran), "main0-of-2=A worker1-of-2=B worker2-of-2=A");
}

#[test]
fn the_services_of_the_jvm_use_up_no_cpu() {
    need_quota_of_two_cpus!();
    need_tool!("javac");
    let ran = run(pin(&["--json"], "java").arg(source("Count.java"))).succeeded();
    assert_eq!(crate::reports(&ran), "main0-of-2=A worker1-of-2=B");
    let audit = crate::audit::parse(&ran);
    let role_of = |name: &str| {
        let mut threads = audit["threads"].as_array().unwrap().iter();
        threads.find(|thread| thread["name"] == name).unwrap()["role"].clone()
    };
    assert_eq!([role_of("VM Thread"), role_of("Thread-0")], ["helper", "worker"]);
}

#[test]
fn go_with_cgo_counts_the_list_and_passes_it_on() {
    need_two_cpus!();
    need_tool!("go");
    let steps = steps();
    let program = steps.path.with_file_name("count");
    run(Command::new("go").args(["build", "-o"]).arg(&program).arg(source("count.go"))).succeeded();
    assert_places(pin(&[], &program).arg(&steps).arg("say:child"), r#""cpus=2" child0=AB"#);
}

#[test]
fn an_eaves_that_is_the_program_can_choose_from_the_whole_list() {
    need_two_cpus!();
    let steps = steps();
    let mut command = pin(&[], env!("CARGO_BIN_EXE_eaves"));
    command.args(["pin", "-C", &list()[1], "--"]).arg(&steps).arg("say:main");
    assert_eq!(crate::reports(&run(&mut command).succeeded()), "main0=B");
}
