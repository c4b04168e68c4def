//! A stack that was taken, with its frames resolved.

use std::ops::Range;

use eaves_sample::StackSample;

pub struct Observed<'a> {
    pub sample: &'a StackSample,
    /// The node above its innermost compiled function, and that function.
    pub callers: Option<usize>,
    pub function: usize,
    /// For a pool's worker, the thread that gave it the work.
    pub starter: Option<u32>,
}

fn distance(span: &Range<f64>, time: f64) -> f64 {
    (span.start - time).max(time - span.end).max(0.0)
}

/// Lists some stacks by their distance from a time, the nearest first. `indices` are in the order of time.
pub fn by_distance<'a>(
    all: &'a [Observed<'_>],
    indices: &'a [usize],
    time: f64,
) -> impl Iterator<Item = (usize, f64)> {
    let (before, after) =
        indices.split_at(indices.partition_point(|&it| all[it].sample.span.start <= time));
    let measured = move |&index: &usize| (index, distance(&all[index].sample.span, time));
    let (mut before, mut after) =
        (before.iter().rev().map(measured).peekable(), after.iter().map(measured).peekable());
    std::iter::from_fn(move || {
        let limit = after.peek().map_or(f64::INFINITY, |&(_, distance)| distance);
        before.next_if(|&(_, distance)| distance <= limit).or_else(|| after.next())
    })
}
