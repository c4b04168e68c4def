//! Why a run has no windows, each cause with its remedy.

use eaves_result::Problem;

pub static TIMES_ONLY: Problem =
    Problem::fixed("only times were asked for", "leave --times-only out");
pub static TOO_SHORT: Problem = Problem::fixed(
    "the program did not run for long enough to get a window",
    "give it more work, or add --replay, which counts everything in a second run",
);
pub static OTHER_ARCHITECTURE: Problem = Problem::fixed(
    "eaves has windows on x86-64 only",
    "add --replay, which counts in a second run",
);
pub static NOT_TRACEABLE: Problem = Problem::fixed(
    "the kernel does not let eaves trace the program: it has a debugger or another owner, or ptrace is forbidden",
    "add --replay; for --pid, be root or set `sysctl kernel.yama.ptrace_scope=0`",
);
pub static FOREIGN: Problem =
    Problem::fixed("the program is not a 64-bit one", "build it for x86-64");
pub static NO_MEMORY: Problem = Problem::fixed(
    "the program could not map the memory that a window needs",
    "raise `ulimit -v` and `ulimit -l`, or add --replay",
);
pub static USES_GS: Problem =
    Problem::fixed("the program uses the register GS, which windows need", "add --replay");
pub static CHILD_RUNS: Problem = Problem::fixed(
    "a child process was running, and its end during a window could have interrupted another thread",
    "add --replay",
);
static SANDBOXED: Problem = Problem::fixed(
    "the program has a seccomp filter of its own, which could kill it for a window's system calls",
    "turn its sandbox off, or add --replay",
);
static SHADOW_STACK: Problem = Problem::fixed(
    "the program has a shadow stack, which forbids the calls and returns of a window",
    "set GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK",
);

/// Checks what a thread's status says about its protections.
pub fn of_thread(task: eaves_sys::os::Task) -> Result<(), &'static Problem> {
    let read = |path: &str| std::fs::read(path).unwrap_or_default();
    let own = read("/proc/self/status");
    of_status(&read(&format!("/proc/{}/task/{}/status", task.pid, task.tid)), &own)
}

fn of_status(status: &[u8], own: &[u8]) -> Result<(), &'static Problem> {
    fn field(status: &[u8], name: &str) -> Option<Vec<u8>> {
        let mut lines = status.split(|&byte| byte == b'\n');
        lines.find_map(|line| line.strip_prefix(name.as_bytes())).map(|it| it.trim_ascii().to_vec())
    }
    // A container's filter applies to eaves too, and lets these calls through.
    let differs = |name| field(status, name) != field(own, name);
    if field(status, "Seccomp:").is_some_and(|mode| mode != b"0")
        && (differs("Seccomp:") || differs("Seccomp_filters:"))
    {
        return Err(&SANDBOXED);
    }
    match field(status, "x86_Thread_features:").is_some_and(|it| it.starts_with(b"shstk")) {
        true => Err(&SHADOW_STACK),
        false => Ok(()),
    }
}

#[test]
fn only_a_filter_beyond_that_of_eaves_is_refused() {
    let status = |mode: u8, filters: u8| {
        format!("Name:\tx\nSeccomp:\t{mode}\nSeccomp_filters:\t{filters}\n")
    };
    let check = |program: String, own: String| of_status(program.as_bytes(), own.as_bytes());
    assert_eq!(check(status(2, 1), status(2, 1)), Ok(()));
    assert_eq!(check(status(0, 0), status(2, 1)), Ok(()));
    assert_eq!(check(status(2, 2), status(2, 1)), Err(&SANDBOXED));
    assert_eq!(check(status(1, 0), status(0, 0)), Err(&SANDBOXED));
    assert_eq!(
        check(status(0, 0) + "x86_Thread_features:\tshstk \n", status(0, 0)),
        Err(&SHADOW_STACK)
    );
}
