//! One machine file for each host and set of allowed CPUs. Hosts may share a home directory.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::Context;
use eaves_bench::Host;
use eaves_machine::MachineFile;

use crate::output::Destination;

fn directory() -> anyhow::Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let shared = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("EAVES_CACHE").or_else(|| Some(shared()?.join("eaves"))).context("HOME is not set")
}

/// It also changes when a virtual machine wakes up on other hardware.
fn path(host: &Host) -> anyhow::Result<PathBuf> {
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
    Ok(directory()?.join(format!("machine-{name}-{hash:08x}.toml")))
}

pub fn read(host: &Host) -> anyhow::Result<Option<(MachineFile, PathBuf)>> {
    let Some(path) = path(host).ok().filter(|path| path.exists()) else { return Ok(None) };
    match MachineFile::load(&path) {
        Ok(machine) => Ok(Some((machine, path))),
        Err(error) => {
            anyhow::bail!("{error}\n  fix: correct it, or measure again with eaves machine")
        }
    }
}

/// The file that it replaces may have been edited, so that is kept beside it.
pub fn write(host: &Host, machine: &MachineFile) -> anyhow::Result<PathBuf> {
    let path = path(host)?;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(directory()?)?;
    if path.exists() {
        std::fs::copy(&path, path.with_extension("toml.old")).context("cannot keep the old one")?;
    }
    Destination::file(&path)?.write(machine.to_toml().as_bytes())?;
    Ok(path)
}
