//! Reads each CPU's busy, stolen and idle time from `/proc/stat`, which needs no permissions.

use std::collections::BTreeMap;
use std::io;

use crate::root::Root;

/// The time that a CPU has spent in each state, in clock ticks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ticks {
    pub busy: u64,
    /// The steal time, in which the CPU had work but the hypervisor ran something else.
    pub stolen: u64,
    /// The idle time, including I/O wait.
    pub idle: u64,
}

impl Ticks {
    /// The length of a tick, which is the same on every architecture that Linux still supports.
    pub const SECONDS: f64 = 0.01;

    /// Reads the ticks of each online CPU.
    pub fn read(root: &Root) -> io::Result<BTreeMap<u32, Self>> {
        root.lines("proc/stat", |line| line.starts_with("cpu")).map(|text| Self::parse(&text))
    }

    pub fn parse(text: &str) -> BTreeMap<u32, Self> {
        let line = |line: &str| {
            let mut words = line.split_whitespace();
            let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
            // The remaining two fields are guest times, which `user` and `nice` already include.
            let fields: Vec<u64> =
                words.take(8).map(|word| word.parse().ok()).collect::<Option<_>>()?;
            let [user, nice, system, idle, iowait, irq, softirq, stolen] = fields[..] else {
                return None;
            };
            let busy = [user, nice, system, irq, softirq].into_iter().fold(0, u64::saturating_add);
            Some((cpu, Self { busy, stolen, idle: idle.saturating_add(iowait) }))
        };
        text.lines().filter_map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_of_single_cpus_count() {
        let stat = "cpu  9 9 9 9 9 9 9 9\ncpu3 100 50 25 7000 800 15 10 900 3 4\ncpu4 1 2\nintr 5";
        assert_eq!(Ticks::parse(stat), [(3, Ticks { busy: 200, stolen: 900, idle: 7800 })].into());
    }
}
