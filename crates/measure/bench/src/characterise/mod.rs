//! Measures what a machine file holds.
//!
//! Rates are those of the best sample, since they serve as ceilings. Latencies are medians.

mod arithmetic;
mod drift;
mod hierarchy;
mod refresh;
mod steps;
mod transfers;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use eaves_machine::{MachineFile, Topology};
use eaves_topo::{Cpu, IdSet};

pub use self::drift::{Ceiling, Drift, Moved, probe};
pub use self::refresh::refresh;
use self::transfers::PlainLoops;
use crate::{BenchError, Host, Quality};

const BUSY: &str = "The machine was busy";

/// The note of a file that should be measured again.
pub fn busy_note(machine: &MachineFile) -> Option<&String> {
    machine.notes.iter().find(|note| note.starts_with(BUSY))
}

struct Survey<'a> {
    /// The allowed CPUs of the fastest kind of core.
    used: IdSet,
    /// One CPU of each core, neighbours first. A count of cores means the first so many.
    cores: Vec<u32>,
    counts: Vec<usize>,
    progress: &'a dyn Fn(&str, f64),
    measured: AtomicUsize,
    disturbed: AtomicUsize,
}

impl<'a> Survey<'a> {
    fn new(host: &Host, progress: &'a dyn Fn(&str, f64), notes: &mut Vec<String>) -> Self {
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

    fn note(&self, quality: &Quality) {
        self.measured.fetch_add(1, Relaxed);
        self.disturbed.fetch_add(usize::from(quality.is_preempted()), Relaxed);
    }

    fn is_busy(&self) -> bool {
        self.disturbed.load(Relaxed) * 5 > self.measured.load(Relaxed)
    }

    fn busy_note(&self) -> Option<String> {
        let (disturbed, measured) = (self.disturbed.load(Relaxed), self.measured.load(Relaxed));
        self.is_busy().then(|| format!(
            "{BUSY}: other work took the CPUs in {disturbed} of {measured} measurements, so rates and cache sizes may be far too low. It is measured again when it is found idle."
        ))
    }

    /// Measures once more after a passing disturbance. On a busy machine that would not help.
    fn undisturbed<T>(
        &self,
        measure: impl Fn() -> Result<T, BenchError>,
        quality: fn(&T) -> &Quality,
    ) -> Result<T, BenchError> {
        let first = measure()?;
        let kept =
            if quality(&first).is_preempted() && !self.is_busy() { measure()? } else { first };
        self.note(quality(&kept));
        Ok(kept)
    }

    /// Goes through some items, which take the share `span` of the whole progress.
    fn each<T, R>(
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

/// Powers of two, and the cores of one cache, one node, one socket and the machine. So the time
/// grows with the logarithm of the core count.
fn core_counts(host: &Host, cores: &[u32]) -> Vec<usize> {
    let keys: [fn(&Cpu) -> Option<u32>; 4] =
        [|cpu| cpu.llc, |cpu| cpu.numa, |cpu| cpu.socket, |_| None];
    let wholes = keys.map(|key| {
        let of = |&id: &u32| host.machine.cpu(id).and_then(key);
        cores.iter().take_while(|id| of(id) == of(&cores[0])).count()
    });
    let doublings = (0..).map(|power| 1 << power).take_while(|&count| count < wholes[2]);
    let mut counts: Vec<usize> = doublings.chain(wholes).collect();
    counts.sort_unstable();
    counts.dedup();
    counts
}

/// Measures on the allowed CPUs. `progress` gets the stage, and the share that is done.
pub fn measure(host: &Host, progress: &dyn Fn(&str, f64)) -> Result<MachineFile, BenchError> {
    let (machine, mut notes) = (&host.machine, Vec::new());
    let survey = Survey::new(host, progress, &mut notes);
    let used = &survey.used;

    let seen = survey.cache_sizes(host, &mut notes)?;
    let (caches, corrected) =
        (survey.caches(host, &seen), survey.corrected(host, &seen, &mut notes));
    let sizes = survey.working_sets(host, &corrected, &mut notes);
    let mut plain = PlainLoops::new(host, &sizes);
    let mut visit = |in_memory| survey.visit(&corrected, &mut plain, in_memory);
    visit(false)?;
    let (clock_hertz, instructions) = survey.instructions(&corrected)?;
    visit(false)?;
    let peaks = survey.peaks(&corrected)?;
    visit(false)?;
    let bandwidths = survey.bandwidths(&corrected, &sizes)?;
    visit(false)?;
    visit(true)?;
    visit(false)?;
    let latencies = survey.latencies(&corrected, &sizes)?;
    visit(false)?;

    let count = |key| machine.count(used, key).unwrap_or(1) as u32;
    let threads_per_core = machine.cores_in(used).iter().map(Vec::len).max().unwrap_or(1) as u32;
    let mut file = MachineFile {
        schema: None,
        name: machine.processor.model.clone().unwrap_or("Unknown processor".into()),
        origin: format!("measured by eaves {}", env!("CARGO_PKG_VERSION")),
        notes,
        clock_hertz,
        topology: Topology {
            sockets: count(|cpu: &Cpu| cpu.socket),
            numa_nodes: machine.count(used, |cpu| cpu.numa).unwrap_or(1) as u32,
            cores: survey.cores.len() as u32,
            threads_per_core,
        },
        caches,
        peaks,
        instructions,
        bandwidths,
        latencies,
        transfers: Vec::new(),
        target: None,
        power: None,
    };
    file.transfers = plain.transfers(&file);
    file.notes.extend(survey.busy_note());
    Ok(file)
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
