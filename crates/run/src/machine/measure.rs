//! Measures a machine file, and stores it in the cache.

use std::path::PathBuf;

use eaves_bench::Host;
use eaves_bench::characterise::{self, Extent, busy_note};
use eaves_machine::MachineFile;

use super::cache;
use crate::Warn;
use crate::bench::Progress;

/// Measures the allowed CPUs, which takes up to a minute for everything.
pub fn measure(host: &Host, extent: Extent, progress: Progress) -> anyhow::Result<MachineFile> {
    rounded(&characterise::measure(host, extent, progress)?)
}

/// Rounds the figures as the file does, so that this run and later ones use the same values.
pub(super) fn rounded(machine: &MachineFile) -> anyhow::Result<MachineFile> {
    Ok(MachineFile::parse("the measured machine", &machine.to_toml())?)
}

/// Caches a measured file and returns its path, or warns why it was not cached. A file from a busy
/// machine never replaces one from an idle machine.
pub fn store(host: &Host, extent: Extent, machine: &MachineFile, warn: Warn) -> Option<PathBuf> {
    let old = cache::read(host, extent).ok().flatten();
    let stored = match old {
        Some(old) if busy_note(&old.machine).is_none() && busy_note(machine).is_some() => {
            Err(anyhow::anyhow!(
                "the machine was busy, and the cached file is from a time when it was not"
            ))
        }
        _ => cache::write(host, extent, machine),
    };
    stored.inspect_err(|error| warn(&format!("the machine file is not cached: {error:#}"))).ok()
}
