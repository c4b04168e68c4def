//! The time that each CPU has been busy, from `/proc/stat`, which anyone may read.

use std::collections::HashMap;

use crate::cause;
use crate::figure::{Figure, Origin};

/// The unit of its times, on every processor that Linux still supports.
const TICK_SECONDS: f64 = 0.01;

/// User, nice, system, hard and soft interrupts; not idle, waiting for I/O or stolen.
const BUSY_FIELDS: [usize; 5] = [0, 1, 2, 5, 6];

/// In a shorter span, a tick more or less is over a fifth of it.
const LEAST_SPAN_SECONDS: f64 = 4.5 * TICK_SECONDS;

/// From two readings that lie `span` seconds apart. A tick can straddle the span's start.
pub fn between(before: f64, after: f64, span: f64) -> Figure {
    match span {
        ..LEAST_SPAN_SECONDS => Figure::Unavailable(&cause::TOO_FEW_TICKS),
        _ => Figure::new((after - before).clamp(0.0, span), Origin::Measured),
    }
}

pub fn seconds() -> HashMap<u32, f64> {
    parse(&std::fs::read_to_string("/proc/stat").unwrap_or_default())
}

fn parse(stat: &str) -> HashMap<u32, f64> {
    let of_line = |line: &str| {
        let (cpu, times) = line.strip_prefix("cpu")?.split_once(' ')?;
        let times: Vec<u64> =
            times.split_whitespace().map(|time| time.parse().ok()).collect::<Option<_>>()?;
        let ticks: Option<f64> =
            BUSY_FIELDS.iter().map(|&field| Some(*times.get(field)? as f64)).sum();
        Some((cpu.parse().ok()?, ticks? * TICK_SECONDS))
    };
    stat.lines().filter_map(of_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_is_never_busy_for_longer_than_the_span_and_a_few_ticks_are_no_figure() {
        assert_eq!(between(1.0, 1.11, 0.1).value(), Some(0.1));
        assert_eq!(between(1.0, 1.0, 0.002).value(), None);
    }

    #[test]
    fn only_whole_lines_of_single_cpus_count() {
        let stat = "cpu  9 9 9 9 9 9 9 9\ncpu3 100 50 25 7000 800 15 10 900 0 0\ncpu4 1 2\nintr 5";
        assert_eq!(parse(stat), HashMap::from([(3, 2.0)]));
    }
}
