//! `eaves top`: samples the load, clock, power and counter metrics of the whole machine.

mod metrics;
mod sample;

use std::time::{Duration, Instant};

use eaves_control::Unavailable;
use schemars::JsonSchema;
use serde::Serialize;

use super::waiting::{TERMINATION_SIGNALS, Waiter, Woken};
pub use metrics::{Metric, plan};
pub use sample::{Core, Sample, Sampler, Thread};

/// The state of the machine in consecutive intervals.
#[derive(Default, Serialize, JsonSchema)]
pub struct Samples {
    pub samples: Vec<Sample>,
    pub unavailable: Unavailable,
}

/// Takes `count` samples, or fewer if a signal such as Ctrl-C arrives.
pub fn collect(
    sampler: &mut Sampler<'_>,
    interval: Duration,
    count: u32,
) -> anyhow::Result<Samples> {
    let (waiter, start) = (Waiter::new(TERMINATION_SIGNALS)?, Instant::now());
    let mut collected = Samples::default();
    for number in 1..=count {
        let Woken::Time = sampler.wait(&waiter, start + interval * number, false)? else { break };
        let sample = sampler.sample()?;
        collected.unavailable.merge(&sample.unavailable);
        collected.samples.push(sample);
    }
    Ok(collected)
}
