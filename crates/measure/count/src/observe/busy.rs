//! The time that each CPU has been busy, from `/proc/stat`, which anyone may read.

use std::collections::HashMap;

use eaves_result::{Figure, Origin};
use eaves_topo::{Root, Ticks};

use crate::cause;

/// In a shorter span, an error of one tick would be more than a fifth of it.
const MIN_SPAN_SECONDS: f64 = 4.5 * Ticks::SECONDS;

/// The busy time between two readings that are `span` seconds apart. It is clamped, because a tick
/// can straddle the start of the span.
pub fn between(before: f64, after: f64, span: f64) -> Figure {
    match span {
        ..MIN_SPAN_SECONDS => Figure::Unavailable(&cause::TOO_FEW_TICKS),
        _ => Figure::new((after - before).clamp(0.0, span), Origin::Measured),
    }
}

/// The busy seconds of each CPU since boot.
pub fn seconds() -> HashMap<u32, f64> {
    let cpus = Ticks::read(&Root::live()).unwrap_or_default();
    cpus.into_iter().map(|(cpu, ticks)| (cpu, ticks.busy as f64 * Ticks::SECONDS)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_is_never_busy_for_longer_than_the_span_and_a_few_ticks_are_no_figure() {
        assert_eq!(between(1.0, 1.11, 0.1).value(), Some(0.1));
        assert_eq!(between(1.0, 1.0, 0.002).value(), None);
    }
}
