//! Short probes that tell whether a machine file's ceilings still hold.

use std::fmt;
use std::time::Duration;

use eaves_machine::MachineFile;
use eaves_result::Level;
use eaves_result::Precision;
use eaves_text::units::{format, format_bytes};

use super::Survey;
use super::hierarchy::{KERNELS, row_name};
use super::steps::{HELD_UNTIL, LEAST_RISE};
use crate::{BenchError, Budget, Capacity, Host};

/// A ceiling has moved if a probe differs from it by this factor.
const MOVED: f64 = 1.15;
/// The same for the size of a cache, which is measured in steps of a quarter.
const MOVED_SIZE: f64 = 1.5;
/// Another tenant can slow a core for a moment, so a fall must show in this many probes.
const TRIES: usize = 3;
const BETWEEN_TRIES: Duration = Duration::from_millis(150);
const PROBE: Budget = Budget { least_seconds: 0.015, most_seconds: 0.015 };

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ceiling {
    /// What the last cache holds.
    CacheSize(Level),
    Peak {
        cores: u32,
    },
    Bandwidth {
        level: Level,
        cores: u32,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Moved {
    pub ceiling: Ceiling,
    /// Of a cache's size, the probe tells only a bound.
    pub from: f64,
    pub to: f64,
}

#[derive(Debug)]
pub struct Drift {
    pub moved: Vec<Moved>,
    /// Other work took the CPUs. The file is to describe an idle machine, so only rises are listed.
    pub is_busy: bool,
}

/// What a probe has found.
#[derive(Clone, Copy)]
struct Reading {
    value: f64,
    is_preempted: bool,
}

struct Probe {
    ceiling: Ceiling,
    from: f64,
    /// It is preempted only if every try was.
    best: Reading,
}

impl Moved {
    pub fn has_risen(&self) -> bool {
        self.to > self.from
    }
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, cores, unit) = match self.ceiling {
            Ceiling::CacheSize(level) => {
                let more = if self.has_risen() { "more" } else { "less" };
                return write!(f, "{level} holds {more} than {}", format_bytes(self.from as u64));
            }
            Ceiling::Peak { cores } => ("peak".into(), cores, "FLOP/s"),
            Ceiling::Bandwidth { level: Level::Memory, cores } => {
                ("memory bandwidth".into(), cores, "B/s")
            }
            Ceiling::Bandwidth { level, cores } => (format!("{level} bandwidth"), cores, "B/s"),
        };
        let (from, to) = (format(self.from, unit), format(self.to, unit));
        let cores = if cores == 1 { "one core".into() } else { format!("{cores} cores") };
        write!(f, "the {what} of {cores} has gone from {from} to {to}")
    }
}

/// Probes the ceilings of one core, and those that up to `cores` cores share.
pub fn probe(host: &Host, file: &MachineFile, cores: u32) -> Result<Drift, BenchError> {
    let survey = Survey::new(host, &|_, _| (), &mut Vec::new());
    let enough = survey.counts.iter().map(|&count| count as u32).find(|&count| count >= cores);
    let listed = listed(file, enough.unwrap_or(survey.cores.len() as u32));
    let read = |ceiling| survey.read(host, file, ceiling);
    compare(listed, read, || std::thread::sleep(BETWEEN_TRIES))
}

/// Each ceiling that is to be probed, with the file's figure.
fn listed(file: &MachineFile, most_cores: u32) -> Vec<(Ceiling, f64)> {
    let mut listed = Vec::new();
    if let Some(last) = file.caches.last().filter(|_| file.caches.len() > 1) {
        let seen = last.measured_bytes.unwrap_or(file.caches[file.caches.len() - 2].bytes);
        listed.push((Ceiling::CacheSize(Level::Cache(last.level)), seen as f64));
    }
    for cores in [1, most_cores].into_iter().take(most_cores as usize) {
        let peak = file.peak_roof(eaves_result::Precision::Double, cores);
        listed.extend(peak.map(|rate| (Ceiling::Peak { cores }, rate)));
        // A private cache of many cores moves with that of one.
        let shared = file.caches.iter().filter(|cache| cores == 1 || cache.cores > 1);
        for level in shared.map(|cache| Level::Cache(cache.level)).chain([Level::Memory]) {
            let rate = file.bandwidth_roof(level, cores);
            listed.extend(rate.map(|rate| (Ceiling::Bandwidth { level, cores }, rate)));
        }
    }
    listed
}

/// `read` gives `None` for a ceiling that cannot be probed.
fn compare(
    listed: Vec<(Ceiling, f64)>,
    mut read: impl FnMut(Ceiling) -> Result<Option<Reading>, BenchError>,
    pause: impl Fn(),
) -> Result<Drift, BenchError> {
    let mut probes = Vec::new();
    for (ceiling, from) in listed {
        probes.extend(read(ceiling)?.map(|best| Probe { ceiling, from, best }));
    }
    let is_busy = 2 * probes.iter().filter(|it| it.best.is_preempted).count() >= probes.len();
    let has_fallen = |probe: &Probe| !is_busy && MOVED * probe.best.value < probe.from;
    for _ in 1..TRIES {
        probes.iter().any(has_fallen).then(&pause);
        for probe in probes.iter_mut().filter(|probe| has_fallen(probe)) {
            let again = read(probe.ceiling)?.unwrap_or(probe.best);
            probe.best.value = probe.best.value.max(again.value);
            probe.best.is_preempted &= again.is_preempted;
        }
    }
    probes.retain(|it| it.best.value > MOVED * it.from || has_fallen(it) && !it.best.is_preempted);
    let moved = |Probe { ceiling, from, best }| Moved { ceiling, from, to: best.value };
    Ok(Drift { moved: probes.into_iter().map(moved).collect(), is_busy })
}

impl Survey<'_> {
    fn read(
        &self,
        host: &Host,
        file: &MachineFile,
        ceiling: Ceiling,
    ) -> Result<Option<Reading>, BenchError> {
        let read = match ceiling {
            Ceiling::CacheSize(_) => self.read_size(host, file),
            Ceiling::Peak { cores } => self.read_peak(host, cores),
            Ceiling::Bandwidth { level, cores } => self.read_bandwidth(host, file, level, cores),
        };
        // The file's working sets may no longer fit into the free memory.
        read.or_else(
            |error| if let BenchError::Memory { .. } = error { Ok(None) } else { Err(error) },
        )
    }

    fn read_peak(&self, host: &Host, cores: u32) -> Result<Option<Reading>, BenchError> {
        let mut best = Reading { value: 0.0, is_preempted: false };
        for (kernel, _) in super::arithmetic::mixes(host.widest()) {
            let point =
                self.in_l1(host, kernel, (host.widest(), Precision::Double), cores as usize)?;
            best.value = best.value.max(point.rates.best_flops_per_second);
            best.is_preempted |= point.quality.is_preempted();
        }
        Ok(Some(best))
    }

    /// With the kernel that has set the ceiling.
    fn read_bandwidth(
        &self,
        host: &Host,
        file: &MachineFile,
        level: Level,
        cores: u32,
    ) -> Result<Option<Reading>, BenchError> {
        let rows = file.bandwidths.iter().filter(|row| (row.level, row.cores) == (level, cores));
        let Some(row) = rows.max_by(|a, b| a.traffic().total_cmp(&b.traffic())) else {
            return Ok(None);
        };
        let kernel = KERNELS.into_iter().find(|&kernel| row_name(kernel) == row.kernel);
        let Some((kernel, bytes)) = kernel.zip(row.bytes) else { return Ok(None) };
        let point =
            self.stream(host, kernel, (cores as usize, Capacity { level, bytes }), PROBE)?;
        Ok(Some(Reading {
            value: point.rates.best_bytes_per_second * row.traffic() / row.bytes_per_second,
            is_preempted: point.quality.is_preempted(),
        }))
    }

    /// Gives the file's size unless the last cache holds a larger one, or not even a smaller one.
    fn read_size(&self, host: &Host, file: &MachineFile) -> Result<Option<Reading>, BenchError> {
        let [.., above, last] = &file.caches[..] else { return Ok(None) };
        let memory = file.latencies.iter().find(|it| (it.level, it.cores) == (Level::Memory, 1));
        let Some(memory) = memory.map(|it| it.seconds) else { return Ok(None) };
        let seen = last.measured_bytes.unwrap_or(above.bytes) as f64;
        let mut is_preempted = false;
        let mut latency = |bytes: f64| {
            let step = self.glance(host, bytes as u64)?;
            is_preempted |= step.quality.is_preempted();
            Ok::<_, BenchError>(step.best)
        };
        // The plateau starts once the cache above has little of the chain.
        let plateau = 3.0 * above.bytes as f64;
        let inside = latency(plateau)?;
        let mut holds = |bytes: f64| {
            let limit = inside + HELD_UNTIL * (memory - inside);
            Ok::<_, BenchError>(LEAST_RISE * inside <= memory && latency(bytes)? <= limit)
        };
        let (smaller, larger) = (seen / MOVED_SIZE, (seen * MOVED_SIZE).max(2.0 * plateau));
        let value = match () {
            () if larger <= last.bytes as f64 && holds(larger)? => larger,
            () if smaller > plateau && !holds(smaller)? => smaller,
            () => seen,
        };
        Ok(Some(Reading { value, is_preempted }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEMORY: Ceiling = Ceiling::Bandwidth { level: Level::Memory, cores: 2 };

    /// The figure that a ceiling of 100 has moved to, by successive probes.
    fn moved_to(values: &[f64], is_preempted: bool) -> Option<f64> {
        let mut values = values.iter();
        let read = |_| Ok(Some(Reading { value: *values.next().unwrap(), is_preempted }));
        let drift = compare(vec![(MEMORY, 100.0)], read, || ()).unwrap();
        assert_eq!((drift.is_busy, values.len()), (is_preempted, 0));
        drift.moved.first().map(|moved| moved.to)
    }

    #[test]
    fn a_rise_counts_at_once_and_a_fall_only_if_it_lasts() {
        assert_eq!(moved_to(&[200.0], false), Some(200.0));
        assert_eq!(moved_to(&[50.0, 52.0, 51.0], false), Some(52.0));
        assert_eq!(moved_to(&[50.0, 52.0, 95.0], false), None);
        assert_eq!([90.0, 110.0].map(|value| moved_to(&[value], false)), [None; 2]);
    }

    #[test]
    fn on_a_busy_machine_only_a_rise_counts() {
        assert_eq!([50.0, 200.0].map(|value| moved_to(&[value], true)), [None, Some(200.0)]);
    }

    #[test]
    fn many_cores_are_probed_only_in_what_they_share() {
        let file = eaves_testkit::in_repository("tests/programs/report/zen3.toml");
        let file = MachineFile::load(&file).unwrap();
        let ceilings = |cores| listed(&file, cores).into_iter().map(|(ceiling, _)| ceiling);
        let l3 = Ceiling::Bandwidth { level: Level::Cache(3), cores: 2 };
        assert_eq!(ceilings(1).count(), 6);
        assert!(ceilings(2).skip(6).eq([Ceiling::Peak { cores: 2 }, l3, MEMORY]));
    }
}
