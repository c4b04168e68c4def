//! What a run with windows leaves behind. Times are in seconds, on the clock of the samples.

use std::collections::HashMap;
use std::ops::Range;

use eaves_count::{LoggedCalls, PartState, RegionName};
use eaves_exact::ProfileMemory;
use eaves_launch::Usage;
use eaves_result::Problem;
use eaves_shared_counts::Word;

use crate::activity::Activity;
use crate::burst::Burst;
use crate::storage::DataUses;

pub struct Recording {
    /// When the program began and ended to be watched.
    pub span: Range<f64>,
    /// The times that are in no sample, in order.
    pub pauses: Vec<Pause>,
    /// What the program used during the pauses.
    pub paused_usage: Usage,
    /// The CPU time that eaves itself used outside the pauses.
    pub own_seconds: f64,
    /// The descriptions of the blocks that windows have seen, or why there are none.
    pub blocks: Result<ProfileMemory, &'static Problem>,
    pub processes: Vec<Traced>,
    pub bursts: Vec<Burst>,
    pub region_names: Vec<RegionName>,
    /// Each thread's part of each region, at the end.
    pub parts: Vec<PartState>,
    pub logged_calls: Vec<LoggedCalls>,
    pub thread_lives: HashMap<u32, Range<f64>>,
}

#[derive(Debug, Clone)]
pub struct Pause {
    pub span: Range<f64>,
    /// This is `None` for a time that the user has left out.
    pub window: Option<Window>,
    /// The time that each part of a region was open, by the part's number.
    pub part_seconds: Vec<f64>,
    /// The calls that each part completed.
    pub part_calls: Vec<u64>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Window {
    /// The time for which at least one thread was in the code cache. The rest passed natively.
    pub held_seconds: f64,
    /// The sum of the threads' times in it.
    pub thread_seconds: f64,
}

/// What the windows saw of one process, between two calls of `exec`.
#[derive(Default)]
pub struct Traced {
    pub pid: u32,
    /// When the engine first met it.
    pub since: f64,
    pub observations: HashMap<Circumstances, Tallies>,
    pub activity: Activity,
    pub anchors: Vec<Anchor>,
    pub part_work: Vec<PartWork>,
    pub data: DataUses,
}

/// The tallies of blocks, by their offset in the shared profile, summed over the threads.
pub type Tallies = HashMap<u64, Box<[Word]>>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Circumstances {
    /// The index of the window in [`Recording::pauses`].
    pub window: usize,
    /// Whether the caches may still have held the lines of the window before.
    pub is_cold: bool,
    /// Whether this window alone had loaded as many lines as the caches hold.
    pub is_refilled: bool,
    /// Whether the last-level cache had never been full, so that each of its misses was a first use.
    pub is_filling: bool,
    /// The regions that were open.
    pub regions: Vec<usize>,
}

/// What one thread did in one region during one window.
#[derive(Debug, Clone, Copy, Default)]
pub struct PartWork {
    pub window: usize,
    pub part: usize,
    pub instructions: f64,
    /// The calls that the window saw, whole or in part.
    pub calls: u64,
    /// How often the thread entered or left the code cache in the middle of a call.
    pub cuts: u64,
}

/// An instruction whose executions are counted while the program runs natively. Windows tell how much
/// work goes with each of them.
pub struct Anchor {
    pub address: u64,
    /// The fraction by which counting may distort the time of the code around it.
    pub distortion: f64,
    /// The address of a probe in the tight loop whose runs this one counts. That probe is on only now and then.
    pub inner: Option<u64>,
    pub counts: AnchorCounts,
}

pub enum AnchorCounts {
    /// A probe or a breakpoint counts every execution.
    Counted(Vec<Reading>),
    /// A loop's own counter shows how fast it advances while a thread is in `code`.
    Pace { code: Range<u64>, pulses: Vec<Pulse> },
}

#[derive(Debug, Clone)]
pub struct Reading {
    pub span: Range<f64>,
    pub executions: u64,
}

/// One measurement of a loop's pace.
#[derive(Debug, Clone, Copy)]
pub struct Pulse {
    pub time: f64,
    /// The executions per second of CPU time, or `None` if the loop started again meanwhile.
    pub rate: Option<f64>,
}

impl Recording {
    pub fn windows(&self) -> impl Iterator<Item = (&Pause, Window)> {
        self.pauses.iter().filter_map(|pause| Some((pause, pause.window?)))
    }
}

impl Pause {
    pub fn seconds_within(&self, span: &Range<f64>) -> f64 {
        (self.span.end.min(span.end) - self.span.start.max(span.start)).max(0.0)
    }

    pub fn seconds(&self) -> f64 {
        self.span.end - self.span.start
    }
}
