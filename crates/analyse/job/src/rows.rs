//! The figures of each thread, rank, host and socket. There may be millions of rows, so they share
//! one list of names.

use std::sync::Arc;

use eaves_result::stat::{DomainKind, Number, Values};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::columns::{CALLS, SECONDS};

/// A table whose columns are the job's figures, in their order.
#[derive(Debug, Default)]
pub struct Rows {
    pub(crate) names: Arc<[String]>,
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Row {
    pub host: Arc<str>,
    pub subject: Subject,
    /// The value of each column. NaN, or the end of the list, stands for a missing figure.
    pub(crate) values: Box<[f64]>,
}

/// What a row's figures belong to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// `cpu` is the CPU on which the thread was last seen.
    Thread {
        rank: u32,
        thread: u32,
        pid: u32,
        tid: u32,
        cpu: Option<u32>,
    },
    /// A whole CPU that a rank watched. It is listed among the threads.
    Cpu {
        rank: u32,
        thread: u32,
        cpu: Option<u32>,
    },
    Rank {
        rank: u32,
    },
    Host {
        rank_count: u32,
    },
    Domain {
        kind: DomainKind,
        id: u32,
    },
}

impl Rows {
    /// A copy of a row's figures with their names.
    pub fn values(&self, row: &Row) -> Values {
        let values = (0..self.names.len()).map(|column| row.value(column).map(Number));
        Values::new(Arc::clone(&self.names), values)
    }
}

impl Row {
    /// `column` is the figure's index among the job's figures.
    pub fn value(&self, column: usize) -> Option<f64> {
        self.values.get(column).copied().filter(|value| !value.is_nan())
    }

    pub fn rank(&self) -> Option<u32> {
        match self.subject {
            Subject::Thread { rank, .. } | Subject::Cpu { rank, .. } | Subject::Rank { rank } => {
                Some(rank)
            }
            Subject::Host { .. } | Subject::Domain { .. } => None,
        }
    }
}

// The JSON form of each kind of row. They repeat their common fields, because serde is slower at
// writing a flattened struct.

/// One thread's part of a region. Without a `pid` and a `tid`, it is a whole CPU.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ThreadRow<'a> {
    rank: u32,
    host: &'a str,
    /// The thread's number within its rank.
    thread: u32,
    pid: Option<u32>,
    tid: Option<u32>,
    /// The CPU on which the thread was last seen.
    cpu: Option<u32>,
    /// The number of completed calls.
    calls: Option<Number>,
    seconds: Option<f64>,
    /// Each quantity and metric, in the unit that `figures` gives. An unavailable one is null.
    #[schemars(with = "Values")]
    values: NamedValues<'a>,
}

/// One rank's part of a region.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RankRow<'a> {
    rank: u32,
    host: &'a str,
    /// The number of completed calls.
    calls: Option<Number>,
    /// The time of the slowest thread.
    seconds: Option<f64>,
    /// Each quantity and metric, in the unit that `figures` gives. An unavailable one is null.
    #[schemars(with = "Values")]
    values: NamedValues<'a>,
}

/// One host's part of a region.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HostRow<'a> {
    host: &'a str,
    /// The number of its ranks that entered the region.
    rank_count: u32,
    /// The number of completed calls.
    calls: Option<Number>,
    /// The time of the slowest thread.
    seconds: Option<f64>,
    /// Each quantity and metric, in the unit that `figures` gives. An unavailable one is null.
    #[schemars(with = "Values")]
    values: NamedValues<'a>,
}

/// Hardware that ranks share, with the figures that belong to it, such as a socket's memory traffic
/// and energy.
#[derive(Serialize, JsonSchema)]
pub(crate) struct DomainRow<'a> {
    host: &'a str,
    kind: DomainKind,
    id: u32,
    /// The quantities and metrics that it has, in the unit that `figures` gives.
    #[schemars(with = "Values")]
    values: NamedValues<'a>,
}

struct NamedRow<'a> {
    names: &'a [String],
    row: &'a Row,
}

struct NamedValues<'a> {
    names: &'a [String],
    row: &'a Row,
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(|row| NamedRow { names: &self.names, row }))
    }
}

impl Serialize for NamedRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { names, row } = *self;
        let (host, values) = (&*row.host, NamedValues { names, row });
        let (calls, seconds) = (row.value(CALLS).map(Number), row.value(SECONDS));
        match row.subject {
            Subject::Thread { rank, thread, pid, tid, cpu } => {
                let (pid, tid) = (Some(pid), Some(tid));
                ThreadRow { rank, host, thread, pid, tid, cpu, calls, seconds, values }
                    .serialize(serializer)
            }
            Subject::Cpu { rank, thread, cpu } => {
                ThreadRow { rank, host, thread, pid: None, tid: None, cpu, calls, seconds, values }
                    .serialize(serializer)
            }
            Subject::Rank { rank } => {
                RankRow { rank, host, calls, seconds, values }.serialize(serializer)
            }
            Subject::Host { rank_count } => {
                HostRow { host, rank_count, calls, seconds, values }.serialize(serializer)
            }
            Subject::Domain { kind, id } => {
                DomainRow { host, kind, id, values }.serialize(serializer)
            }
        }
    }
}

impl Serialize for NamedValues<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { names, row } = *self;
        let entries =
            names.iter().enumerate().map(|(column, name)| (name, row.value(column).map(Number)));
        let is_domain = matches!(row.subject, Subject::Domain { .. });
        serializer.collect_map(entries.filter(|(_, value)| value.is_some() || !is_domain))
    }
}
