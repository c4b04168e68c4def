//! The warnings about placement, and their wording.

use std::fmt;
use std::time::Duration;

use eaves_text::some_of;
use eaves_topo::IdSet;

/// Threads beyond this number are counted but not named.
const NAMES_SHOWN: usize = 3;

#[derive(Debug, Clone)]
pub enum Warning {
    Expression(String),
    Quota {
        quota: f64,
        cpus: usize,
    },
    Overridden {
        name: &'static str,
        value: String,
    },
    NotPreloadable {
        is_static: bool,
    },
    SkipMaskIgnored,
    ForeignPlaces,
    InheritedOneCpu,
    MayHaveCountedOne,
    NoJournal(String),
    /// Busy threads competed for each of `cpus`. `time` and `threads` are those of the `worst` one.
    SharedCpu {
        cpus: IdSet,
        worst: u32,
        time: Duration,
        run: Duration,
        threads: Vec<String>,
    },
    Repinned {
        threads: Vec<String>,
    },
    Unplaced {
        threads: Vec<String>,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expression(text) => f.write_str(text),
            Self::Quota { quota, cpus } => write!(
                f,
                "this cgroup's CPU quota is {} CPUs, so {cpus} busy threads will be throttled",
                (quota * 1e3).round() / 1e3
            ),
            Self::Overridden { name, value } => {
                write!(f, "{name}={value} conflicts with -C and is ignored")
            }
            Self::NotPreloadable { is_static } => write!(
                f,
                "the program is {}, so its threads were confined to the CPUs but not pinned individually",
                match is_static {
                    true => "statically linked and has no OpenMP",
                    false => "unreadable or not a native 64-bit executable",
                }
            ),
            Self::SkipMaskIgnored => {
                f.write_str("the skip mask is ignored: it needs a dynamically linked program")
            }
            Self::ForeignPlaces => f.write_str(
                "a script or launcher changed OMP_PLACES, OMP_PROC_BIND, GOMP_CPU_AFFINITY or KMP_AFFINITY, \
                 so OpenMP threads followed that and not -C; remove the setting",
            ),
            Self::InheritedOneCpu => f.write_str(
                "a child process started with only one of the CPUs; \
                 a statically linked parent passes on its own affinity mask, so link the parent dynamically",
            ),
            Self::MayHaveCountedOne => f.write_str(
                "the program read its main thread's affinity mask, which has one CPU, and then kept only one CPU busy; \
                 if it counts CPUs with a loop of its own, add --float-main",
            ),
            Self::NoJournal(cause) => write!(
                f,
                "cannot share memory with the program ({cause}), so eaves cannot tell what started its threads"
            ),
            Self::SharedCpu { cpus, worst, time, run, threads } => {
                write!(
                    f,
                    "busy threads shared CPU {worst} for about {:.2} s of {:.2} s: {}",
                    time.as_secs_f64(),
                    run.as_secs_f64(),
                    some_of(threads, threads.len(), NAMES_SHOWN)
                )?;
                match cpus.difference(&IdSet::from_iter([*worst])) {
                    others if others.is_empty() => Ok(()),
                    others => write!(f, "; others shared CPU {others}"),
                }
            }
            Self::Repinned { threads } => {
                write!(f, "the program re-pinned itself: {}", some_of(threads, threads.len(), NAMES_SHOWN))
            }
            Self::Unplaced { threads } => write!(
                f,
                "busy threads were not placed, as they were started by a static program or without pthread_create: {}",
                some_of(threads, threads.len(), NAMES_SHOWN)
            ),
        }
    }
}
