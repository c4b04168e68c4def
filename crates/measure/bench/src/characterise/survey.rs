//! The state that all stages of measuring a machine share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use eaves_machine::{MachineFile, Topology};
use eaves_topo::{Cpu, IdSet};

use crate::{BenchError, Budget, Host, Quality};

/// Stored machine files are recognised by these words, so they must not change.
const BUSY: &str = "The machine was busy";
const ROOFS_ONLY: &str =
    "Only the ceilings that a report needs were measured. `eaves machine` measures everything.";

/// The budget of a measurement for the roofs alone, which is just enough for a few samples.
const ROOF_BUDGET: Budget = Budget { min_seconds: 0.002, max_seconds: 0.002 };

/// How much of a machine is measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Everything,
    /// Only what a report compares a program with: on one core, on this many, and on all.
    Roofs {
        cores: u32,
    },
}

/// Finds the note which says that the file was measured on a busy machine and should be replaced.
pub fn busy_note(machine: &MachineFile) -> Option<&String> {
    machine.notes.iter().find(|text| text.starts_with(BUSY))
}

/// The CPUs that are measured, the progress callback, and a count of disturbed measurements.
pub(super) struct Survey<'a> {
    /// The allowed CPUs of the fastest kind of core.
    pub used: IdSet,
    /// One CPU of each core, in topological order. A measurement on n cores uses the first n.
    pub cores: Vec<u32>,
    /// The numbers of cores to measure with.
    pub counts: Vec<usize>,
    pub is_for_roofs: bool,
    progress: &'a dyn Fn(&str, f64),
    measured: AtomicUsize,
    disturbed: AtomicUsize,
}

impl<'a> Survey<'a> {
    pub fn new(
        host: &Host,
        extent: Extent,
        progress: &'a dyn Fn(&str, f64),
        notes: &mut Vec<String>,
    ) -> Self {
        let machine = &host.machine;
        let allowed = &machine.limits.allowed;
        // One file describes one kind of core.
        let mut kinds = machine.group_by(|cpu| cpu.kind.filter(|_| cpu.allowed));
        let used: IdSet = match kinds.pop_first() {
            Some((kind, cpus)) if !kinds.is_empty() => {
                notes.push(format!("Only the {} cores were measured.", kind.name()));
                cpus
            }
            _ => allowed.clone(),
        };
        if *allowed != machine.limits.online {
            notes.push(format!("Only CPUs {allowed} of {} could be used.", machine.limits.online));
        }
        let cores = host.one_per_core(&used);
        let mut counts = core_counts(host, &cores);
        if let Extent::Roofs { cores: wanted } = extent {
            let needed = [1, covering(&counts, wanted), cores.len()];
            counts.retain(|count| needed.contains(count));
        }
        let is_for_roofs = extent != Extent::Everything;
        notes.extend(is_for_roofs.then(|| ROOFS_ONLY.into()));
        Self {
            used,
            cores,
            counts,
            is_for_roofs,
            progress,
            measured: 0.into(),
            disturbed: 0.into(),
        }
    }

    /// The budget of a measurement that has this one when everything is measured.
    pub fn budget(&self, full: Budget) -> Budget {
        if self.is_for_roofs { ROOF_BUDGET } else { full }
    }

    /// A file that names the machine and its topology, and has no tables yet.
    pub fn blank_file(&self, Host { machine, .. }: &Host, clock_hertz: f64) -> MachineFile {
        let count = |key| machine.count(&self.used, key).unwrap_or(1) as u32;
        let threads_per_core = machine.cores_in(&self.used).iter().map(Vec::len).max();
        MachineFile {
            schema: None,
            name: machine.processor.model.clone().unwrap_or("Unknown processor".into()),
            origin: format!("measured by eaves {}", env!("CARGO_PKG_VERSION")),
            notes: Vec::new(),
            clock_hertz,
            topology: Topology {
                sockets: count(|cpu: &Cpu| cpu.socket),
                numa_nodes: machine.count(&self.used, |cpu| cpu.numa).unwrap_or(1) as u32,
                cores: self.cores.len() as u32,
                threads_per_core: threads_per_core.unwrap_or(1) as u32,
            },
            caches: Vec::new(),
            peaks: Vec::new(),
            instructions: Vec::new(),
            bandwidths: Vec::new(),
            latencies: Vec::new(),
            transfers: Vec::new(),
            pipeline: None,
            target: None,
            power: None,
        }
    }

    /// Counts a measurement towards the decision whether the machine is busy.
    pub fn record(&self, quality: &Quality) {
        self.measured.fetch_add(1, Relaxed);
        self.disturbed.fetch_add(usize::from(quality.is_preempted()), Relaxed);
    }

    pub fn is_busy(&self) -> bool {
        self.disturbed.load(Relaxed) * 5 > self.measured.load(Relaxed)
    }

    pub fn busy_note(&self) -> Option<String> {
        let (disturbed, measured) = (self.disturbed.load(Relaxed), self.measured.load(Relaxed));
        self.is_busy().then(|| format!(
            "{BUSY}: other work took the CPUs in {disturbed} of {measured} measurements, so rates and cache sizes may be far too low. eaves measures it again when it finds it idle."
        ))
    }

    /// Repeats a measurement once if it was preempted. On a busy machine that would not help.
    pub fn retry_if_preempted<T>(
        &self,
        measure: impl Fn() -> Result<T, BenchError>,
        quality: fn(&T) -> &Quality,
    ) -> Result<T, BenchError> {
        let first = measure()?;
        let kept =
            if quality(&first).is_preempted() && !self.is_busy() { measure()? } else { first };
        self.record(quality(&kept));
        Ok(kept)
    }

    /// Measures each item, while the overall progress advances through `span`.
    pub fn each<T, R>(
        &self,
        stage: &str,
        span: std::ops::Range<f64>,
        items: impl IntoIterator<Item = T>,
        mut measure: impl FnMut(T) -> Result<R, BenchError>,
    ) -> Result<Vec<R>, BenchError> {
        let items: Vec<T> = items.into_iter().collect();
        let step = (span.end - span.start) / items.len() as f64;
        let measured = items.into_iter().enumerate().map(|(done, item)| {
            (self.progress)(stage, span.start + step * done as f64);
            measure(item)
        });
        measured.collect()
    }
}

/// The lowest of the ascending `counts` that has this many cores, or else the highest.
pub(super) fn covering(counts: &[usize], cores: u32) -> usize {
    let enough = counts.iter().find(|&&count| count >= cores as usize);
    enough.or(counts.last()).copied().unwrap_or(1)
}

/// Returns the powers of two below a socket's cores, and the cores of one last-level cache, one NUMA
/// node, one socket and the machine. The time therefore grows with the logarithm of the core count.
fn core_counts(host: &Host, cores: &[u32]) -> Vec<usize> {
    let keys: [fn(&Cpu) -> Option<u32>; 4] =
        [|cpu| cpu.llc, |cpu| cpu.numa, |cpu| cpu.socket, |_| None];
    let domain_sizes = keys.map(|key| {
        let of = |&id: &u32| host.machine.cpu(id).and_then(key);
        cores.iter().take_while(|id| of(id) == of(&cores[0])).count()
    });
    let [_, _, per_socket, _] = domain_sizes;
    let doublings = (0..).map(|power| 1 << power).take_while(|&count| count < per_socket);
    let mut counts: Vec<usize> = doublings.chain(domain_sizes).collect();
    counts.sort_unstable();
    counts.dedup();
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tests::two_sockets;

    #[test]
    fn counts_double_within_a_socket_and_then_take_the_machine() {
        assert_eq!(core_counts(&two_sockets(), &[0, 1, 2, 4, 5, 6, 7]), [1, 2, 3, 7]);
        assert_eq!(core_counts(&two_sockets(), &[5]), [1]);
    }

    #[test]
    fn roofs_are_measured_on_one_core_on_enough_for_the_program_and_on_all() {
        let host = two_sockets();
        let counts = |extent| Survey::new(&host, extent, &|_, _| (), &mut Vec::new()).counts;
        assert_eq!(counts(Extent::Everything), [1, 2, 4, 8]);
        assert_eq!(counts(Extent::Roofs { cores: 3 }), [1, 4, 8]);
        assert_eq!(counts(Extent::Roofs { cores: 1 }), [1, 8]);
        assert_eq!(counts(Extent::Roofs { cores: u32::MAX }), [1, 8]);
    }
}
