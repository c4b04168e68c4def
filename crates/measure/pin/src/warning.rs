//! Everything that placement warns of, and its wording.

use std::fmt;
use std::time::Duration;

use eaves_text::some_of;
use eaves_topo::IdSet;

/// Names beyond these are only counted.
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
    OutOfReach {
        is_static: bool,
    },
    SkipOutOfReach,
    RivalPlaces,
    CutToOne,
    MayHaveCountedOne,
    NoJournal(String),
    /// `time` and `threads` are those of `worst`, one of `cpus`.
    Shared {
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
                "this cgroup's quota is the time of {} CPUs, so {cpus} busy threads will be throttled",
                (quota * 1e3).round() / 1e3
            ),
            Self::Overridden { name, value } => {
                write!(f, "{name}={value} conflicts with -C and is ignored")
            }
            Self::OutOfReach { is_static } => write!(
                f,
                "the program is {}, so its threads were kept within the CPUs but not placed one by one",
                match is_static {
                    true => "statically linked and has no OpenMP",
                    false => "unreadable or not a native 64-bit one",
                }
            ),
            Self::SkipOutOfReach => {
                f.write_str("the skip mask is ignored: it needs a dynamically linked program")
            }
            Self::RivalPlaces => f.write_str(
                "a script or launcher changed OMP_PLACES, OMP_PROC_BIND, GOMP_CPU_AFFINITY or KMP_AFFINITY, \
                 so OpenMP threads followed that and not -C; remove the setting",
            ),
            Self::CutToOne => f.write_str(
                "a child process started with only one of the CPUs; \
                 a static parent passes its own on, so link the parent dynamically",
            ),
            Self::MayHaveCountedOne => f.write_str(
                "the program looked at its main thread's one CPU, and then kept only one CPU busy; \
                 if it counts CPUs with a loop of its own, add --float-main",
            ),
            Self::NoJournal(cause) => write!(
                f,
                "cannot share memory with the program ({cause}), so who started its threads is unknown"
            ),
            Self::Shared { cpus, worst, time, run, threads } => {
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
                "busy threads were not placed, as they were started statically or without pthread_create: {}",
                some_of(threads, threads.len(), NAMES_SHOWN)
            ),
        }
    }
}
