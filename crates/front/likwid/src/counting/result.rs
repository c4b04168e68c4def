//! The parts of eaves's JSON that the tables are made of. A job's has the same form.

use std::collections::HashMap;

use serde::Deserialize;

pub type Values = HashMap<String, Option<f64>>;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Counted {
    /// Those that the program was pinned to.
    pub cpus: Option<Vec<u32>>,

    pub figures: HashMap<String, Figure>,
    /// The whole run first.
    pub regions: Vec<Region>,
    pub ranks: Vec<Rank>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Figure {
    pub unit: String,
    pub caveats: Vec<String>,
    pub cause: Option<String>,
    pub remedy: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Region {
    pub name: String,
    pub scope: String,
    pub threads: Vec<Part>,
    pub domains: Vec<Socket>,
    pub ranks: Vec<Part>,
    pub total: Part,
    pub origin: HashMap<String, String>,
    /// Of an interval: when it ended, and why figures are missing.
    pub time: Option<f64>,
    pub causes: HashMap<String, String>,
}

/// A thread, a CPU, a rank or a total.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Part {
    pub rank: Option<u32>,
    pub cpu: Option<u32>,
    pub calls: Option<f64>,
    pub seconds: Option<f64>,
    pub values: Values,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Socket {
    pub host: Option<String>,
    pub id: u32,
    pub values: Values,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Rank {
    pub rank: u32,
    pub host: String,
    pub cpus: Vec<u32>,
    pub sockets: Vec<u32>,
}

impl Part {
    pub fn value(&self, figure: &str) -> Option<f64> {
        self.values.get(figure).copied().flatten()
    }
}

impl Region {
    pub fn has_origin(&self, origin: &str) -> bool {
        self.origin.values().any(|own| own == origin)
    }

    /// Its time is that of the cache simulation, so a rate would mislead.
    pub fn is_slowed_by_simulation(&self) -> bool {
        self.has_origin("simulated")
            && self.origin.get("seconds").is_some_and(|it| it == "perturbed")
    }

    /// Whether the figure is a socket's, and not a thread's.
    pub fn is_shared(&self, figure: &str) -> bool {
        !matches!(figure, "seconds" | "calls" | "call_seconds")
            && self.domains.first().is_some_and(|socket| socket.values.contains_key(figure))
    }
}
