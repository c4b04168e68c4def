//! Estimates for how long at least one thread or rank was in a region, from each one's total time
//! and a sample of its calls.
//!
//! That time lies between the time of the slowest and the sum of all. The samples tell which
//! fraction of the others' time does not overlap with the slowest. If they include every call, the
//! result is exact.

mod text;

use std::ops::Range;

/// The name of the quantity that holds this time. A region's total rates are divided by it.
pub const ACTIVE_SECONDS: &str = "active_seconds";

/// The largest error, at two standard deviations, with which a time is still given.
const TOLERANCE: f64 = 0.1;

/// When one thread, or any of several, was in a region.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Presence {
    /// The time in the region, in any unit that all presences share.
    pub time: f64,
    /// The sampled moments inside the region, in order. Moments are 2^`shift` ticks of a common
    /// clock apart.
    moments: Vec<Range<u64>>,
    shift: u32,
}

/// A run of moments during which the same threads were in the region.
struct Interval {
    moments: f64,
    has_slowest: bool,
    others: f64,
}

impl Interval {
    /// Whether it adds to the slowest thread's time, as 0 or 1.
    fn added(&self) -> f64 {
        f64::from(u8::from(!self.has_slowest && self.others > 0.0))
    }
}

impl Presence {
    /// `calls` are in ticks, and include all that were open at a multiple of 2^`shift` ticks.
    pub fn new(time: f64, calls: impl IntoIterator<Item = Range<u64>>, shift: u32) -> Self {
        let mut moments: Vec<_> = calls.into_iter().collect();
        moments.sort_unstable_by_key(|call| call.start);
        let mut presence = Self { time, moments, shift: 0 };
        presence.coarsen(shift);
        presence
    }

    /// Changes to a coarser sampling period, and joins ranges that touch.
    fn coarsen(&mut self, shift: u32) {
        let by = shift - std::mem::replace(&mut self.shift, shift);
        self.moments.retain_mut(|range| {
            *range = range.start >> by..range.end >> by;
            range.start < range.end
        });
        self.moments.dedup_by(|next, last| {
            let meets = next.start <= last.end;
            if meets {
                last.end = last.end.max(next.end);
            }
            meets
        });
    }

    /// The union of the presences. Returns `None` if the samples leave its time too uncertain.
    pub fn of_any(mut parts: Vec<Self>) -> Option<Self> {
        let shift = parts.iter().map(|part| part.shift).max()?;
        parts.iter_mut().for_each(|part| part.coarsen(shift));
        parts.sort_by(|a, b| b.time.total_cmp(&a.time));
        let others: f64 = parts[1..].iter().map(|part| part.time).sum();
        let (share, error) = added_share(&intervals(&parts), shift);
        let time = parts[0].time + share * others;
        let mut any = Self::new(time, parts.into_iter().flat_map(|part| part.moments), 0);
        any.shift = shift;
        (error * others <= TOLERANCE * time).then_some(any)
    }
}

/// The share of the others' time that adds to the slowest one's, and its error. This is a ratio
/// estimator, with its usual variance.
fn added_share(intervals: &[Interval], shift: u32) -> (f64, f64) {
    let sum = |of: &dyn Fn(&Interval) -> f64| -> f64 {
        intervals.iter().map(|interval| interval.moments * of(interval)).sum()
    };
    let seen = sum(&|it| it.others);
    if seen == 0.0 {
        return (0.5, 0.5);
    }
    let share = sum(&Interval::added) / seen;
    let unsampled = 1.0 - 0.5f64.powi(shift as i32);
    let variance = unsampled * sum(&|it| (it.added() - share * it.others).powi(2));
    // The second term keeps a few moments that happen to agree from looking certain.
    (share, (2.0 * variance.sqrt() + unsampled) / seen)
}

/// Splits the sampled time wherever a thread enters or leaves. The slowest part must come first.
fn intervals(parts: &[Presence]) -> Vec<Interval> {
    struct Change {
        moment: u64,
        is_slowest: bool,
        enters: bool,
    }
    let mut changes = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let change = |moment, enters| Change { moment, is_slowest: index == 0, enters };
        changes.extend(
            part.moments.iter().flat_map(|it| [change(it.start, true), change(it.end, false)]),
        );
    }
    changes.sort_unstable_by_key(|change| change.moment);
    let (mut has_slowest, mut others) = (false, 0.0);
    let between = |pair: &[Change]| {
        match pair[0] {
            Change { is_slowest: true, enters, .. } => has_slowest = enters,
            Change { enters, .. } => others += if enters { 1.0 } else { -1.0 },
        }
        Interval { moments: (pair[1].moment - pair[0].moment) as f64, has_slowest, others }
    };
    changes.windows(2).map(between).collect()
}

#[cfg(test)]
mod tests;
