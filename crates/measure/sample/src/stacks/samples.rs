//! The stacks that were taken during a run, in bounded memory.

use std::ops::Range;

use eaves_profile::{SourceLocation, ThreadState};
use eaves_sys::os::Task;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::location::Location;

/// Past this many nodes, a new stack keeps only the outer frames that are known already.
const MAX_NODES: usize = 1 << 18;
/// At this many samples, about half are dropped.
const MAX_SAMPLES: usize = 1 << 17;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RawFrame {
    Native(Location),
    /// An index in [`StackSamples::python_lines`].
    Python(u32),
    /// It stands for frames that could not be read.
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RawNode {
    pub frame: RawFrame,
    pub caller: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stack {
    pub leaf: Location,
    /// The innermost caller's index in [`StackSamples::nodes`].
    pub callers: Option<u32>,
}

#[derive(Debug, Clone)]
pub struct StackSample {
    /// The time for which the thread is taken to have had this stack.
    pub span: Range<f64>,
    /// The seconds that it stands for, which exceed its span once others have been dropped.
    pub weight: f64,
    pub task: Task,
    pub state: ThreadState,
    pub stack: Stack,
}

#[derive(Debug, Default)]
pub struct StackSamples {
    /// The tree of callers. Each node comes after its own caller.
    pub nodes: IndexSet<RawNode, FxBuildHasher>,
    pub python_lines: Vec<SourceLocation>,
    pub samples: Vec<StackSample>,
    /// A sample with a lower weight is either dropped or given this one.
    least_weight: f64,
}

impl StackSample {
    pub fn new(span: Range<f64>, task: Task, state: ThreadState, stack: Stack) -> Self {
        Self { weight: span.end - span.start, span, task, state, stack }
    }

    /// Decides at random whether it stays, so that the sum of the weights is unchanged on average.
    fn survives(&mut self, least_weight: f64) -> bool {
        let stays = fastrand::f64() * least_weight <= self.weight;
        self.weight = self.weight.max(least_weight);
        stays
    }
}

impl StackSamples {
    /// Returns the node of some frames, of which the outermost is first.
    pub fn node(&mut self, frames: impl Iterator<Item = RawFrame>) -> Option<u32> {
        let mut caller = None;
        for frame in frames {
            let node = RawNode { frame, caller };
            if self.nodes.len() >= MAX_NODES && !self.nodes.contains(&node) {
                return Some(
                    self.nodes.insert_full(RawNode { frame: RawFrame::Missing, caller }).0 as u32,
                );
            }
            caller = Some(self.nodes.insert_full(node).0 as u32);
        }
        caller
    }

    pub fn add(&mut self, mut sample: StackSample) {
        if sample.survives(self.least_weight) {
            self.samples.push(sample);
        }
        if self.samples.len() >= MAX_SAMPLES {
            let (_, median, _) = self
                .samples
                .select_nth_unstable_by(MAX_SAMPLES / 2, |a, b| a.weight.total_cmp(&b.weight));
            let least_weight = (2.0 * median.weight).max(1e-6);
            self.samples.retain_mut(|sample| sample.survives(least_weight));
            self.least_weight = least_weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_time_and_its_long_sleep_in_bounded_memory() {
        let (mut all, count) = (StackSamples::default(), 9 * MAX_SAMPLES);
        let stack = Stack { leaf: Location::Generated { address: 0 }, callers: None };
        let sample = |span, state| StackSample::new(span, Task { pid: 1, tid: 1 }, state, stack);
        fastrand::seed(1);
        all.add(sample(0.0..1000.0, ThreadState::Asleep(None)));
        (0..count).for_each(|_| all.add(sample(0.0..1.0, ThreadState::User)));
        let (user, asleep): (Vec<_>, Vec<_>) =
            all.samples.iter().partition(|it| it.state == ThreadState::User);
        assert!(all.samples.len() < MAX_SAMPLES && asleep[0].weight == 1000.0);
        assert!((user.iter().map(|it| it.weight).sum::<f64>() / count as f64 - 1.0).abs() < 0.02);
    }

    #[test]
    fn ever_new_stacks_are_shortened() {
        let mut all = StackSamples::default();
        let mut node = |line| all.node([RawFrame::Python(0), RawFrame::Python(line)].into_iter());
        let last = (1..2 * MAX_NODES as u32).map(&mut node).fold(None, |_, it| it).unwrap();
        assert_eq!(all.nodes[last as usize], RawNode { frame: RawFrame::Missing, caller: Some(0) });
        assert_eq!(all.nodes.len(), MAX_NODES + 1);
    }
}
