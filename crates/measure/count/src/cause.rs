//! The fixed reasons why a counted figure can be unavailable, each with its remedy.

use eaves_result::Problem;
pub(crate) use eaves_result::figure::{OF_SOCKETS, OF_THREADS};

pub(crate) static NEVER_SCHEDULED: Problem = Problem::fixed(
    "under multiplexing, its events were never scheduled on a counter while the region ran",
    "add --separate, or free a counter with `sudo sysctl kernel.nmi_watchdog=0`",
);
pub(crate) static OTHER_CORE_KIND: Problem = Problem::fixed(
    "a thread's counters were multiplexed, and on a hybrid processor eaves cannot tell on which kind of core it ran meanwhile",
    "end the other users of the counters, or use --source exact",
);
pub(crate) static NO_ENERGY: Problem = Problem::fixed(
    "the energy counter did not move: it updates only once a millisecond, and never for parts that the mainboard does not meter",
    "measure for longer",
);
pub(crate) static READ_ELSEWHERE: Problem =
    Problem::fixed("another rank reads this socket", "see the merged result");
pub(crate) static LEFT_OPEN: Problem = Problem::fixed(
    "a thread never left the region, so the sockets' counts of the other threads' calls are lost",
    "look for a missing stop",
);
pub(crate) static UNKNOWN_OVERLAP: Problem = Problem::fixed(
    "the time during which any thread was in the region cannot be estimated within 10% from the sampled calls",
    "use the threads' own rates, or mark a region that encloses many of these calls",
);
pub(crate) static NOT_WATCHED: Problem = Problem::fixed(
    "eaves can count this only in a program that it starts and follows",
    "use `eaves stat -- CMD`",
);
pub(crate) static NO_BUSY_TIME: Problem =
    Problem::fixed("/proc/stat has no line for the CPU", "mount /proc, and keep the CPU online");
pub(crate) static TOO_FEW_TICKS: Problem = Problem::fixed(
    "the kernel counts a CPU's busy time in steps of 10 ms, too coarse for so short a time",
    "count for 50 ms or more at a time",
);
pub(crate) static NO_LIVE_THREADS: Problem = Problem::fixed(
    "eaves does not see this program's threads, so it has the kernel's counts only at the end",
    "leave --totals out, or attach to the program with --pid",
);
pub(crate) static UNREAD: Problem = Problem::fixed(
    "a marker could not read a thread's count",
    "mount /proc, raise `ulimit -n`, and keep the program from closing descriptors that it did not open",
);
pub(crate) static NO_FINAL_READING: Problem = Problem::fixed(
    "a thread was still running, or was ended by a signal or an exec before it could report",
    "let the program end by itself, or mark regions: their completed calls are always kept",
);
pub(crate) static STILL_RUNNING: Problem = Problem::fixed(
    "some of the program's processes were still running at its end",
    "have the program wait for them, start them before eaves, or use the figures of threads and regions",
);
pub(crate) static FOUND_LATE: Problem = Problem::fixed(
    "a thread was not seen until its first marker",
    "link a static program with `eaves sdk --libs --static`",
);
pub(crate) static UNSEEN_THREADS: Problem = Problem::fixed(
    "part of the CPU time was spent in threads that eaves did not see, such as those of a static program",
    "use --totals for hardware counts, or link a static program with `eaves sdk --libs --static`",
);
pub(crate) static UNKNOWN_THREADS: Problem = Problem::fixed(
    "eaves did not see all of the process's threads start",
    "link a static program with `eaves sdk --libs --static`, or use --source exact",
);
pub(crate) static NO_SCHEDULER_FILE: Problem = Problem::fixed(
    "this kernel has no /proc/PID/sched",
    "use a kernel built with CONFIG_SCHED_DEBUG",
);
pub(crate) static SHARED_COUNTS_FULL: Problem = Problem::fixed(
    "some threads could not share their counts with eaves",
    "use fewer threads or region names, or raise `ulimit -v` and `ulimit -f`",
);
pub(crate) static UNSIMULATED_THREAD: Problem = Problem::fixed(
    "there was no memory for the simulated caches of some threads",
    "raise `ulimit -v`, or use fewer threads",
);
pub(crate) static SHARED_COUNTS_DAMAGED: Problem = Problem::fixed(
    "the program overwrote the memory that holds its counts",
    "look for an out-of-bounds write, with AddressSanitizer for example",
);
pub(crate) static LEFT_ENGINE: Problem = Problem::fixed(
    "part of the program ran outside the instrumentation: a 32-bit, unreadable or set-uid program, or one started as another user",
    "give eaves that part's own command",
);
pub(crate) static ENGINE_STOPPED: Problem = Problem::fixed(
    "a signal ended the instrumentation engine before the program began",
    "if you did not send it, run `eaves doctor`",
);
pub(crate) static NO_SIMULATOR: Problem = Problem::fixed(
    "this needs the cache simulation, which eaves has on x86-64 only",
    "count traffic with hardware counters (`eaves list groups` shows which), or measure on x86-64",
);
pub(crate) static NEEDS_EXACT: Problem =
    Problem::fixed("only instrumentation counts this", "use --source auto or --source exact");
pub(crate) static NEEDS_PMU: Problem =
    Problem::fixed("only hardware counters count this", "use --source auto or --source pmu");
pub(crate) static EVENT_NEEDS_PMU: Problem = Problem::fixed(
    "only the source pmu counts single events, including the kernel's software events",
    "use --source auto or --source pmu; -g OS has faults and switches with any source",
);
pub(crate) static NOT_FROM_OS: Problem =
    Problem::fixed("the kernel does not count this", "use --source auto");
pub(crate) static NEEDS_REPLAY: Problem = Problem::fixed(
    "hardware counters would count the instrumentation too",
    "add --replay, which runs the program natively as well",
);
pub(crate) static SIMULATION_SLOWS: Problem = Problem::fixed(
    "cache simulation slows the program several times",
    "use --source windows, which estimates the traffic but has no timeline, or add --replay",
);
pub(crate) static ENGINE_SLOWS: Problem = Problem::fixed(
    "exact counting slowed this code too much to tell its native time within 10%",
    match eaves_exact::SIMULATES {
        true => {
            "use --source windows, which estimates the counts but has no timeline, or add --replay"
        }
        false => "add --replay, which takes the times from a native run, and leave out any -t",
    },
);
pub(crate) static NO_SUCH_LEVEL: Problem = Problem::fixed(
    "the simulated machine has no such level of cache",
    "use the figures of the levels that it has, and of memory",
);
pub(crate) static NOT_REPLAYED: Problem = Problem::fixed(
    "one of the runs was interrupted",
    "let the program finish, or leave --replay and --separate out",
);
pub(crate) static RUNS_DIFFER: Problem = Problem::fixed(
    "the runs differed in their calls, threads, processes or exit status",
    "make the program repeatable, or leave --replay and --separate out",
);
pub(crate) static LESS_WORK: Problem = Problem::fixed(
    "the second run did less work than the first",
    "make the program repeatable: restore its files before each run, and let no work depend on the clock",
);
pub(crate) static THREADS_DIFFER: Problem = Problem::fixed(
    "the threads that were timed cannot be matched with those that were counted",
    "use the total, or leave --replay out",
);
pub(crate) static INPUT_NOT_KEPT: Problem = Problem::fixed(
    "the program was not run again, because its standard input could not be repeated",
    "redirect standard input from a file",
);
pub(crate) static WINDOWS_DISTURB: Problem = Problem::fixed(
    "the kernel's counts include the windows from which other figures are estimated",
    "count them in a run of their own, or add --replay",
);
pub(crate) static MOSTLY_IN_WINDOWS: Problem = Problem::fixed(
    "most of this time lay in windows, in which the program is slowed",
    "let the program run for longer, or add --replay",
);
pub(crate) static NOT_ESTIMATED_YET: Problem = Problem::fixed(
    "estimates from windows are made only at the end of a run",
    "let the program finish, or use --source exact",
);
