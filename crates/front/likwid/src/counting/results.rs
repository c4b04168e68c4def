//! One form for the results of a single run, a timeline's interval and an MPI job, so that the same
//! code builds LIKWID's tables for all three.

use std::collections::HashMap;

use eaves_result::Origin;
use eaves_result::stat::{self, FigureNote, Origins, Scope, Values};

#[derive(Debug)]
pub struct Results {
    /// The CPUs that the program was pinned to.
    pub cpus: Option<Vec<u32>>,
    pub figures: HashMap<String, FigureNote>,
    /// The whole run, and then the marked regions.
    pub regions: Vec<Region>,
}

#[derive(Debug)]
pub struct Region {
    pub name: String,
    pub scope: Scope,
    pub threads: Vec<Row>,
    pub sockets: Vec<Socket>,
    /// The total of each rank of a job.
    pub ranks: Vec<Row>,
    pub total: Row,
    pub origins: Origins,
    /// For an interval, the seconds from the start of the run to its end.
    pub end_time: Option<f64>,
    /// For an interval, the cause of each missing figure.
    pub causes: HashMap<String, String>,
}

/// The figures of a thread, a CPU, a rank or a total.
#[derive(Debug, Default)]
pub struct Row {
    pub rank: Option<u32>,
    pub cpu: Option<u32>,
    pub calls: Option<f64>,
    pub seconds: Option<f64>,
    pub values: Values,
}

/// The figures that belong to a socket, such as its memory traffic.
#[derive(Debug)]
pub struct Socket {
    /// The socket's host, in a job.
    pub host: Option<String>,
    pub id: u32,
    pub values: Values,
}

impl Row {
    pub fn value(&self, figure: &str) -> Option<f64> {
        self.values.value(figure)
    }
}

impl Region {
    /// Whether any figure has this origin.
    pub fn has_origin(&self, origin: Origin) -> bool {
        self.origins.entries().contains(&origin)
    }

    /// Whether the figure belongs to a socket rather than to a thread.
    pub fn is_per_socket(&self, figure: &str) -> bool {
        !matches!(figure, "seconds" | "calls" | "call_seconds")
            && self.sockets.first().is_some_and(|socket| socket.values.get(figure).is_some())
    }
}

impl From<stat::Document> for Results {
    fn from(document: stat::Document) -> Self {
        Self {
            cpus: document.cpus,
            figures: document.figures.into_iter().collect(),
            regions: document.regions.into_iter().map(Region::from).collect(),
        }
    }
}

impl From<stat::Interval> for Region {
    fn from(stat::Interval { time, region, causes }: stat::Interval) -> Self {
        Self { end_time: Some(time), causes: causes.into_iter().collect(), ..region.into() }
    }
}

impl From<stat::Region> for Region {
    fn from(region: stat::Region) -> Self {
        let thread = |stat::Thread { cpu, calls, seconds, values, .. }| Row {
            cpu,
            ..stat::Counts { calls, seconds, values }.into()
        };
        let socket = |stat::Domain { id, values, .. }| Socket { host: None, id, values };
        Self {
            name: region.name,
            scope: region.scope,
            threads: region.threads.into_iter().map(thread).collect(),
            sockets: region.domains.into_iter().map(socket).collect(),
            ranks: Vec::new(),
            total: region.total.into(),
            origins: region.origin,
            end_time: None,
            causes: HashMap::new(),
        }
    }
}

impl From<stat::Counts> for Row {
    fn from(stat::Counts { calls, seconds, values }: stat::Counts) -> Self {
        Self { rank: None, cpu: None, calls: calls.map(f64::from), seconds, values }
    }
}
