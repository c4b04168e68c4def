//! Provides this host's cached machine file, after probing whether its ceilings are still valid.

use std::path::Path;
use std::time::Duration;

use eaves_bench::Host;
use eaves_bench::characterise::{self, Ceiling, Change, Extent, busy_note};
use eaves_machine::MachineFile;
use eaves_result::Problem;

use super::cache::{self, Cached};
use super::measure::{measure, rounded, store};
use crate::Warn;
use crate::bench::Progress;

/// How the caller learns about measurements that it did not ask for.
#[derive(Clone, Copy)]
pub struct Callbacks<'a> {
    pub progress: Progress<'a>,
    /// Receives the reason for a measurement, before it starts.
    pub note: &'a dyn Fn(&str),
    pub warn: Warn<'a>,
}

/// When the ceilings of a cached file are probed.
#[derive(Debug, Clone, Copy)]
pub enum Probing {
    Always,
    /// The probe is skipped if an earlier one confirmed the ceilings within this time.
    UnlessCheckedWithin(Duration),
}

/// Reads the cached machine file of the allowed CPUs, without probing or measuring anything.
pub fn cached(host: &Host) -> anyhow::Result<Cached> {
    let complete = cache::read(host, Extent::Everything)?;
    Ok(complete
        .map_or_else(|| cache::read(host, Extent::Roofs { cores: 1 }), |it| Ok(Some(it)))?
        .ok_or(Problem::new("these CPUs have not been measured yet", "eaves machine"))?)
}

/// Reads the cached machine file of a rank's whole host. Ranks that measured it at the same time would
/// disturb each other.
pub fn of_rank() -> anyhow::Result<MachineFile> {
    let mut host = Host::here()?;
    host.machine.limits.allowed = host.machine.limits.online.clone();
    let unmeasured = Problem::new(
        "a rank cannot measure its host",
        "run `eaves machine` on each host once, or give --machine",
    );
    Ok(cache::read(&host, Extent::Roofs { cores: 1 })?.ok_or(unmeasured)?.machine)
}

/// Returns the cached machine file of the allowed CPUs, or measures what is `needed` if there is none.
/// Ceilings for up to `cores` cores are probed, and those that have changed are measured again.
pub fn for_this_host(
    needed: Extent,
    cores: u32,
    probing: Probing,
    callbacks: Callbacks,
) -> anyhow::Result<MachineFile> {
    let host = Host::here()?;
    let is_trusted = |cached: &Cached| match probing {
        Probing::Always => false,
        Probing::UnlessCheckedWithin(limit) => {
            cache::time_since_check(&cached.path, cores).is_some_and(|time| time < limit)
        }
    };
    let machine = match cache::read(&host, needed)? {
        Some(cached) if characterise::lacks_cores(&host, &cached.machine, cached.extent) => {
            (callbacks.note)("measuring the ceilings of this number of cores");
            let machine =
                refresh(&host, &cached, needed, &[], callbacks)?.unwrap_or(cached.machine);
            probed(&host, Cached { machine, ..cached }, needed, cores, callbacks)?
        }
        Some(cached) if is_trusted(&cached) => cached.machine,
        Some(cached) => probed(&host, cached, needed, cores, callbacks)?,
        None => {
            (callbacks.note)(match needed {
                Extent::Everything => "measuring this machine, which takes up to a minute",
                Extent::Roofs { .. } => {
                    "measuring this machine's ceilings, which takes a few seconds"
                }
            });
            let measured = measure(&host, needed, callbacks.progress)?;
            store(&host, needed, &measured, callbacks.warn);
            measured
        }
    };
    if let Some(note) = busy_note(&machine) {
        (callbacks.warn)(note);
    }
    Ok(machine)
}

/// Probes again after a program has exceeded a ceiling. Returns the updated file if any has risen.
pub fn after_rises(cores: u32, callbacks: Callbacks) -> anyhow::Result<Option<MachineFile>> {
    let host = Host::here()?;
    let Some(cached) = cache::read(&host, Extent::Roofs { cores })? else { return Ok(None) };
    let mut changes = characterise::probe(&host, &cached.machine, cores)?.changes;
    // The cache sizes must stay, because the program's traffic has been simulated with them.
    changes.retain(|it| it.has_risen() && !matches!(it.ceiling, Ceiling::CacheSize(_)));
    refreshed(&host, &cached, Extent::Roofs { cores }, &changes, callbacks)
}

fn probed(
    host: &Host,
    cached: Cached,
    needed: Extent,
    cores: u32,
    callbacks: Callbacks,
) -> anyhow::Result<MachineFile> {
    let drift = characterise::probe(host, &cached.machine, cores)?;
    if busy_note(&cached.machine).is_some() && !drift.is_busy {
        (callbacks.note)("measuring this machine again, as it was busy the last time");
        let MachineFile { target, power, .. } = cached.machine.clone();
        let machine = MachineFile { target, power, ..measure(host, needed, callbacks.progress)? };
        keep(host, &cached, needed, &machine, callbacks.warn);
        return Ok(machine);
    }
    if !drift.is_busy && drift.changes.is_empty() {
        // Even a caller that always probes leaves this record, which spares later commands their
        // probe. If it cannot be written, they only probe again.
        let _ = cache::record_check(&cached.path, cores);
    }
    Ok(refreshed(host, &cached, needed, &drift.changes, callbacks)?.unwrap_or(cached.machine))
}

/// Measures the changed ceilings again, and updates the cache. Returns `None` if the file stays as it is.
fn refreshed(
    host: &Host,
    cached: &Cached,
    needed: Extent,
    changes: &[Change],
    callbacks: Callbacks,
) -> anyhow::Result<Option<MachineFile>> {
    if changes.is_empty() {
        return Ok(None);
    }
    for change in changes {
        (callbacks.note)(&format!("{change}, so it is measured again"));
    }
    refresh(host, cached, needed, changes, callbacks)
}

fn refresh(
    host: &Host,
    cached: &Cached,
    needed: Extent,
    changes: &[Change],
    callbacks: Callbacks,
) -> anyhow::Result<Option<MachineFile>> {
    let machine =
        characterise::refresh(host, &cached.machine, needed, changes, callbacks.progress)?;
    let machine = machine.as_ref().map(rounded).transpose()?;
    Ok(machine.inspect(|machine| keep(host, cached, needed, machine, callbacks.warn)))
}

/// Updates the cached file. Roofs alone are measured too briefly for a complete file, so they get their own.
fn keep(host: &Host, cached: &Cached, measured: Extent, machine: &MachineFile, warn: Warn) {
    match cached.extent == Extent::Everything && measured != Extent::Everything {
        true => _ = store(host, measured, machine, warn),
        false => update(&cached.path, machine, warn),
    }
}

fn update(path: &Path, machine: &MachineFile, warn: Warn) {
    if let Err(error) = cache::update(path, machine) {
        warn(&format!("cannot update {}: {error}", path.display()));
    }
}
