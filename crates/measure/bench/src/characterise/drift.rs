//! Probes briefly whether the ceilings of a machine file are still valid.

use std::fmt;
use std::time::Duration;

use eaves_machine::{MachineFile, Roofline};
use eaves_result::{Level, Precision};
use eaves_text::units::{format, format_bytes};

use super::arithmetic::{VectorType, peak_kernels};
use super::hierarchy::{StreamKernel, WorkingSet};
use super::steps::{CAPACITY_THRESHOLD, MIN_RISE};
use super::survey::{Extent, Survey, covering};
use crate::{BenchError, Budget, Capacity, Host};

/// A ceiling has changed if a probe differs from it by this factor.
const CHANGE_FACTOR: f64 = 1.15;
/// The factor for a cache's size is larger, because sizes are measured in steps of about a quarter.
const SIZE_CHANGE_FACTOR: f64 = 1.5;
/// Another tenant can slow a core briefly, so a decrease must show in this many probes.
const TRIES: usize = 3;
const BETWEEN_TRIES: Duration = Duration::from_millis(150);
const PROBE: Budget = Budget { min_seconds: 0.015, max_seconds: 0.015 };

/// A figure of the machine file that can be probed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ceiling {
    /// The usable size of the last-level cache.
    CacheSize(Level),
    Peak {
        cores: u32,
    },
    Bandwidth {
        level: Level,
        cores: u32,
    },
}

/// A ceiling that differs from its value in the machine file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Change {
    pub ceiling: Ceiling,
    /// The value in the file.
    pub from: f64,
    /// The probed value. For a cache's size it is only a bound.
    pub to: f64,
}

/// The result of probing a machine file.
#[derive(Debug)]
pub struct Drift {
    pub changes: Vec<Change>,
    /// Whether other work took the CPUs. A file describes an idle machine, so only increases are
    /// listed then.
    pub is_busy: bool,
}

/// The result of one probe.
#[derive(Clone, Copy)]
struct Reading {
    value: f64,
    is_preempted: bool,
}

struct Probe {
    ceiling: Ceiling,
    from: f64,
    /// The highest reading. It counts as preempted only if every try was.
    best: Reading,
}

impl Change {
    pub fn has_risen(&self) -> bool {
        self.to > self.from
    }
}

impl fmt::Display for Change {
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
        write!(f, "the {what} of {cores} has changed from {from} to {to}")
    }
}

/// Probes the ceilings of one core, and those that up to `cores` cores share.
pub fn probe(host: &Host, file: &MachineFile, cores: u32) -> Result<Drift, BenchError> {
    let survey = Survey::new(host, Extent::Everything, &|_, _| (), &mut Vec::new());
    let ceilings = ceilings_to_probe(file, covering(&survey.counts, cores) as u32);
    let read = |ceiling| survey.read(host, file, ceiling);
    compare(ceilings, read, || std::thread::sleep(BETWEEN_TRIES))
}

/// Lists the ceilings to probe, each with its value in the file.
fn ceilings_to_probe(file: &MachineFile, max_cores: u32) -> Vec<(Ceiling, f64)> {
    let mut ceilings = Vec::new();
    if let Some(last) = file.caches.last().filter(|_| file.caches.len() > 1) {
        let observed = last.measured_bytes.unwrap_or(file.caches[file.caches.len() - 2].bytes);
        ceilings.push((Ceiling::CacheSize(Level::Cache(last.level)), observed as f64));
    }
    for cores in [1, max_cores].into_iter().take(max_cores as usize) {
        let roofline = Roofline::new(file);
        let peak = roofline.measured_peak(Precision::Double, cores);
        ceilings.extend(peak.map(|rate| (Ceiling::Peak { cores }, rate)));
        // The bandwidth of a private cache on many cores follows that on one core.
        let shared = file.caches.iter().filter(|cache| cores == 1 || cache.cores > 1);
        for level in shared.map(|cache| Level::Cache(cache.level)).chain([Level::Memory]) {
            let rate = roofline.measured_bandwidth(level, cores);
            ceilings.extend(rate.map(|rate| (Ceiling::Bandwidth { level, cores }, rate)));
        }
    }
    ceilings
}

/// Compares probes with the listed values. `read` returns `None` for a ceiling that it cannot probe.
fn compare(
    ceilings: Vec<(Ceiling, f64)>,
    mut read: impl FnMut(Ceiling) -> Result<Option<Reading>, BenchError>,
    pause: impl Fn(),
) -> Result<Drift, BenchError> {
    let mut probes = Vec::new();
    for (ceiling, from) in ceilings {
        probes.extend(read(ceiling)?.map(|best| Probe { ceiling, from, best }));
    }
    let is_busy = 2 * probes.iter().filter(|it| it.best.is_preempted).count() >= probes.len();
    let has_fallen = |probe: &Probe| !is_busy && CHANGE_FACTOR * probe.best.value < probe.from;
    for _ in 1..TRIES {
        probes.iter().any(has_fallen).then(&pause);
        for probe in probes.iter_mut().filter(|probe| has_fallen(probe)) {
            let again = read(probe.ceiling)?.unwrap_or(probe.best);
            probe.best.value = probe.best.value.max(again.value);
            probe.best.is_preempted &= again.is_preempted;
        }
    }
    probes.retain(|it| {
        it.best.value > CHANGE_FACTOR * it.from || has_fallen(it) && !it.best.is_preempted
    });
    let change = |Probe { ceiling, from, best }| Change { ceiling, from, to: best.value };
    Ok(Drift { changes: probes.into_iter().map(change).collect(), is_busy })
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
        let vector = VectorType { target: host.widest(), precision: Precision::Double };
        for kernel in peak_kernels(vector.target) {
            let measured = self.in_l1(host, kernel.name, vector, cores as usize)?;
            best.value = best.value.max(measured.rates.best_flops_per_second);
            best.is_preempted |= measured.quality.is_preempted();
        }
        Ok(Some(best))
    }

    /// Probes with the kernel that set the ceiling.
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
        let Some((kernel, bytes)) = StreamKernel::of(row).zip(row.bytes) else { return Ok(None) };
        let set = WorkingSet { cores: cores as usize, size: Capacity { level, bytes } };
        let measured = self.stream(host, kernel, set, PROBE)?;
        Ok(Some(Reading {
            value: measured.rates.best_bytes_per_second * row.traffic() / row.bytes_per_second,
            is_preempted: measured.quality.is_preempted(),
        }))
    }

    /// Returns the file's size, unless the last-level cache holds a clearly larger working set or
    /// fails to hold a clearly smaller one.
    fn read_size(&self, host: &Host, file: &MachineFile) -> Result<Option<Reading>, BenchError> {
        let [.., above, last] = &file.caches[..] else { return Ok(None) };
        let memory = file.latencies.iter().find(|it| (it.level, it.cores) == (Level::Memory, 1));
        let Some(memory) = memory.map(|it| it.seconds) else { return Ok(None) };
        let observed = last.measured_bytes.unwrap_or(above.bytes) as f64;
        let mut is_preempted = false;
        let mut latency = |bytes: f64| {
            let step = self.quick_latency(host, bytes as u64)?;
            is_preempted |= step.quality.is_preempted();
            Ok::<_, BenchError>(step.best)
        };
        // The latency plateau starts where the cache above holds little of the pointer chain.
        let plateau = 3.0 * above.bytes as f64;
        let inside = latency(plateau)?;
        let mut holds = |bytes: f64| {
            let limit = inside + CAPACITY_THRESHOLD * (memory - inside);
            Ok::<_, BenchError>(MIN_RISE * inside <= memory && latency(bytes)? <= limit)
        };
        let (smaller, larger) =
            (observed / SIZE_CHANGE_FACTOR, (observed * SIZE_CHANGE_FACTOR).max(2.0 * plateau));
        let value = match () {
            () if larger <= last.bytes as f64 && holds(larger)? => larger,
            () if smaller > plateau && !holds(smaller)? => smaller,
            () => observed,
        };
        Ok(Some(Reading { value, is_preempted }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEMORY: Ceiling = Ceiling::Bandwidth { level: Level::Memory, cores: 2 };

    /// The value that a ceiling of 100 has changed to, after successive probes gave `values`.
    fn moved_to(values: &[f64], is_preempted: bool) -> Option<f64> {
        let mut values = values.iter();
        let read = |_| Ok(Some(Reading { value: *values.next().unwrap(), is_preempted }));
        let drift = compare(vec![(MEMORY, 100.0)], read, || ()).unwrap();
        assert_eq!((drift.is_busy, values.len()), (is_preempted, 0));
        drift.changes.first().map(|change| change.to)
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
        let ceilings =
            |cores| ceilings_to_probe(&file, cores).into_iter().map(|(ceiling, _)| ceiling);
        let l3 = Ceiling::Bandwidth { level: Level::Cache(3), cores: 2 };
        assert_eq!(ceilings(1).count(), 6);
        assert!(ceilings(2).skip(6).eq([Ceiling::Peak { cores: 2 }, l3, MEMORY]));
    }
}
