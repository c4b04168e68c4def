//! Tests `eaves pin` with programs that report their own affinity. Checks that need more than two
//! CPUs are in `tests/guest/topology.sh`.

mod audit;
mod children;
mod counts;
mod runtimes;
mod under_stat;
mod usage;

use std::ffi::OsStr;
use std::process::Command;

use eaves_testkit::{Built, Ran, allowed_cpus, compile, run};

/// Skips the test on a machine with one CPU.
macro_rules! need_two_cpus {
    () => {
        eaves_testkit::need_hardware!(eaves_testkit::allowed_cpus().len() > 1, "two CPUs")
    };
}
use need_two_cpus;

/// The tests' list of CPUs, `A,B`. It is in descending order, so that a runtime's default order
/// cannot be mistaken for it.
fn list() -> [String; 2] {
    let allowed = allowed_cpus();
    [allowed[1], allowed[0]].map(|cpu| cpu.to_string())
}

fn eaves() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eaves"));
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    let is_for_runtimes = |name: &str| {
        ["OMP_", "KMP_", "GOMP_"].iter().any(|p| name.starts_with(p)) || name.ends_with("_THREADS")
    };
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| is_for_runtimes(&name.to_string_lossy()))
    {
        command.env_remove(name);
    }
    command
}

/// The command `eaves pin -C A,B OPTIONS -- PROGRAM`.
fn pin(options: &[&str], program: &(impl AsRef<OsStr> + ?Sized)) -> Command {
    let mut command = eaves();
    command.args(["pin", "-C", &list().join(",")]).args(options).arg("--").arg(program);
    command
}

fn build(compiler: &str, source: &str, flags: &[&str]) -> Built {
    compile(compiler, &format!("placement/{source}"), flags)
}

/// Builds `steps.c`, a program that performs the steps named by its arguments.
fn steps() -> Built {
    build("cc", "steps.c", &["-pthread", "-ldl"])
}

/// What the program reported, sorted, with `A`, `B` and `AB` for the masks: `omp0=A omp1=B`.
fn reports(ran: &Ran) -> String {
    let [a, b] = list();
    let mut reports: Vec<String> = (ran.stdout.lines())
        .map(|line| match line.split_once(' ') {
            Some((name, mask)) if mask == a => format!("{name}=A"),
            Some((name, mask)) if mask == b => format!("{name}=B"),
            Some((name, mask)) if mask == format!("{b},{a}") => format!("{name}=AB"),
            _ => format!("{line:?}"),
        })
        .collect();
    reports.sort();
    reports.join(" ")
}

/// Asserts the threads' masks, that the program succeeded, and that eaves printed no warning.
#[track_caller]
fn assert_places(command: &mut Command, expected: &str) {
    let ran = run(command).succeeded();
    assert_eq!(reports(&ran), expected, "{command:?}");
    assert!(!ran.stderr.contains("eaves:") && !ran.stderr.contains("OMP:"), "{}", ran.stderr);
}
