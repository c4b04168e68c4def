//! Why a run has no windows, each cause with its remedy.

use eaves_result::Problem;
use eaves_tracee::Protection;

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

/// Checks that no protection of a thread forbids a window.
pub fn of_thread(task: eaves_sys::os::Task) -> Result<(), &'static Problem> {
    match eaves_tracee::protection_of(task) {
        Some(Protection::Sandbox) => Err(&SANDBOXED),
        Some(Protection::ShadowStack) => Err(&SHADOW_STACK),
        None => Ok(()),
    }
}
