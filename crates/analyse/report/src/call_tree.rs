//! The tree of all call stacks, and what each thread did over time.

use eaves_result::OpenEnum;
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kinds::ActivityKind;

/// A node with a smaller share of the time counts for its caller. So do the smallest beyond `MAX_NODES`.
const MIN_SHARE: f64 = 1e-4;
const MAX_NODES: usize = 8000;

/// The threads' elapsed time by call stack. It is measured by samples.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CallTree {
    pub frames: Vec<TreeFrame>,
    /// Each node comes after its caller.
    pub nodes: Vec<TreeNode>,
    /// The busiest threads, or in a job those of evenly spaced ranks.
    pub timeline: Vec<TreeLane>,
}

/// A function, a line of Python, or an activity at the end of a stack.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct TreeFrame {
    pub name: String,
    /// `compiled`, `inlined`, `python`, `missing` for frames that could not be read, or an activity's scope.
    pub kind: String,
    /// The full name of a function, if that is longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// The name of its source file and, for Python, the line; or else the name of its module.
    pub place: String,
    /// Whether it is in the program's own source, and not in a library.
    pub is_own: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct TreeNode {
    /// An index in `frames`.
    pub frame: usize,
    /// An index in `nodes`.
    pub caller: Option<usize>,
    /// The time of the stacks that end here, summed over the threads.
    pub seconds: f64,
}

/// One thread's stacks over the program's time, which leaves out the windows.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TreeLane {
    pub name: String,
    pub start_seconds: f64,
    pub interval_seconds: f64,
    /// An index in `nodes` for each interval.
    pub samples: Vec<usize>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Damage {
    #[error("node {0} of its call tree is damaged")]
    Node(usize),
    #[error("lane {0} of its timeline is damaged")]
    Lane(usize),
}

impl TreeFrame {
    pub fn activity(&self) -> Option<ActivityKind> {
        OpenEnum::new(&self.kind).known()
    }

    pub fn is_python(&self) -> bool {
        self.kind == "python"
    }
}

impl CallTree {
    /// Each node's time, with that of all that it calls.
    pub fn inclusive_seconds(&self) -> Vec<f64> {
        let mut seconds: Vec<f64> = self.nodes.iter().map(|node| node.seconds).collect();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            node.caller.into_iter().for_each(|caller| seconds[caller] += seconds[index]);
        }
        seconds
    }

    /// The frames of a node's stack, the innermost first.
    pub fn stack(&self, node: usize) -> impl Iterator<Item = &TreeFrame> + Clone {
        std::iter::successors(Some(node), |&it| self.nodes[it].caller)
            .map(|it| &self.frames[self.nodes[it].frame])
    }

    /// Checks a tree from a file, so that its users can rely on its indices and times.
    pub(crate) fn check(&self) -> Result<(), Damage> {
        /// A sampler's stack is never this deep.
        const MAX_DEPTH: usize = 4096;
        const TIMES: std::ops::RangeInclusive<f64> = 0.0..=1e12;
        let mut depths = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let depth = node.caller.map_or(Some(0), |caller| depths.get(caller).copied());
            let is_sound = node.frame < self.frames.len() && TIMES.contains(&node.seconds);
            let depth = depth.filter(|&depth| depth < MAX_DEPTH && is_sound);
            depths.push(1 + depth.ok_or(Damage::Node(index))?);
        }
        let is_damaged = |lane: &TreeLane| {
            [lane.start_seconds, lane.interval_seconds].iter().any(|time| !TIMES.contains(time))
                || lane.samples.iter().any(|&node| node >= self.nodes.len())
        };
        self.timeline.iter().position(is_damaged).map_or(Ok(()), |it| Err(Damage::Lane(it)))
    }
}

#[derive(Default)]
pub(crate) struct TreeBuilder {
    frames: IndexSet<TreeFrame>,
    /// The seconds by caller and frame.
    nodes: IndexMap<(Option<usize>, usize), f64>,
    pub timeline: Vec<TreeLane>,
}

impl TreeBuilder {
    pub fn frame(&mut self, frame: TreeFrame) -> usize {
        self.frames.insert_full(frame).0
    }

    /// Adds seconds to a node, and returns its index.
    pub fn add(&mut self, caller: Option<usize>, frame: usize, seconds: f64) -> usize {
        let entry = self.nodes.entry((caller, frame));
        let index = entry.index();
        *entry.or_default() += seconds;
        index
    }

    /// Adds another tree's times, and returns the index of each of its nodes.
    pub fn add_tree(&mut self, tree: &CallTree) -> Vec<usize> {
        let frames: Vec<usize> =
            tree.frames.iter().map(|frame| self.frame(frame.clone())).collect();
        let mut indices = Vec::new();
        for node in &tree.nodes {
            indices.push(self.add(
                node.caller.map(|it| indices[it]),
                frames[node.frame],
                node.seconds,
            ));
        }
        indices
    }

    /// Leaves out the nodes with little time.
    pub fn finish(self) -> CallTree {
        let nodes = self.nodes.into_iter().map(|((caller, frame), seconds)| TreeNode {
            frame,
            caller,
            seconds,
        });
        let whole = CallTree {
            frames: Vec::from_iter(self.frames),
            nodes: nodes.collect(),
            timeline: Vec::new(),
        };
        let inclusive = whole.inclusive_seconds();
        let mut sorted = inclusive.clone();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let all: f64 = whole.nodes.iter().map(|node| node.seconds).sum();
        let least = sorted.get(MAX_NODES).map_or(0.0, |&it| it).max(MIN_SHARE * all);
        let (mut pruned, mut indices) = (Self::default(), Vec::<usize>::new());
        for (node, seconds) in whole.nodes.iter().zip(inclusive) {
            let caller = node.caller.map(|it| indices[it]);
            indices.push(match caller.filter(|_| seconds <= least) {
                Some(caller) => {
                    pruned.nodes[caller] += node.seconds;
                    caller
                }
                None => {
                    let frame = pruned.frame(whole.frames[node.frame].clone());
                    pruned.add(caller, frame, node.seconds)
                }
            });
        }
        let mut timeline = self.timeline;
        timeline
            .iter_mut()
            .flat_map(|lane| &mut lane.samples)
            .for_each(|node| *node = indices[*node]);
        let nodes = pruned.nodes.into_iter().map(|((caller, frame), seconds)| TreeNode {
            frame,
            caller,
            seconds,
        });
        CallTree { frames: Vec::from_iter(pruned.frames), nodes: nodes.collect(), timeline }
    }
}
