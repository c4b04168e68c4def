//! The times during which sampling is paused. They are in nanoseconds.

use std::ops::Range;

/// The times at which sampling was paused and resumed, in turn.
#[derive(Default)]
pub struct Pauses(Vec<u64>);

impl Pauses {
    pub fn toggle(&mut self, time: u64) {
        self.0.push(time);
    }

    pub fn contain(&self, time: u64) -> bool {
        self.0.partition_point(|&it| it <= time) % 2 == 1
    }

    /// The parts of a span that lie outside the pauses, in seconds.
    pub fn unpaused(&self, span: Range<u64>) -> impl Iterator<Item = Range<f64>> {
        let inside = &self.0[self.0.partition_point(|&it| it <= span.start)..];
        let inside = inside.iter().copied().take_while(move |&it| it < span.end);
        let (starts, ends) =
            (std::iter::once(span.start).chain(inside.clone()), inside.chain([span.end]));
        let parts = starts.zip(ends).filter(|&(start, end)| start < end && !self.contain(start));
        parts.map(|(start, end)| start as f64 * 1e-9..end as f64 * 1e-9)
    }

    pub fn unpaused_seconds(&self, start: u64, end: u64) -> f64 {
        self.unpaused(start..end).map(|part| part.end - part.start).sum()
    }
}
