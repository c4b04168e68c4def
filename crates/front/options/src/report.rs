//! The options of `eaves report` that say how a program is profiled.

use std::time::Duration;

use clap::Args;
use eaves_run::report::{Excerpt, Method};

use crate::values::time;

const PART: &str = "Reporting on a part of the run";

#[derive(Args)]
pub struct ReportArgs {
    /// Run twice, and count everything exactly in the second run, which is 10 to 50 times slower
    #[arg(long, conflicts_with_all = ["times_only", "delay", "duration", "region"])]
    replay: bool,
    /// Only sample where the time goes, and never instrument the program
    #[arg(long)]
    times_only: bool,
    /// Leave out this much time at the start: 10s, 5min
    #[arg(long, value_name = "TIME", value_parser = time::<1>, help_heading = PART)]
    delay: Option<Duration>,
    /// Record for this long; the program runs on
    #[arg(long, value_name = "TIME", value_parser = time::<1>, help_heading = PART)]
    duration: Option<Duration>,
    /// Record only while a thread is in this marked region
    #[arg(long, value_name = "NAME", help_heading = PART)]
    region: Option<String>,
}

impl ReportArgs {
    pub fn method(&self) -> Method {
        let excerpt = Excerpt {
            delay: self.delay.unwrap_or_default(),
            duration: self.duration,
            region: self.region.clone(),
        };
        if self.replay {
            Method::Replay
        } else {
            Method::OneRun { excerpt, times_only: self.times_only }
        }
    }
}
