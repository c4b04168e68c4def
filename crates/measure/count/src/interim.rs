//! Decides when to pass on the result so far, for runs that may be killed together with eaves.

use std::time::{Duration, Instant};

use crate::measurement::Measurement;

/// The factor by which the run grows between two saves. A day then has a few dozen saves, and a
/// kill loses at most a fifth of the run.
const GROWTH: f64 = 1.25;

/// A receiver of the result so far.
pub struct Interim<'a> {
    /// The time of the first result, which is also the shortest time between two.
    pub after: Duration,
    /// The callback. It returns false to receive no more results.
    pub sink: &'a mut dyn FnMut(Measurement) -> bool,
}

pub(crate) struct InterimTimer<'a> {
    interim: Option<Interim<'a>>,
    start: Instant,
    due: Duration,
}

impl<'a> InterimTimer<'a> {
    pub fn start(interim: Option<Interim<'a>>) -> Self {
        let due = interim.as_ref().map_or(Duration::ZERO, |interim| interim.after);
        Self { interim, start: Instant::now(), due }
    }

    pub fn next(&self) -> Option<Instant> {
        self.interim.as_ref().map(|_| self.start + self.due)
    }

    /// `read` gets the time since the start. It returns `None` if the running program kept it from
    /// reading consistent counts.
    pub fn save_if_due(&mut self, read: impl FnOnce(Duration) -> Option<Measurement>) {
        let elapsed = self.start.elapsed();
        let Some(interim) = self.interim.as_mut().filter(|_| self.due <= elapsed) else { return };
        let goes_on = read(elapsed).is_none_or(&mut *interim.sink);
        self.due = next_save_time(self.start.elapsed(), interim.after);
        self.interim.take_if(|_| !goes_on);
    }
}

/// The times do not depend on how long a save takes, so the ranks of a job save together.
fn next_save_time(elapsed: Duration, after: Duration) -> Duration {
    let mut due = after;
    while due <= elapsed {
        due = due.mul_f64(GROWTH).max(due + after);
    }
    due
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saves_are_evenly_spaced_at_first_and_then_ever_rarer() {
        let after = Duration::from_secs(32);
        let times = std::iter::successors(Some(after), |&last| Some(next_save_time(last, after)));
        let seconds: Vec<_> =
            times.map(|time| time.as_secs()).take_while(|&it| it < 86_400).collect();
        assert_eq!(seconds[..7], [32, 64, 96, 128, 160, 200, 250]);
        // 128 × 1.25^29 = 82,718
        assert_eq!(seconds.len(), 4 + 29);
    }
}
