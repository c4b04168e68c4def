//! The callbacks that receive results while the program runs.

use crate::interim::Interim;
use crate::timeline::Timeline;

/// The receivers of results during the first run.
#[derive(Default)]
pub struct Sinks<'a> {
    pub timeline: Option<Timeline<'a>>,
    pub interim: Option<Interim<'a>>,
}
