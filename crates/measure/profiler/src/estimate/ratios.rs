//! Finds how many instructions of some code go with each execution of an anchor.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use eaves_window::{Anchor, AnchorCounts, Pause, Reading, Series, Traced};

use super::statistics::{Pair, ratio_error};

/// Whole cycles of an anchor are known to this share, because their ends lie somewhere in a bin. They leave
/// many windows out, so they are used only where that is this many times as precise.
const CYCLE_EDGE_SHARE: f64 = 0.07;
const MIN_CYCLE_GAIN: f64 = 1.5;
/// A native observation has at least this many executions of the anchor.
const MIN_NATIVE_EXECUTIONS: f64 = 10.0;
/// An anchor that has more of its executions while its loop is idle also belongs to other code.
const MAX_IDLE_SHARE: f64 = 0.1;

/// One observation of the code's instructions and the anchor's executions.
pub struct Ratio {
    pub pair: Pair,
    /// The window that tells what those instructions do.
    pub window: usize,
    pub time: f64,
}

pub struct Ratios {
    pub all: Vec<Ratio>,
    pub misfit: f64,
    /// If they are trimmed to whole cycles of the anchor, the executions by which each may be off.
    pub cycle_error: Option<f64>,
}

impl Ratios {
    /// Returns `None` if they fit worse than `max_misfit`.
    pub fn new(
        instructions: &Series,
        anchor: &Anchor,
        traced: &Traced,
        pauses: &[Pause],
        max_misfit: f64,
    ) -> Option<Self> {
        let native = Self::native(instructions, anchor, traced, pauses, max_misfit);
        native.or_else(|| {
            Self::in_windows(
                instructions,
                &traced.activity.executions(anchor.address),
                pauses,
                max_misfit,
            )
        })
    }

    pub fn pairs(&self) -> Vec<Pair> {
        self.all.iter().map(|it| it.pair).collect()
    }

    /// The standard deviation of the ratio, relative to its mean. The ends of a span add a little.
    pub fn spread(&self) -> f64 {
        let sum = |of: &dyn Fn(Pair) -> f64| self.all.iter().map(|it| of(it.pair)).sum::<f64>();
        // A long observation is still of one moment, so it does not outweigh many others.
        let weight = |it: Pair| it.base.min(MIN_NATIVE_EXECUTIONS.powi(2));
        let ratio = |it: Pair| it.amount / it.base.max(1.0);
        let mean = sum(&|it| weight(it) * ratio(it)) / sum(&weight);
        (sum(&|it| weight(it) * (ratio(it) / mean - 1.0).powi(2)) / sum(&weight)).sqrt()
    }

    fn in_windows(
        instructions: &Series,
        executions: &Series,
        pauses: &[Pause],
        max_misfit: f64,
    ) -> Option<Self> {
        let misfit = Some(instructions.misfit(executions)).filter(|&it| it <= max_misfit)?;
        let (whole, cycles) = (
            joined(&instructions.by_window(), &executions.by_window()),
            instructions.in_whole_cycles(executions),
        );
        let in_cycles: f64 = cycles.values().map(|[_, executions]| executions).sum();
        let error_of_whole = (whole.len() as f64).sqrt() / executions.total();
        let cycle_error = (!cycles.is_empty()
            && error_of_whole >= MIN_CYCLE_GAIN * CYCLE_EDGE_SHARE / (cycles.len() as f64).sqrt())
        .then(|| CYCLE_EDGE_SHARE * in_cycles / cycles.len() as f64);
        let ratio = |(window, [amount, base]): (usize, [f64; 2])| Ratio {
            pair: Pair { amount, base, weight: 0.0 },
            window,
            time: pauses[window].span.start,
        };
        let all = if cycle_error.is_some() { cycles } else { whole };
        Some(Self { all: all.into_iter().map(ratio).collect(), misfit, cycle_error })
    }

    /// The ratios from the times at which the anchor's inner probe was counting too.
    fn native(
        instructions: &Series,
        anchor: &Anchor,
        traced: &Traced,
        pauses: &[Pause],
        max_misfit: f64,
    ) -> Option<Self> {
        let inner = traced.anchors.iter().find(|it| Some(it.address) == anchor.inner)?;
        let (AnchorCounts::Counted(iterations), AnchorCounts::Counted(runs)) =
            (&inner.counts, &anchor.counts)
        else {
            return None;
        };
        let in_windows = traced.activity.executions(inner.address);
        let per_iteration = instructions.total() / in_windows.total();
        let windows = instructions.by_window();
        let ratio = |(span, [iterations, base]): (Range<f64>, [f64; 2])| {
            let distance = |&window: &usize| (pauses[window].span.start - span.start).abs();
            let window =
                windows.keys().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
            let pair = Pair { amount: iterations * per_iteration, base, weight: 0.0 };
            Some(Ratio { pair, window, time: span.start })
        };
        let all =
            counted_together(iterations, runs)?.into_iter().map(ratio).collect::<Option<_>>()?;
        let ratios = Self { all, misfit: instructions.misfit(&in_windows), cycle_error: None };
        let even: Vec<_> = ratios.all.iter().map(|it| Pair { weight: 1.0, ..it.pair }).collect();
        (ratios.misfit + ratio_error(&even) / 2.0 <= max_misfit).then_some(ratios)
    }
}

fn joined(a: &BTreeMap<usize, f64>, b: &BTreeMap<usize, f64>) -> BTreeMap<usize, [f64; 2]> {
    let windows: BTreeSet<usize> = a.keys().chain(b.keys()).copied().collect();
    let of = |window| [a, b].map(|it| it.get(&window).copied().unwrap_or(0.0));
    windows.into_iter().map(|window| (window, of(window))).collect()
}

/// The iterations and the runs of a loop in the spans in which both were counted. Returns `None` if the runs
/// are not this loop's alone.
fn counted_together(
    iterations: &[Reading],
    runs: &[Reading],
) -> Option<Vec<(Range<f64>, [f64; 2])>> {
    let (mut groups, mut idle) = (Vec::<(Range<f64>, [f64; 2])>::new(), 0.0);
    let since = runs.first()?.span.start;
    for Reading { span, executions } in iterations.iter().filter(|it| it.span.start >= since) {
        let position = |time| runs.partition_point(|it| it.span.start < time);
        let within = &runs[position(span.start)..position(span.end)];
        let count = within.iter().map(|it| it.executions as f64).sum::<f64>();
        if *executions == 0 {
            idle += count;
        } else if let Some((all, sums)) =
            groups.last_mut().filter(|(_, sums)| sums[1] < MIN_NATIVE_EXECUTIONS)
        {
            (all.end, *sums) = (span.end, [sums[0] + *executions as f64, sums[1] + count]);
        } else {
            groups.push((span.clone(), [*executions as f64, count]));
        }
    }
    groups.retain(|(_, sums)| sums[1] >= MIN_NATIVE_EXECUTIONS);
    let busy: f64 = groups.iter().map(|(_, sums)| sums[1]).sum();
    (busy > 0.0 && idle <= MAX_IDLE_SHARE * busy).then_some(groups)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(counts: &[(u32, u64)]) -> Vec<Reading> {
        let reading = |&(start, executions): &(u32, u64)| Reading {
            span: f64::from(start)..f64::from(start + 1),
            executions,
        };
        counts.iter().map(reading).collect()
    }

    #[test]
    fn only_the_runs_beside_counted_iterations_give_a_ratio() {
        let runs = readings(&[(0, 6), (1, 6), (2, 99), (3, 20), (4, 0), (5, 50)]);
        let iterations = readings(&[(0, 600), (1, 600), (3, 4000), (4, 0)]);
        assert_eq!(
            counted_together(&iterations, &runs),
            Some(vec![(0.0..2.0, [1200.0, 12.0]), (3.0..4.0, [4000.0, 20.0])])
        );
        assert_eq!(counted_together(&readings(&[(3, 4000), (5, 0)]), &runs), None);
    }
}
