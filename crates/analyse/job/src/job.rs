//! The merged result. All but its rows can be read back from JSON.

use std::sync::Arc;

use eaves_result::Ending;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::input::Label;
use crate::rows::{Number, Rows};
use crate::spread::Spread;
use crate::{MergeError, SCHEMA};

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    /// Always `job`.
    pub kind: String,
    pub job: Option<String>,
    /// The lowest rank's.
    pub command: Vec<String>,
    pub groups: Vec<String>,
    pub size: u32,
    /// If not, totals are over the ranks that are there, as far as they had got.
    pub complete: bool,
    pub missing: Vec<Missing>,
    /// That of the lowest rank that failed. Ranks that were merely stopped come last.
    pub exit: Ending,
    pub warnings: Vec<String>,
    /// What any rank's result lacks. `None` if one of those does not have this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<Vec<serde_json::Value>>,
    /// Whether every rank left spin loops and the OpenMP runtime uncounted.
    #[serde(default)]
    pub skips_waiting: bool,
    /// The lowest rank's.
    #[serde(default)]
    pub simulation: serde_json::Value,
    pub figures: IndexMap<String, Figure>,
    pub ranks: Vec<RankInfo>,
    pub regions: Vec<Region>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Missing {
    pub rank: u32,
    pub host: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Figure {
    pub unit: String,
    pub source: Option<String>,
    pub formula: Option<String>,
    /// The first rank's, like `source`.
    #[serde(default)]
    pub events: serde_json::Value,
    /// Every rank's.
    #[serde(default)]
    pub caveats: Vec<String>,
    /// Whether a total is the sockets' mean, as for a clock's cycles.
    #[serde(default)]
    pub averaged: bool,
    pub share: Option<f64>,
    pub cause: Option<String>,
    pub remedy: Option<String>,
    /// Whether text reports give it a row.
    #[serde(default = "yes")]
    pub shown: bool,
}

fn yes() -> bool {
    true
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RankInfo {
    pub rank: u32,
    pub host: Arc<str>,
    pub cpus: Option<Vec<u32>>,
    pub sockets: Vec<u32>,
    pub exit: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<serde_json::Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Region {
    pub name: String,
    pub scope: String,
    /// Of those that entered it.
    pub host_count: usize,
    pub rank_count: usize,
    pub thread_count: usize,
    pub total: Total,
    pub origin: IndexMap<String, String>,
    pub spread: IndexMap<String, Spreads>,
    /// The seconds of neighbouring ranks, in a bounded number of slices.
    pub slices: Vec<Slice>,
    #[serde(skip_deserializing)]
    pub hosts: Rows,
    #[serde(skip_deserializing)]
    pub domains: Rows,
    #[serde(skip_deserializing)]
    pub ranks: Rows,
    #[serde(skip_deserializing)]
    pub threads: Rows,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Total {
    pub calls: Option<Number>,
    /// The slowest thread's.
    pub seconds: Option<f64>,
    pub values: IndexMap<String, Option<Number>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Spreads {
    pub ranks: Option<Spread>,
    pub hosts: Option<Spread>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Slice {
    pub first_rank: u32,
    pub last_rank: u32,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

impl Job {
    /// If other ranks were then stopped, this one is the likely cause.
    pub fn note_first_to_end(&mut self, rank: u32) {
        let Some(first) = self.ranks.iter().find(|info| info.rank == rank) else { return };
        let is_victim = |other: &RankInfo| other.exit.was_stopped() && other.exit != first.exit;
        if self.ranks.iter().any(is_victim) {
            self.warnings
                .push(format!("rank {rank} on {} ended first: {}", first.host, first.exit));
            self.exit = if first.exit.is_success() { self.exit } else { first.exit };
        }
    }

    /// `None` if the text is not a job's document at all.
    pub fn read(origin: &str, text: &str) -> Result<Option<Self>, MergeError> {
        let unreadable =
            |problem: String| MergeError::Unreadable { origin: origin.into(), problem };
        match serde_json::from_str::<Label>(text) {
            Ok(Label { kind: Some(kind), schema, .. }) if kind == "job" => match schema {
                Some(SCHEMA) => {
                    serde_json::from_str(text).map_err(|error| unreadable(error.to_string()))
                }
                _ => Err(unreadable(format!("this eaves reads schema {SCHEMA} only"))),
            },
            _ => Ok(None),
        }
    }
}
