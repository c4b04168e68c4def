//! Tells whether the part of a run that the user asked for was recorded as expected.

use eaves_count::{Measurement, Plan, Region};
use eaves_window::Excerpt;

/// The recorder notices a region's start and end only this exactly, against the length of a call.
const MIN_CALL_SECONDS: f64 = 0.005;

pub fn warning(part: &Excerpt, measurement: &Measurement) -> Option<String> {
    let seconds = |region: &Region| region.total[Plan::SECONDS].value();
    let (whole, marked) = measurement.regions.split_first()?;
    let Some(name) = &part.region else {
        let is_missed = !part.delay.is_zero() && seconds(whole) < Some(MIN_CALL_SECONDS);
        return is_missed.then(|| "the program ended before the time of --delay had passed".into());
    };
    let Some(region) = marked.iter().find(|region| region.name == *name) else {
        return Some(format!("the program was never seen in a marked region {name:?}"));
    };
    let calls = region.threads.iter().filter_map(|it| it.figures[Plan::CALLS].value());
    (seconds(region)? / calls.fold(1.0, f64::max) < MIN_CALL_SECONDS).then(|| {
        format!("the calls of {name:?} last under 5 ms, so the loops include some of the code around them")
    })
}
