//! Finds the stack for a sample, or for some time outside user space.
//!
//! A sample gets the callers of the stack in the same function that is nearest in time. That follows a
//! program's phases, and keeps each function's time as exact as the more frequent samples give it.

use std::ops::Range;

use eaves_profile::ThreadState;
use eaves_sample::Outside;
use rustc_hash::FxHashMap;

use super::observed::{Observed, by_distance};

/// Time outside user space gets no stack that was taken further from it than this.
const REACH_SECONDS: f64 = 0.25;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    FunctionInThread(usize, u32),
    Function(usize),
    /// The functions with one stack stand for those with none.
    RareInModule(usize, u32),
    Rare(u32),
    Thread(u32),
    Kernel(u32),
    Asleep(u32),
}

pub struct Matcher<'a> {
    all: &'a [Observed<'a>],
    /// The stacks, in the order of their times.
    lists: FxHashMap<Key, Vec<usize>>,
}

impl<'a> Matcher<'a> {
    pub fn new(all: &'a [Observed<'a>], module_of: impl Fn(usize) -> usize) -> Self {
        let mut lists: FxHashMap<Key, Vec<usize>> = FxHashMap::default();
        for (index, &Observed { sample, function, starter, .. }) in all.iter().enumerate() {
            let tid = sample.task.tid;
            let keys = match sample.state {
                ThreadState::User => &[
                    Key::FunctionInThread(function, tid),
                    Key::Function(function),
                    Key::Thread(tid),
                ][..],
                ThreadState::Asleep(_) => &[Key::Asleep(tid)],
                _ => &[Key::Kernel(tid)],
            };
            // A worker's stack tells its starter's too, which may have few of its own if it has to be stopped.
            let shared = starter
                .filter(|_| sample.state == ThreadState::User)
                .map(|tid| Key::FunctionInThread(function, tid));
            keys.iter()
                .copied()
                .chain(shared)
                .for_each(|key| lists.entry(key).or_default().push(index));
        }
        for (index, &Observed { sample, function, .. }) in all.iter().enumerate() {
            if sample.state == ThreadState::User && lists[&Key::Function(function)].len() == 1 {
                let keys = [
                    Key::RareInModule(module_of(function), sample.task.tid),
                    Key::Rare(sample.task.tid),
                ];
                keys.into_iter().for_each(|key| lists.entry(key).or_default().push(index));
            }
        }
        Self { all, lists }
    }

    /// The number of stacks that were taken in a function.
    pub fn stacks_in(&self, function: usize) -> usize {
        self.lists.get(&Key::Function(function)).map_or(0, Vec::len)
    }

    /// How often the callers change from one of those stacks to the next.
    pub fn changes_in(&self, function: usize) -> usize {
        let stacks = self.lists.get(&Key::Function(function)).map_or(&[][..], |it| it);
        stacks
            .windows(2)
            .filter(|pair| self.all[pair[0]].callers != self.all[pair[1]].callers)
            .count()
    }

    /// The stack for a sample. It is in another function if the sample's own has none.
    pub fn for_sample(
        &self,
        function: usize,
        module: usize,
        tid: u32,
        time: f64,
    ) -> Option<&'a Observed<'a>> {
        let keys = [
            Key::FunctionInThread(function, tid),
            Key::Function(function),
            Key::RareInModule(module, tid),
            Key::Rare(tid),
            Key::Thread(tid),
        ];
        let list = keys.iter().find_map(|key| self.lists.get(key))?;
        let nearest = |list: &Vec<usize>| {
            by_distance(self.all, list, time).next().map(|(index, _)| &self.all[index])
        };
        let found = nearest(list)?;
        // A worker's callers are its starter's, which may have a nearer stack in the same function.
        let starters = found
            .starter
            .filter(|_| found.function == function)
            .and_then(|tid| self.lists.get(&Key::FunctionInThread(function, tid)));
        starters.map_or(Some(found), nearest)
    }

    /// The stacks for a thread's time outside user space within a span, with their shares.
    pub fn for_absence(
        &self,
        tid: u32,
        state: Outside,
        span: &Range<f64>,
    ) -> Vec<(&'a Observed<'a>, f64)> {
        let list = match state {
            Outside::Kernel => self.lists.get(&Key::Kernel(tid)),
            Outside::Asleep => self.lists.get(&Key::Asleep(tid)),
            Outside::Preempted => None,
        };
        let (middle, radius) = (span.start.midpoint(span.end), (span.end - span.start) / 2.0);
        let near = || {
            by_distance(self.all, list.map_or(&[], |it| it), middle)
                .map(|(it, distance)| (&self.all[it], distance))
        };
        let weighted = |(stack, _): (&'a Observed<'a>, f64)| {
            let own = &stack.sample.span;
            let overlap = own.end.min(span.end) - own.start.max(span.start);
            (overlap > 0.0).then(|| (stack, stack.sample.weight * overlap / (own.end - own.start)))
        };
        let mut found: Vec<_> =
            near().take_while(|&(_, distance)| distance < radius).filter_map(weighted).collect();
        if found.is_empty() {
            found.extend(
                near()
                    .next()
                    .filter(|&(_, it)| it < radius + REACH_SECONDS)
                    .map(|(stack, _)| (stack, 1.0)),
            );
        }
        let sum: f64 = found.iter().map(|(_, weight)| weight).sum();
        found.into_iter().map(|(stack, weight)| (stack, weight / sum)).collect()
    }
}
