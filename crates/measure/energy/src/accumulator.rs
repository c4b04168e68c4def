//! From a sensor's readings to joules.

use std::time::{Duration, Instant};

use eaves_result::Problem;

use crate::sensor::Sensor;

/// More than any one counter sees. It says how soon a counter can wrap round.
const MOST_WATTS: f64 = 2000.0;
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const POWER_PAUSE: Duration = Duration::from_millis(100);
/// Power that was not looked at for longer is not known.
const LONGEST_POWER_GAP: Duration = Duration::from_secs(10);

pub(crate) struct Accumulator {
    pub sensor: Sensor,
    last: Option<(Instant, u64)>,
    microjoules: Result<f64, Problem>,
}

fn shortest_wrap(range: u64) -> Duration {
    Duration::from_secs_f64(range as f64 / 1e6 / MOST_WATTS)
}

impl Accumulator {
    pub fn new(sensor: Sensor) -> Self {
        Self { sensor, last: None, microjoules: Ok(0.0) }
    }

    /// How long it may go unread.
    pub fn poll_interval(&self) -> Duration {
        match self.sensor {
            Sensor::Counter { range: Some(range), .. } => {
                (shortest_wrap(range) / 8).clamp(Duration::from_millis(1), USUAL_PAUSE)
            }
            Sensor::Counter { range: None, .. } => USUAL_PAUSE,
            Sensor::Power(_) => POWER_PAUSE,
        }
    }

    pub fn add(&mut self, time: Instant, reading: Result<u64, Problem>) {
        let last =
            std::mem::replace(&mut self.last, reading.as_ref().ok().map(|&value| (time, value)));
        let step = reading.and_then(|now| {
            last.map_or(Ok(0.0), |(then, before)| self.step(before, now, time - then))
        });
        self.microjoules = self.microjoules.clone().and_then(|sum| Ok(sum + step?));
    }

    fn step(&self, before: u64, now: u64, gap: Duration) -> Result<f64, Problem> {
        let unread = |loss| {
            let cause =
                format!("eaves was held up for {:.1} s, in which {loss}", gap.as_secs_f64());
            Err(Problem::new(cause, "do not suspend eaves while it measures"))
        };
        match self.sensor {
            Sensor::Power(_) if gap > LONGEST_POWER_GAP => unread("it could not look at the power"),
            Sensor::Power(_) => Ok((before as f64 + now as f64) / 2.0 * gap.as_secs_f64()),
            Sensor::Counter { range: Some(range), .. } if gap > shortest_wrap(range) => {
                unread("the counter may have wrapped round unseen")
            }
            Sensor::Counter { .. } if now >= before => Ok((now - before) as f64),
            Sensor::Counter { range: Some(range), .. } if before <= range => {
                Ok((range - before + now) as f64)
            }
            Sensor::Counter { .. } => Err(Problem::new(
                "its counter went backwards, from an unknown limit",
                "measure for a shorter time",
            )),
        }
    }

    /// The joules since the last call.
    pub fn take(&mut self) -> Result<f64, Problem> {
        // A lap that starts without a reading has a hole too.
        let next = if self.last.is_some() { Ok(0.0) } else { self.microjoules.clone() };
        std::mem::replace(&mut self.microjoules, next).map(|microjoules| microjoules / 1e6)
    }
}
