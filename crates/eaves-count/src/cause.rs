//! Why a figure is not available, and what to do about it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    pub cause: Cow<'static, str>,
    pub remedy: Cow<'static, str>,
}

impl Cause {
    const fn fixed(cause: &'static str, remedy: &'static str) -> Self {
        Self { cause: Cow::Borrowed(cause), remedy: Cow::Borrowed(remedy) }
    }

    /// Whether there is nothing to put right.
    pub fn is_harmless(&self) -> bool {
        *self == ZERO_DIVISOR || self.is_elsewhere()
    }

    /// Whether the figure is a thread's and was asked of a socket, or the reverse.
    pub fn is_elsewhere(&self) -> bool {
        *self == OF_SOCKETS || *self == OF_THREADS
    }

    /// Leaked, so that millions of figures can share it, but only once: a timeline may run for months.
    pub(crate) fn new(
        cause: impl Into<Cow<'static, str>>,
        remedy: impl Into<Cow<'static, str>>,
    ) -> &'static Self {
        static KNOWN: LazyLock<Mutex<HashSet<&Cause>>> = LazyLock::new(Mutex::default);
        let (new, mut known) = (
            Self { cause: cause.into(), remedy: remedy.into() },
            KNOWN.lock().unwrap_or_else(PoisonError::into_inner),
        );
        let kept = known.get(&new).copied().unwrap_or_else(|| Box::leak(Box::new(new)));
        known.insert(kept);
        kept
    }

    pub(crate) fn of(refusal: &eaves_pmu::Refusal) -> &'static Self {
        Self::new(refusal.cause.clone(), refusal.remedy.clone())
    }
}

pub(crate) static ZERO_DIVISOR: Cause = Cause::fixed(
    "its formula divides by zero there",
    "none is needed: none of what it divides by happened there",
);
pub(crate) static OVERFLOW: Cause =
    Cause::fixed("its formula overflows", "check the group's constants");
pub(crate) static NEVER_SCHEDULED: Cause = Cause::fixed(
    "its events never had a hardware counter while the region ran",
    "add --separate, or free a counter with `sudo sysctl kernel.nmi_watchdog=0`",
);
pub(crate) static OTHER_CORE_KIND: Cause = Cause::fixed(
    "a thread lost its counters for a while, and on a hybrid processor eaves cannot tell on which kind of core",
    "end the other users of the counters, or use --source exact",
);
pub(crate) static OF_SOCKETS: Cause =
    Cause::fixed("it belongs to a socket, and not to a thread", "see the socket's figure");
pub(crate) static OF_THREADS: Cause =
    Cause::fixed("it belongs to threads, and not to a socket", "see the sum");
pub(crate) static NO_ENERGY: Cause = Cause::fixed(
    "the energy counter did not move: it does so only every millisecond, and not at all for parts that the board does not meter",
    "measure for longer",
);
pub(crate) static READ_ELSEWHERE: Cause =
    Cause::fixed("another rank reads this socket", "see the merged result");
pub(crate) static LEFT_OPEN: Cause = Cause::fixed(
    "a thread never left the region, so the sockets' counts of the other threads' calls are lost",
    "look for a missing stop",
);
pub(crate) static UNKNOWN_OVERLAP: Cause = Cause::fixed(
    "the sample of its threads' calls does not tell within 10% for how long any thread was in the region",
    "use the threads' own rates, or mark a region that encloses many of these calls",
);
pub(crate) static NOT_WATCHED: Cause = Cause::fixed(
    "eaves can count this only in a program that it starts and follows",
    "use `eaves stat -- CMD`",
);
pub(crate) static NO_BUSY_TIME: Cause =
    Cause::fixed("/proc/stat has no line for the CPU", "mount /proc, and keep the CPU online");
pub(crate) static TOO_FEW_TICKS: Cause = Cause::fixed(
    "the kernel counts a CPU's busy time in steps of 10 ms, too coarse for so short a time",
    "count for 50 ms or more at a time",
);
pub(crate) static NO_LIVE_THREADS: Cause = Cause::fixed(
    "eaves does not see this program's threads, so it has the kernel's counts only at the end",
    "leave --totals out, or attach to the program with --pid",
);
pub(crate) static UNREAD: Cause = Cause::fixed(
    "a marker could not read a thread's count",
    "mount /proc, raise `ulimit -n`, and keep the program from closing descriptors that it did not open",
);
pub(crate) static ENDED_UNSEEN: Cause = Cause::fixed(
    "a thread ended without reporting, by a signal or an exec, or was still running",
    "let the program end by itself, or mark regions: their completed calls are always kept",
);
pub(crate) static STILL_RUNNING: Cause = Cause::fixed(
    "some of the program's processes were still running at its end",
    "have the program wait for them, start them before eaves, or use the figures of threads and regions",
);
pub(crate) static FOUND_LATE: Cause = Cause::fixed(
    "a thread was not seen until its first marker",
    "link a static program with `eaves sdk --libs --static`",
);
pub(crate) static UNSEEN_THREADS: Cause = Cause::fixed(
    "part of the CPU time was spent in threads that eaves did not see, such as those of a static program",
    "use --totals for hardware counts, or link a static program with `eaves sdk --libs --static`",
);
pub(crate) static UNKNOWN_THREADS: Cause = Cause::fixed(
    "eaves did not see all of the process's threads start",
    "link a static program with `eaves sdk --libs --static`, or use --source exact",
);
pub(crate) static NO_SCHEDULER_FILE: Cause = Cause::fixed(
    "this kernel has no /proc/PID/sched",
    "use a kernel built with CONFIG_SCHED_DEBUG",
);
pub(crate) static LEDGER_FULL: Cause = Cause::fixed(
    "some threads could not share their counts with eaves",
    "use fewer threads or region names, or raise `ulimit -v` and `ulimit -f`",
);
pub(crate) static UNSIMULATED_THREAD: Cause = Cause::fixed(
    "there was no memory for the simulated caches of some threads",
    "raise `ulimit -v`, or use fewer threads",
);
pub(crate) static LEDGER_DAMAGED: Cause = Cause::fixed(
    "the program overwrote the memory that holds its counts",
    "look for a wild write, with AddressSanitizer for example",
);
pub(crate) static LEFT_ENGINE: Cause = Cause::fixed(
    "part of the program ran outside the instrumentation: a 32-bit, unreadable or set-uid program, or one started as another user",
    "give eaves that part's own command",
);
pub(crate) static ENGINE_STOPPED: Cause = Cause::fixed(
    "a signal ended the instrumentation engine before the program began",
    "if you did not send it, run `eaves doctor`",
);
pub(crate) static NO_SIMULATOR: Cause = Cause::fixed(
    "this takes the simulation of caches, which eaves has on x86-64 only",
    "count traffic with hardware counters (`eaves list groups` shows which), or measure on x86-64",
);
pub(crate) static NEEDS_EXACT: Cause =
    Cause::fixed("only instrumentation counts this", "use --source auto or --source exact");
pub(crate) static NEEDS_PMU: Cause =
    Cause::fixed("only hardware counters count this", "use --source auto or --source pmu");
pub(crate) static EVENT_NEEDS_PMU: Cause = Cause::fixed(
    "single events, the kernel's own too, belong to the source pmu",
    "use --source auto or --source pmu; -g OS has faults and switches with any source",
);
pub(crate) static NOT_FROM_OS: Cause =
    Cause::fixed("the kernel does not count this", "use --source auto");
pub(crate) static NEEDS_REPLAY: Cause = Cause::fixed(
    "hardware counters would count the instrumentation too",
    "add --replay, which runs the program natively as well",
);
pub(crate) static SIMULATION_SLOWS: Cause = Cause::fixed(
    "cache simulation slows the program several times, so a rate would mislead",
    "add --replay, which takes the times from a native run, and leave out any -t",
);
pub(crate) static NO_SUCH_LEVEL: Cause = Cause::fixed(
    "the simulated machine has no such level of cache",
    "use the figures of the levels that it has, and of memory",
);
pub(crate) static NOT_REPLAYED: Cause = Cause::fixed(
    "one of the runs was interrupted",
    "let the program finish, or leave --replay and --separate out",
);
pub(crate) static RUNS_DIFFER: Cause = Cause::fixed(
    "the runs differed in their calls, threads, input or exit status",
    "make the program repeatable, or leave --replay and --separate out",
);
