//! The warnings that counting can give, and their wording.

use std::fmt;
use std::time::Duration;

use eaves_launch::Exit;
use eaves_shared_counts::MAX_NAME_BYTES;

use crate::effort::LessWork;

#[derive(Debug, Clone, PartialEq)]
pub enum Warning {
    NeverStopped(RegionNames),
    StopMissed(RegionNames),
    StopWithoutStart(RegionNames),
    MissesOtherThreads(RegionNames),
    NoMarkerLibrary,
    NoRegions,
    MarkersAreOff,
    BadNames(u64),
    Reentered(u64),
    Faults(u64),
    SharedCountsFull,
    SharedCountsDamaged,
    Undecodable(String),
    StillRunning(usize),
    UnseenCpuTime(f64),
    TotalsOnly,
    ExitsDiffer { first: Exit, later: Exit },
    ShortCalls(RegionNames),
    UntriedTable { title: String, is_virtual: bool },
    UnusedTableName { table: String, name: String, suggestion: String },
    GroupNotUtf8 { file: String },
    CallsDiffer(RegionNames),
    LessWork(LessWork),
    FewerProcesses,
    InputNotKept(String),
    SoFar(Duration),
}

/// Region names, of which a message shows only the first few.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RegionNames(pub Vec<String>);

impl RegionNames {
    /// Returns the warning, unless there are no names.
    pub fn warn(self, warning: fn(Self) -> Warning) -> Option<Warning> {
        let Self(names) = &self;
        (!names.is_empty()).then(|| warning(self))
    }
}

impl fmt::Display for RegionNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        let Self(names) = self;
        let quoted = names.iter().map(|name| format!("\"{name}\""));
        let noun = if names.len() == 1 { "region" } else { "regions" };
        write!(f, "{noun} {}", eaves_text::some_of(quoted, names.len(), SHOWN))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverStopped(names) => {
                write!(f, "{names}: still open at the end of the run, so the last call is left out")
            }
            Self::StopMissed(names) => write!(
                f,
                "{names}: still open at the end, so that call is left out, and so are all later calls, which were nested in it; look for a missing stop"
            ),
            Self::StopWithoutStart(names) => {
                write!(
                    f,
                    "{names}: a stop without a start was ignored; check that the names match and that the same thread makes both calls"
                )
            }
            Self::MissesOtherThreads(names) => write!(
                f,
                "{names}: other threads worked meanwhile outside any region, and their work is not counted; \
                 to count them, use eaves_start_process and eaves_stop_process"
            ),
            Self::NoMarkerLibrary => {
                write!(
                    f,
                    "-m found no markers; build the program with `eaves sdk --cflags --libs`, or in Python use `eaves.region`, and do not remove the EAVES_* variables from its environment"
                )
            }
            Self::NoRegions => {
                write!(f, "the program is linked with the marker library, but started no region")
            }
            Self::MarkersAreOff => write!(f, "the program has markers; add -m to see its regions"),
            Self::BadNames(calls) => {
                write!(
                    f,
                    "{calls} marker calls were ignored: their region name was null or longer than {MAX_NAME_BYTES} bytes"
                )
            }
            Self::Reentered(calls) => {
                write!(
                    f,
                    "{calls} marker calls were ignored: they were made while a signal handler had interrupted another marker call; if the handler left by longjmp, all later calls of that thread are missing"
                )
            }
            Self::Faults(count) => write!(
                f,
                "the program had faults such as SIGSEGV, {count} in all; each one can make the counts wrong by a few loop iterations"
            ),
            Self::SharedCountsFull => {
                write!(f, "the memory for counts ran out, so later threads and regions are missing")
            }
            Self::SharedCountsDamaged => write!(
                f,
                "the program overwrote the memory that holds its counts, so they are not shown"
            ),
            Self::Undecodable(place) => write!(
                f,
                "the instrumentation engine cannot decode {place}, and gave the program SIGILL; \
                 if it runs natively, measure it with --source os or --source pmu"
            ),
            Self::StillRunning(processes) => {
                write!(
                    f,
                    "{processes} of the program's processes were still running at its end; their counts are incomplete"
                )
            }
            Self::UnseenCpuTime(seconds) => write!(
                f,
                "{seconds:.3} s of CPU time are in none of the threads shown; they were spent in statically linked programs, or in starting and ending processes"
            ),
            Self::TotalsOnly => write!(
                f,
                "eaves cannot see the threads of a static program, so it shows only totals; for figures per thread, use markers or --source exact"
            ),
            Self::ExitsDiffer { first, later } => {
                write!(
                    f,
                    "the first run ended with status {}, a later one with {}",
                    first.status(),
                    later.status()
                )
            }
            Self::ShortCalls(names) => write!(
                f,
                "{names}: the calls are so short that the per-socket counters ran noticeably longer than the calls; per-socket rates are computed over that longer time"
            ),
            Self::UnusedTableName { table, name, suggestion } => write!(
                f,
                "{name:?} in the event table {table} has no effect, because it is not a quantity and no formula uses it{suggestion}"
            ),
            Self::UntriedTable { title, is_virtual } => write!(
                f,
                "the event table for {title} has never run on its hardware{}; `eaves validate` shows which of its counts to trust",
                if *is_virtual {
                    ", and a hypervisor may report the wrong processor model or count zero for its events"
                } else {
                    ""
                }
            ),
            Self::GroupNotUtf8 { file } => write!(
                f,
                "the group {file} is not in UTF-8, so some of its letters are shown as \u{fffd}; if it is in Latin-1, convert it with `iconv -f latin1 -t utf8`"
            ),
            Self::CallsDiffer(names) => {
                write!(f, "{names}: the threads or call counts differ between the runs")
            }
            Self::SoFar(elapsed) => write!(
                f,
                "this result was saved {:.0} s into the run; later work and the calls that were open then are missing",
                elapsed.as_secs_f64()
            ),
            Self::LessWork(LessWork { native_seconds, instrumented_seconds }) => write!(
                f,
                "the second run did less work: the program's code took {native_seconds:.2} s of CPU time natively, and only {instrumented_seconds:.2} s when instrumented; \
                 it may work for a fixed time, or resume from a file that the first run wrote"
            ),
            Self::FewerProcesses => write!(f, "the second run had fewer processes than the first"),
            Self::InputNotKept(cause) => write!(f, "{cause}; the program was not run again"),
        }
    }
}
