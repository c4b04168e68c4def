//! The state that all stages of measuring a machine share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use eaves_machine::MachineFile;
use eaves_topo::{Cpu, IdSet};

use crate::{BenchError, Host, Quality};

/// Stored machine files are recognised by these words, so they must not change.
const BUSY: &str = "The machine was busy";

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
    progress: &'a dyn Fn(&str, f64),
    measured: AtomicUsize,
    disturbed: AtomicUsize,
}

impl<'a> Survey<'a> {
    pub fn new(host: &Host, progress: &'a dyn Fn(&str, f64), notes: &mut Vec<String>) -> Self {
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
        let counts = core_counts(host, &cores);
        Self { used, cores, counts, progress, measured: 0.into(), disturbed: 0.into() }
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
}
