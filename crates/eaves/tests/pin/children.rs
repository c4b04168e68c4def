//! A bound thread must not hand its one CPU down to the processes that it starts.

use eaves_testkit::{in_repository, need_software, need_tool, run, try_compile};

use crate::{assert_places, list, need_two_cpus, pin, reports, steps};

#[test]
fn every_way_to_start_a_process_passes_on_the_whole_list() {
    need_two_cpus!();
    let steps = steps();
    // Without an environment, the child has no preload to help it.
    let child = |way| format!("{way}:env -i {} say:{way}", steps.path.display());
    let mut command = pin(&[], &steps);
    command.arg("fork").args(["system", "popen", "spawn", "vfork"].map(child)).arg("say:parent");
    assert_places(
        command.arg(child("exec")),
        "exec0=AB fork0=AB parent0=A popen0=AB spawn0=AB system0=AB vfork0=AB",
    );
}

#[test]
fn a_script_runs_one_threaded_program_after_another_on_the_list_in_order() {
    need_two_cpus!();
    let steps = steps();
    let script = steps.path.with_file_name("job.sh");
    std::fs::write(&script, "\"$1\" start:1 say:first\n\"$1\" start:1 say:second\ntrue\n").unwrap();
    assert_places(
        pin(&[], "sh").arg(&script).arg(&steps),
        "first0=A second0=A worker1=B worker1=B",
    );
}

#[test]
fn the_background_jobs_of_a_script_do_not_pile_up() {
    need_two_cpus!();
    let script = "\"$0\" say:one & \"$0\" say:two & wait";
    assert_places(pin(&[], "sh").args(["-c", script]).arg(&steps().path), "one0=AB two0=AB");
}

#[test]
fn processes_that_only_load_openmp_do_not_pile_up() {
    need_two_cpus!();
    let program = try_compile("gcc", "placement/steps.c", &["-fopenmp", "-ldl"]);
    need_software!(program.is_ok(), "GCC's OpenMP");
    // The first stays alive, waiting for the end of its input, until the second has reported.
    let script = "exec 3>&1; mkfifo go; (read _ <go; \"$0\" say:second >&3; true) | \"$0\" say:first 'system:echo >go; cat'";
    let program = program.unwrap();
    let mut command = pin(&[], "sh");
    command.args(["-c", script]).arg(&program).current_dir(program.path.parent().unwrap());
    assert_places(&mut command, "first0=A second0=AB");
}

#[test]
fn the_children_of_multiprocessing_do_not_pile_up() {
    need_two_cpus!();
    need_tool!("python3");
    let children = |args: &[&str]| {
        let mut command = pin(&[], "python3");
        reports(
            &run(command.arg(in_repository("tests/programs/placement/processes.py")).args(args))
                .succeeded(),
        )
    };
    for method in ["fork", "spawn"] {
        assert_eq!(children(&[method]), "child0=AB child1=AB");
        let bound = children(&[method, "thread"]);
        let piled_or_unplaced = ["A", "B", "AB"].map(|mask| format!("child0={mask} child1={mask}"));
        assert!(
            bound.matches("child").count() == 2 && !piled_or_unplaced.contains(&bound),
            "{bound}"
        );
    }
}

#[test]
fn a_mask_that_the_program_chose_is_passed_on() {
    need_two_cpus!();
    let steps = steps();
    let child = format!("exec:exec {} start:1 say:child", steps.path.display());
    for (cpu, name) in list().iter().zip(["A", "B"]) {
        let ran = run(pin(&[], &steps).args([&format!("move:{cpu}"), "fork", &child])).succeeded();
        assert_eq!(reports(&ran), format!("child0={name} fork0={name} worker1={name}"));
    }
}

#[test]
fn a_fork_does_not_inherit_a_lock_from_the_preload() {
    need_two_cpus!();
    run(pin(&[], &steps()).arg("forks:300")).succeeded();
}

#[test]
fn a_raw_system_call_passes_on_the_whole_list_too() {
    need_two_cpus!();
    let program = steps();
    let child = format!("raw-exec:{}", program.path.display());
    assert_places(
        pin(&[], &program).args(["child", "start:1", "join", &child]),
        "child0=AB worker1=B",
    );
}

#[test]
fn teams_of_processes_that_run_side_by_side_do_not_share_places() {
    need_two_cpus!();
    for compiler in ["gcc", "clang"] {
        let program = try_compile(compiler, "placement/steps.c", &["-fopenmp", "-ldl"]);
        need_software!(program.is_ok(), "gcc, clang and libomp-dev");
        // The first stays alive, waiting for the end of its input, until the second has reported.
        let script = "exec 3>&1; mkfifo go; (read _ <go; \"$0\" team team >&3; true) | \"$0\" team 'system:echo >go; cat'";
        let program = program.unwrap();
        let mut command = pin(&[], "sh");
        command.args(["-c", script]).arg(&program).current_dir(program.path.parent().unwrap());
        let ran = run(command.env("OMP_WAIT_POLICY", "passive")).succeeded();
        assert_eq!(reports(&ran), "omp0=A omp0=AB omp0=AB omp1=AB omp1=AB omp1=B", "{compiler}");
    }
}

#[test]
fn a_child_of_a_static_team_that_starts_with_one_cpu_is_reported() {
    need_two_cpus!();
    let parent = try_compile("gcc", "placement/steps.c", &["-fopenmp", "-static", "-ldl"]);
    need_software!(parent.is_ok(), "a static libgomp");
    let ran = run(pin(&[], &parent.unwrap()).arg("system:true")).succeeded();
    assert!(ran.stderr.contains("only one of the CPUs"), "{}", ran.stderr);
}

#[test]
fn a_child_of_a_program_that_bound_itself_is_not_reported() {
    need_two_cpus!();
    let (program, bind) = (steps(), format!("move:{}", crate::list()[0]));
    for start in [&["system:true"][..], &["vfork:true"], &["exec:true"], &["child", "exec:true"]] {
        let ran = run(pin(&[], &program).arg(&bind).args(start)).succeeded();
        assert!(!ran.stderr.contains("only one of the CPUs"), "{start:?}: {}", ran.stderr);
    }
}

#[test]
fn a_program_that_can_lock_its_memory_alone_can_under_pin() {
    need_two_cpus!();
    let program = steps();
    let alone = run(std::process::Command::new(&program).arg("lock")).stdout;
    assert_eq!(run(pin(&[], &program).arg("lock")).succeeded().stdout, alone);
}

#[test]
fn sigpipe_is_inherited_as_eaves_found_it() {
    need_two_cpus!();
    for (trap, status) in [("trap '' PIPE", 0), (":", 141)] {
        let script = format!("{trap}; exec \"$0\" pin -C N -- sh -c 'kill -PIPE $$'");
        let mut shell = std::process::Command::new("sh");
        assert_eq!(run(shell.args(["-c", &script, env!("CARGO_BIN_EXE_eaves")])).status, status);
    }
}
