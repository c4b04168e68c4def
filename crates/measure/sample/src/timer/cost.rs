//! Measures how long one timer sample interrupts a thread. In a virtual machine that is many microseconds.

use std::time::{Duration, Instant};

use perf_event_open_sys::bindings as perf;

use crate::event;

const PERIOD_NANOSECONDS: u64 = 100_003;
const SAMPLES: usize = 21;
/// Past this time, the gaps would be those of a busy machine.
const MAX_TIME: Duration = Duration::from_millis(4);
/// Reading the clock takes less than this.
const MIN_GAP: Duration = Duration::from_nanos(500);

/// The median gap that a timer leaves in a loop that reads the clock. It is `None` if it leaves none.
pub fn sample_seconds() -> Option<f64> {
    let mut attributes = event::of_type(perf::PERF_TYPE_SOFTWARE);
    attributes.config = perf::PERF_COUNT_SW_CPU_CLOCK.into();
    attributes.__bindgen_anon_1.sample_period = PERIOD_NANOSECONDS;
    let _timer = event::open(attributes, 0, None).ok()?;
    let (start, mut gaps) = (Instant::now(), Vec::with_capacity(SAMPLES));
    let mut last = start;
    while gaps.len() < SAMPLES {
        let now = Some(Instant::now()).filter(|&now| now - start < MAX_TIME)?;
        let gap = now - std::mem::replace(&mut last, now);
        gaps.extend(Some(gap.as_secs_f64()).filter(|_| gap > MIN_GAP));
    }
    gaps.sort_by(f64::total_cmp);
    Some(gaps[SAMPLES / 2])
}
