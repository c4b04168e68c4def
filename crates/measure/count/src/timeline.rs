//! Decides when each interval of a timeline ends, and passes its figures on.

use std::time::{Duration, Instant};

use crate::measurement::Region;

/// A receiver of figures at regular intervals.
pub struct Timeline<'a> {
    pub period: Duration,
    /// The callback. It gets the seconds from the start to each interval's end, and the interval's
    /// figures in the plan's columns. It returns false to end the timeline.
    pub sink: &'a mut dyn FnMut(f64, &Region) -> bool,
}

/// Ends intervals at whole periods from the start, however long each reading takes.
pub(crate) struct IntervalTimer<'a> {
    timeline: Option<Timeline<'a>>,
    start: Instant,
    next: Instant,
}

impl<'a> IntervalTimer<'a> {
    pub fn start(timeline: Option<Timeline<'a>>) -> Self {
        let start = Instant::now();
        Self {
            next: start + timeline.as_ref().map_or(Duration::ZERO, |it| it.period),
            timeline,
            start,
        }
    }

    /// When the current interval ends, or `None` if there is no timeline or it has ended.
    pub fn next(&self) -> Option<Instant> {
        self.timeline.as_ref().map(|_| self.next)
    }

    pub fn is_due(&self) -> bool {
        self.next().is_some_and(|next| next <= Instant::now())
    }

    /// Passes on an interval that has ended just now.
    pub fn emit(&mut self, interval: impl FnOnce() -> Region) {
        let Some(timeline) = &mut self.timeline else { return };
        let time = self.start.elapsed().as_secs_f64();
        let goes_on = (timeline.sink)(time, &interval());
        let periods = (self.start.elapsed().as_secs_f64() / timeline.period.as_secs_f64()).floor();
        self.next = self.start + timeline.period.mul_f64(periods + 1.0);
        self.timeline.take_if(|_| !goes_on);
    }
}
