//! The figures of each thread, rank, host or socket. There may be millions, so names are kept apart.

use std::sync::Arc;

use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};

use crate::columns::{CALLS, SECONDS};

/// Written with no fraction if it is whole.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Number(pub f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            whole if whole.fract() == 0.0 && whole.abs() < 2f64.powi(63) => {
                serializer.serialize_i64(whole as i64)
            }
            value => serializer.serialize_f64(value),
        }
    }
}

#[derive(Debug, Default)]
pub struct Rows {
    pub(crate) names: Arc<[String]>,
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Row {
    pub host: Arc<str>,
    pub(crate) who: Who,
    /// By column. NaN, or the end of the list, stands for a figure that is not there.
    pub(crate) values: Box<[f64]>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Who {
    Thread { rank: u32, thread: u32, pid: u32, tid: u32, cpu: Option<u32> },
    Rank { rank: u32 },
    Host { ranks: u32 },
    Domain { kind: Box<str>, id: u32 },
}

impl Row {
    pub fn value(&self, column: usize) -> Option<f64> {
        self.values.get(column).copied().filter(|value| !value.is_nan())
    }

    pub fn rank(&self) -> Option<u32> {
        match self.who {
            Who::Thread { rank, .. } | Who::Rank { rank } => Some(rank),
            Who::Host { .. } | Who::Domain { .. } => None,
        }
    }
}

struct Named<'a>(&'a [String], &'a Row);
struct Values<'a>(&'a [String], &'a Row);

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(|row| Named(&self.names, row)))
    }
}

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self(names, row) = self;
        let mut object = serializer.serialize_map(None)?;
        if let Some(rank) = row.rank() {
            object.serialize_entry("rank", &rank)?;
        }
        object.serialize_entry("host", &row.host)?;
        match &row.who {
            Who::Thread { thread, pid, tid, cpu, .. } => {
                for (key, value) in [
                    ("thread", Some(*thread)),
                    ("pid", Some(*pid)),
                    ("tid", Some(*tid)),
                    ("cpu", *cpu),
                ] {
                    object.serialize_entry(key, &value)?;
                }
            }
            Who::Rank { .. } => {}
            Who::Host { ranks } => object.serialize_entry("rank_count", ranks)?,
            Who::Domain { kind, id } => {
                object.serialize_entry("kind", kind)?;
                object.serialize_entry("id", id)?;
            }
        }
        if !matches!(row.who, Who::Domain { .. }) {
            object.serialize_entry("calls", &row.value(CALLS).map(Number))?;
            object.serialize_entry("seconds", &row.value(SECONDS))?;
        }
        object.serialize_entry("values", &Values(names, row))?;
        object.end()
    }
}

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = self
            .0
            .iter()
            .enumerate()
            .map(|(column, name)| (name, self.1.value(column).map(Number)));
        let is_domain = matches!(self.1.who, Who::Domain { .. });
        serializer.collect_map(entries.filter(|(_, value)| value.is_some() || !is_domain))
    }
}
