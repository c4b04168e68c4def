//! The time that each CPU has been busy, from `/proc/stat`, which anyone may read.

use std::collections::HashMap;

/// The unit of its times, on every processor that Linux still supports.
const TICK_SECONDS: f64 = 0.01;

/// User, nice, system, hard and soft interrupts; not idle, waiting for I/O or stolen.
const BUSY_FIELDS: [usize; 5] = [0, 1, 2, 5, 6];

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
    fn only_whole_lines_of_single_cpus_count() {
        let stat = "cpu  9 9 9 9 9 9 9 9\ncpu3 100 50 25 7000 800 15 10 900 0 0\ncpu4 1 2\nintr 5";
        assert_eq!(parse(stat), HashMap::from([(3, 2.0)]));
    }
}
