//! The time that each CPU has been busy, from `/proc/stat`, which anyone may read.

use std::collections::HashMap;

use eaves_topo::{Root, Ticks};

use crate::cause;
use eaves_result::{Figure, Origin};

/// In a shorter span, a tick more or less is over a fifth of it.
const LEAST_SPAN_SECONDS: f64 = 4.5 * Ticks::SECONDS;

/// From two readings that lie `span` seconds apart. A tick can straddle the span's start.
pub fn between(before: f64, after: f64, span: f64) -> Figure {
    match span {
        ..LEAST_SPAN_SECONDS => Figure::Unavailable(&cause::TOO_FEW_TICKS),
        _ => Figure::new((after - before).clamp(0.0, span), Origin::Measured),
    }
}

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
