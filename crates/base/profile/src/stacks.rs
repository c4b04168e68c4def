//! All of the threads' time, divided by call stack and by what the thread was doing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::code::SourceLocation;
use crate::errors::Measure;
use crate::time::SampledTime;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Stacks {
    pub frames: Vec<Frame>,
    /// The tree of all stacks. Each node comes after its caller.
    pub nodes: Vec<Node>,
    pub paths: Vec<Path>,
    /// The time between two samples of a [`Lane`].
    pub interval_seconds: f64,
    /// The threads, by their ids.
    pub lanes: BTreeMap<u32, Lane>,
    /// The stacks that have allocated large blocks, each with its innermost call first.
    pub allocations: Vec<Vec<CallSite>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSite {
    pub frame: usize,
    /// Its column in the line, counted from 1.
    pub column: Option<u32>,
}

/// One line of a function, or all of it if it has no lines.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub kind: FrameKind,
    /// The index in `Profile::functions` of the compiled function that it is in.
    pub function: Option<usize>,
    /// The index in `Profile::code` of the code that it is in, if that is known.
    pub code: Option<usize>,
    pub source: SourceLocation,
    /// Whether its source file is on this machine. That of a packaged program seldom is.
    pub has_source: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameKind {
    Compiled,
    /// A function that was inlined into the frame before it.
    Inlined,
    Python,
    /// It stands for frames that could not be read.
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub frame: usize,
    pub caller: Option<usize>,
}

/// What a thread is doing. A system call is named by its number on this architecture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ThreadState {
    User,
    PageFault,
    /// It runs in the kernel. The call is unknown if no stack was taken there.
    Kernel(Option<u32>),
    Asleep(Option<u32>),
    /// It could run, but has no CPU.
    Preempted,
}

/// The time that threads spent in one state with one stack.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Path {
    /// The innermost node. Time in the kernel or off the CPU may have none.
    pub stack: Option<usize>,
    pub state: ThreadState,
    /// The time by thread id.
    pub threads: BTreeMap<u32, SampledTime>,
    /// Only time in user space has this.
    pub work: Option<Work>,
}

/// The part of some code's counts that belongs to a path.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Work {
    /// An index in `Profile::code`.
    pub code: usize,
    /// The fraction of each [`Measure`].
    pub shares: [f64; Measure::ALL.len()],
    /// Whether those are only its share of the code's time, as if all callers ran the code equally fast.
    pub is_by_time: bool,
    /// How many stacks were taken in the code's function. With none, the path has the stack of other
    /// code that ran at about the same time.
    pub stacks: usize,
    /// How often one of those stacks had other callers than the one before it.
    pub changes: usize,
}

/// What one thread did over time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lane {
    pub pid: u32,
    /// The number of intervals before its first sample.
    pub start: usize,
    /// An index in [`Stacks::paths`] for each interval.
    pub samples: Vec<usize>,
}

impl Stacks {
    /// The frames of a stack, the innermost first.
    pub fn frames_of(&self, stack: Option<usize>) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(stack, |&node| self.nodes[node].caller)
            .map(|node| self.nodes[node].frame)
    }
}

impl Path {
    pub fn seconds(&self) -> f64 {
        self.threads.values().map(|time| time.cpu_seconds).sum()
    }
}
