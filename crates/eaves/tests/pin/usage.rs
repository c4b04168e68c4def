//! Tests the command line, the handling of the user's environment, and the exit status.

use eaves_testkit::{allowed_cpus, need_hardware, need_software, run, try_compile};

use crate::{assert_places, eaves, list, need_two_cpus, pin, reports, steps};

#[test]
fn arguments_and_the_exit_status_pass_through() {
    let script = "printf '<%s>' \"$@\"; exit 7";
    let ran =
        run(eaves().args(["pin", "-C", "N:0", "sh", "-c", script, "sh", "a b", "", "--audit"]));
    assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.as_str()), (7, "<a b><><--audit>", ""));
    assert_eq!(
        run(eaves().args(["pin", "-C", "N:0", "--", "sh", "-c", "kill -SEGV $$"])).status,
        139
    );
    assert_eq!(run(eaves().args(["pin", "-C", "N:0", "--", "no-such-program"])).status, 127);
}

#[test]
fn a_bad_request_stops_the_program_from_starting() {
    let beyond = format!("N:{}", allowed_cpus().len());
    let cases: [(&[&str], &str); 8] = [
        (&[], "-C"),
        (&["-C", "99999"], "no CPU 99999"),
        (&["-C", &beyond], "count from 0 to"),
        (&["-C", "N", "--helpers", "S999"], "no such domain"),
        (&["-C", "N", "--skip", "xyz"], "hexadecimal"),
        (&["-C", "N", "--memory", "spread"], "interleave"),
        (&["-C", "N", "--memory", "bind:999"], "node 999"),
        (&["-C", "N", "-o", "/no/such/dir/audit"], "cannot write"),
    ];
    for (options, words) in cases {
        let ran = run(eaves().arg("pin").args(options).args(["--", "echo", "started"]));
        assert!(
            ran.status == 125 && ran.stdout.is_empty() && ran.stderr.contains(words),
            "{ran:?}"
        );
    }
}

#[test]
fn conflicting_openmp_settings_are_reported_and_overridden() {
    need_two_cpus!();
    let [_, b] = list();
    for compiler in ["gcc", "clang"] {
        let program = try_compile(compiler, "placement/openmp.c", &["-fopenmp"]);
        need_software!(program.is_ok(), "gcc, clang and libomp-dev");
        let program = program.unwrap();
        let settings = [
            ("OMP_PLACES", "cores"),
            ("KMP_AFFINITY", "compact"),
            ("GOMP_CPU_AFFINITY", &b),
            ("OMP_PROC_BIND", "false"),
        ];
        for (name, value) in settings {
            let ran = run(pin(&[], &program).env(name, value)).succeeded();
            assert_eq!(reports(&ran), "omp0=A omp1=B");
            assert_eq!(
                ran.stderr,
                format!("eaves: warning: {name}={value} conflicts with -C and is ignored\n")
            );
        }
    }
}

#[test]
fn the_users_preload_stays_first_and_their_thread_count_stays() {
    need_two_cpus!();
    let mut command = pin(&[], "sh");
    command.args(["-c", "echo $OMP_NUM_THREADS $LD_PRELOAD; grep -c libm.so /proc/$$/maps"]);
    let ran = run(command.env("LD_PRELOAD", "libm.so.6").env("OMP_NUM_THREADS", "2,1")).succeeded();
    assert!(ran.stdout.starts_with("2,1 libm.so.6:/"), "{}", ran.stdout);
}

#[test]
fn a_nested_eaves_overrides_the_outer_one() {
    need_two_cpus!();
    let script = "\"$0\" pin -C \"$1\" -- \"$2\" start:1 say:main 'system:test $OMP_NUM_THREADS = 1' 2>&1; true";
    let steps = steps();
    let mut command = pin(&[], "sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_eaves"), &list()[1]]).arg(&steps);
    assert_eq!(reports(&run(&mut command).succeeded()), "main0=B worker1=B");
}

#[test]
fn threads_are_placed_under_tight_resource_limits() {
    need_two_cpus!();
    let steps = steps();
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "ulimit -v 1000000; ulimit -n 32; exec \"$@\"", "sh"]);
    let inner = pin(&[], &steps);
    assert_places(
        command.arg(inner.get_program()).args(inner.get_args()).arg("start:2"),
        "worker1=B worker2=A",
    );
}

#[test]
fn the_kernel_shows_each_memory_policy() {
    let policy_of = |policy| {
        run(eaves().args([
            "pin",
            "-C",
            "N:0",
            "--memory",
            policy,
            "--",
            "head",
            "-1",
            "/proc/self/numa_maps",
        ]))
    };
    let refusal = policy_of("first-touch").stderr;
    let is_refused = refusal.contains("not permitted") || refusal.contains("not implemented");
    need_hardware!(!is_refused, "a kernel that allows set_mempolicy");
    for (policy, shown) in
        [("first-touch", " local "), ("interleave", " interleave:"), ("bind", " bind:")]
    {
        let ran = policy_of(policy).succeeded();
        assert!(ran.stdout.contains(shown), "{policy}: {}", ran.stdout);
    }
}
