//! One machine file for each host and set of allowed CPUs. Hosts may share a home directory.

use std::path::{Path, PathBuf};

use eaves_bench::Host;
use eaves_machine::MachineFile;
use eaves_output::USUAL_MODE;

/// It also changes when a virtual machine wakes up on other hardware.
fn file_name(host: &Host) -> anyhow::Result<String> {
    let machine = &host.machine;
    let caches: Vec<_> = machine.caches.iter().map(|cache| (cache.bytes, &cache.cpus)).collect();
    let identity = serde_json::to_vec(&(
        &machine.processor.model,
        &machine.processor.vector_isa,
        &machine.limits.allowed,
        caches,
    ))?;
    // FNV-1a, as the name must outlast the standard library's hasher.
    let hash = identity
        .iter()
        .fold(0x811c_9dc5_u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let name =
        name.trim().replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    Ok(format!("machine-{name}-{hash:08x}.toml"))
}

pub fn read(host: &Host) -> anyhow::Result<Option<(MachineFile, PathBuf)>> {
    let Some(path) = eaves_launch::find_in_cache(&file_name(host)?) else { return Ok(None) };
    match MachineFile::load(&path) {
        Ok(machine) => Ok(Some((machine, path))),
        Err(error) => {
            anyhow::bail!("{error}\n  fix: correct it, or measure again with eaves machine")
        }
    }
}

/// The file that it replaces may have been edited, so that is kept beside it.
pub fn write(host: &Host, machine: &MachineFile) -> anyhow::Result<PathBuf> {
    let name = file_name(host)?;
    let write = |cache: &Path| {
        let path = cache.join(&name);
        if path.exists() {
            eaves_output::put(
                &path.with_extension("toml.old"),
                USUAL_MODE,
                &std::fs::read(&path)?,
            )?;
        }
        eaves_output::put(&path, USUAL_MODE, machine.to_toml().as_bytes()).map(|()| path)
    };
    Ok(eaves_launch::write_to_cache("machine", write)?)
}
