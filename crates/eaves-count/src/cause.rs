//! Why a figure is not available, and what to do about it.

use std::borrow::Cow;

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
        *self == ZERO_DIVISOR
    }

    /// Leaked, so that millions of figures can share it. A run makes only a handful.
    pub(crate) fn new(
        cause: impl Into<Cow<'static, str>>,
        remedy: impl Into<Cow<'static, str>>,
    ) -> &'static Self {
        Box::leak(Box::new(Self { cause: cause.into(), remedy: remedy.into() }))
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
    "count fewer groups at once, or free a counter with `sudo sysctl kernel.nmi_watchdog=0`",
);
pub(crate) static OTHER_CORE_KIND: Cause = Cause::fixed(
    "a thread spent time where its events could not count, perhaps on the other kind of core",
    "pin the program to cores of one kind with -C, or use --source exact",
);
pub(crate) static UNREAD: Cause = Cause::fixed(
    "a marker could not read a thread's count",
    "mount /proc, raise `ulimit -n`, and keep the program from closing descriptors that it did not open",
);
pub(crate) static ENDED_UNSEEN: Cause = Cause::fixed(
    "a thread ended without reporting, by a signal or an exec, or was still running",
    "let the program end by itself, or mark regions: their completed calls are always kept",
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
pub(crate) static LEDGER_DAMAGED: Cause = Cause::fixed(
    "the program overwrote the memory that holds its counts",
    "look for a wild write, with AddressSanitizer for example",
);
pub(crate) static LEFT_ENGINE: Cause = Cause::fixed(
    "part of the program ran outside the instrumentation: a 32-bit or unreadable program, or one started with fexecve",
    "give eaves that part's own command",
);
pub(crate) static ENGINE_STOPPED: Cause = Cause::fixed(
    "a signal ended the instrumentation engine before the program began",
    "if you did not send it, run `eaves doctor`",
);
pub(crate) static NO_ENGINE: Cause = Cause::fixed(
    "only instrumentation counts this, and eaves has that on x86-64 only",
    "measure on an x86-64 machine",
);
pub(crate) static NEEDS_EXACT: Cause =
    Cause::fixed("only instrumentation counts this", "use --source auto or --source exact");
pub(crate) static NEEDS_PMU: Cause =
    Cause::fixed("only hardware counters count this", "use --source auto or --source pmu");
pub(crate) static NOT_FROM_OS: Cause =
    Cause::fixed("the kernel does not count this", "use --source auto");
pub(crate) static NEEDS_REPLAY: Cause = Cause::fixed(
    "hardware counters would count the instrumentation too",
    "add --replay, which runs the program natively as well",
);
pub(crate) static SIMULATION_SLOWS: Cause = Cause::fixed(
    "cache simulation slows the program several times, so a rate would mislead",
    "add --replay, which takes the times from a native run",
);
pub(crate) static NO_SUCH_LEVEL: Cause = Cause::fixed(
    "the simulated machine has no such level of cache",
    "use the figures of the levels that it has, and of memory",
);
pub(crate) static NOT_REPLAYED: Cause = Cause::fixed(
    "one of the two runs was interrupted",
    "let the program finish, or leave --replay out",
);
pub(crate) static RUNS_DIFFER: Cause = Cause::fixed(
    "the native and the instrumented run differed in their calls, threads, input or exit status",
    "make the program repeatable, or leave --replay out",
);
