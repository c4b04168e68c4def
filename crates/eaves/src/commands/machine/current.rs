//! This host's machine file for other commands, with the ceilings as they are now.

use std::path::Path;
use std::time::Duration;

use eaves_bench::Host;
use eaves_bench::characterise::{self, Moved, busy_note};
use eaves_machine::MachineFile;

use super::{cache, keep, measure, rounded, with_progress};
use crate::output::{print_error, print_warnings};

/// The cached machine file of the allowed CPUs, which is measured if there is none. Its ceilings for
/// up to `cores` cores are probed, unless they held within `trusted_for`.
pub fn for_this_host(cores: u32, trusted_for: Duration) -> anyhow::Result<MachineFile> {
    let host = Host::here()?;
    let machine = match cache::read(&host)? {
        Some((cached, path)) if cache::was_checked(&path, cores, trusted_for) == Some(true) => {
            cached
        }
        Some((cached, path)) => checked(&host, cached, &path, cores)?,
        None => {
            print_error("eaves: measuring this machine, which takes up to a minute\n");
            let measured = measure(&host)?;
            keep(&host, &measured);
            measured
        }
    };
    print_warnings(busy_note(&machine).map_or(&[], std::slice::from_ref));
    Ok(machine)
}

/// For a program that has beaten a ceiling: the file with those that have risen, if any has.
pub fn after_rises(cores: u32) -> anyhow::Result<Option<MachineFile>> {
    let host = Host::here()?;
    let Some((cached, path)) = cache::read(&host)? else { return Ok(None) };
    let mut moved = characterise::probe(&host, &cached, cores)?.moved;
    // The caches have been simulated by now.
    moved.retain(|it| it.has_risen() && !matches!(it.ceiling, characterise::Ceiling::CacheSize(_)));
    refreshed(&host, &cached, &path, &moved)
}

fn checked(
    host: &Host,
    cached: MachineFile,
    path: &Path,
    cores: u32,
) -> anyhow::Result<MachineFile> {
    let drift = characterise::probe(host, &cached, cores)?;
    if busy_note(&cached).is_some() && !drift.is_busy {
        print_error("eaves: measuring this machine again, as it was busy the last time\n");
        let MachineFile { target, power, .. } = cached;
        return Ok(stored(path, MachineFile { target, power, ..measure(host)? }));
    }
    let machine = refreshed(host, &cached, path, &drift.moved)?.unwrap_or(cached);
    if !drift.is_busy && drift.moved.is_empty() {
        // Without the note, the next command only probes again.
        let _ = cache::note_check(path, cores);
    }
    Ok(machine)
}

fn refreshed(
    host: &Host,
    cached: &MachineFile,
    path: &Path,
    moved: &[Moved],
) -> anyhow::Result<Option<MachineFile>> {
    if moved.is_empty() {
        return Ok(None);
    }
    moved
        .iter()
        .for_each(|moved| print_error(&format!("eaves: {moved}, so it is measured again\n")));
    let machine = with_progress(|progress| characterise::refresh(host, cached, moved, progress))?;
    Ok(machine.as_ref().map(rounded).transpose()?.map(|machine| stored(path, machine)))
}

fn stored(path: &Path, machine: MachineFile) -> MachineFile {
    if let Err(error) = cache::update(path, &machine) {
        print_warnings(&[format!("cannot update {}: {error}", path.display())]);
    }
    machine
}
