//! Adds up one sensor's readings to joules, allowing for counters that wrap around.

use std::time::{Duration, Instant};

use eaves_result::Problem;

use crate::sensor::Sensor;

/// An upper bound on the power that one counter sees. It determines how soon a counter can wrap
/// around.
const MAX_WATTS: f64 = 2000.0;
const COUNTER_POLL_INTERVAL: Duration = Duration::from_secs(1);
const POWER_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// If two samples of power are further apart than this, the energy between them is unknown.
const MAX_POWER_GAP: Duration = Duration::from_secs(10);

pub(crate) struct Accumulator {
    pub sensor: Sensor,
    last: Option<(Instant, u64)>,
    microjoules: Result<f64, Problem>,
}

fn min_wrap_time(range: u64) -> Duration {
    Duration::from_secs_f64(range as f64 / 1e6 / MAX_WATTS)
}

impl Accumulator {
    pub fn new(sensor: Sensor) -> Self {
        Self { sensor, last: None, microjoules: Ok(0.0) }
    }

    /// The longest time for which the sensor may go unread.
    pub fn poll_interval(&self) -> Duration {
        match self.sensor {
            Sensor::Counter { range: Some(range), .. } => {
                (min_wrap_time(range) / 8).clamp(Duration::from_millis(1), COUNTER_POLL_INTERVAL)
            }
            Sensor::Counter { range: None, .. } => COUNTER_POLL_INTERVAL,
            Sensor::Power(_) => POWER_POLL_INTERVAL,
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

    /// The microjoules between two readings that are `gap` apart.
    fn step(&self, before: u64, now: u64, gap: Duration) -> Result<f64, Problem> {
        let unread = |loss| {
            let cause =
                format!("eaves was suspended for {:.1} s, in which {loss}", gap.as_secs_f64());
            Err(Problem::new(cause, "do not suspend eaves while it measures"))
        };
        match self.sensor {
            Sensor::Power(_) if gap > MAX_POWER_GAP => unread("it could not sample the power"),
            Sensor::Power(_) => Ok((before as f64 + now as f64) / 2.0 * gap.as_secs_f64()),
            Sensor::Counter { range: Some(range), .. } if gap > min_wrap_time(range) => {
                unread("the counter may have wrapped around unnoticed")
            }
            Sensor::Counter { .. } if now >= before => Ok((now - before) as f64),
            Sensor::Counter { range: Some(range), .. } if before <= range => {
                Ok((range - before + now) as f64)
            }
            Sensor::Counter { .. } => Err(Problem::new(
                "its counter wrapped around, and its range is unknown",
                "measure for a shorter time",
            )),
        }
    }

    /// Returns the joules since the last call, and starts the next lap.
    pub fn take(&mut self) -> Result<f64, Problem> {
        // If the last reading failed, the next lap has no starting value and fails too.
        let next = if self.last.is_some() { Ok(0.0) } else { self.microjoules.clone() };
        std::mem::replace(&mut self.microjoules, next).map(|microjoules| microjoules / 1e6)
    }
}
