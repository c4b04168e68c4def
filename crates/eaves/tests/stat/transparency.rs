//! Checks that a program behaves the same inside the instrumentation engine as it does natively.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use eaves_testkit::{compile, has_cpu_flag, need_hardware, need_tool, run};

use crate::harness::{EAVES, PROGRAM, Stat, stat};

/// Runs `tests/programs/behaviour/SOURCE` natively, with counting, and with the cache simulation.
#[track_caller]
fn assert_behaves_natively(source: &str, flags: &[&str]) {
    let flags = [&["-O2", "-pthread"], flags].concat();
    let program = compile("gcc", &format!("behaviour/{source}"), &flags);
    let dir = program.path.parent().unwrap();
    let native = run(Command::new(&program).current_dir(dir)).succeeded();
    assert!(!native.stdout.is_empty());
    for group in ["FLOPS_DP", "MEM_DP"] {
        let mut counted = Stat::new(&format!("-g {group} --source exact"), &program, &[]);
        counted.command.current_dir(dir);
        let report = counted.run().succeeded();
        for (found, expected) in report.ran.stdout.lines().zip(native.stdout.lines()) {
            assert_eq!(found, expected, "{group}");
        }
        assert_eq!(report.ran.stdout, native.stdout, "{group}");
    }
}

#[test]
fn clones_and_execs_fail_and_succeed_as_natively() {
    assert_behaves_natively("spawning.c", &[]);
}

#[test]
fn proc_self_exe_is_the_program() {
    assert_behaves_natively("own_file.c", &[]);
}

#[test]
fn the_heap_and_limits_on_memory_are_the_programs_own() {
    assert_behaves_natively("memory.c", &[]);
    assert_behaves_natively("memory.c", &["-no-pie"]);
}

#[test]
fn blocked_and_ignored_signals_stay_blocked_and_ignored() {
    assert_behaves_natively("blocked_signals.c", &[]);
}

#[test]
fn code_may_be_written_while_other_threads_run_it() {
    assert_behaves_natively("generated.c", &[]);
}

#[test]
fn the_upper_vector_registers_are_kept_from_their_first_use() {
    need_hardware!(has_cpu_flag("avx512vl") && has_cpu_flag("avx512dq"), "AVX-512");
    let program = compile("cc", "behaviour/upper_registers.S", &["-nostdlib", "-static"]);
    run(&mut Command::new(&program)).succeeded();
    stat("-g FLOPS_DP --source exact", &program, &[]);
}

#[test]
fn the_upper_halves_of_vector_registers_keep_their_values_and_their_clean_state() {
    need_hardware!(has_cpu_flag("avx") && has_cpu_flag("xgetbv1"), "AVX and XGETBV1");
    assert_behaves_natively("upper_halves.c", &[]);
}

#[test]
fn a_program_may_fill_most_of_a_limit_on_address_space() {
    let program = compile("cc", "behaviour/memory.c", &["-O2"]);
    let dir = program.path.parent().unwrap();
    for mode in ["stat -g FLOPS_DP --source exact", "stat -g MEM_DP --source exact"] {
        let script = format!("ulimit -v 2000000; exec \"$0\" {mode} -- \"$1\" fill");
        let mut shell = Command::new("sh");
        let ran = run(shell.args(["-c", &script, EAVES]).arg(&program).current_dir(dir));
        assert_eq!(ran.succeeded().stdout, "large 1, excess 0\n", "{mode}");
    }
}

#[test]
fn a_thread_keeps_running_if_its_simulated_caches_do_not_fit() {
    let program = compile("cc", "behaviour/last_thread.c", &["-O2", "-pthread"]);
    let script = "ulimit -v 2000000; exec \"$0\" stat -g MEM_DP --source exact -- \"$1\"";
    let ran = run(Command::new("sh").args(["-c", script, EAVES]).arg(&program)).succeeded();
    assert_eq!(ran.stdout, "sum 499999500000\n");
    assert!(ran.stderr.contains("no memory for the simulated caches"), "{}", ran.stderr);
}

#[test]
fn the_engines_variables_are_not_in_the_environment() {
    let shown = stat("-g FLOPS_DP --source exact", "sh", &["-c", "env"]).ran.stdout;
    assert!(shown.contains("PATH=") && !shown.contains("DYNAMORIO"), "{shown}");
}

#[test]
fn a_fortran_backtrace_keeps_its_line_numbers() {
    need_tool!("gfortran");
    let program = compile("gfortran", "behaviour/bounds.f90", &["-g", "-fcheck=bounds"]);
    let ran = Stat::new("-g FLOPS_DP --source exact", &program, &[]).run().ran;
    assert!(ran.stderr.contains("bounds.f90:5"), "{}", ran.stderr);
}

#[test]
fn a_set_uid_program_keeps_its_privileges_and_is_not_counted() {
    let dir = tempfile::tempdir().unwrap();
    let id = dir.path().join("id");
    run(Command::new("cp").arg("/usr/bin/id").arg(&id)).succeeded();
    eaves_testkit::need_software!(std::os::unix::fs::chown(&id, Some(1234), None).is_ok(), "root");
    std::fs::set_permissions(&id, PermissionsExt::from_mode(0o4700)).unwrap();
    let native = run(Command::new(&id).arg("-u")).succeeded();
    let report = stat("-g FLOPS_DP --source exact", "env", &[id.to_str().unwrap(), "-u"]);
    assert_eq!(report.ran.stdout, native.stdout);
    assert!(report.cause(PROGRAM, "flops_dp").contains("set-uid"));
    let refused = run(crate::harness::eaves("stat -g FLOPS_DP --source exact").arg(&id));
    assert!(refused.status == 125 && refused.stderr.contains("set-uid"), "{refused:?}");
}
