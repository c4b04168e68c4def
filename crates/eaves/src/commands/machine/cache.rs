//! One machine file for each host and set of allowed CPUs. Hosts may share a home directory.

use std::path::{Path, PathBuf};
use std::time::Duration;

use eaves_bench::Host;
use eaves_machine::MachineFile;
use eaves_output::USUAL_MODE;

/// FNV-1a, as files must outlast the standard library's hasher.
fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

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
    let hash = hash(&identity);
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

/// Writes a file that nobody has asked for. One that eaves did not write in this way may have been
/// edited, and is kept beside it.
pub fn update(path: &Path, machine: &MachineFile) -> std::io::Result<()> {
    let (old, new) = (std::fs::read(path)?, machine.to_toml());
    let seal = |text: &[u8]| format!("{:08x}", hash(text));
    let seal_path = path.with_extension("seal");
    if std::fs::read_to_string(&seal_path).ok() != Some(seal(&old)) {
        eaves_output::put(&path.with_extension("toml.before-update"), USUAL_MODE, &old)?;
    }
    eaves_output::put(path, USUAL_MODE, new.as_bytes())?;
    eaves_output::put(&seal_path, USUAL_MODE, seal(new.as_bytes()).as_bytes())
}

/// Notes that the file's ceilings for so many cores hold now.
pub fn note_check(path: &Path, cores: u32) -> std::io::Result<()> {
    eaves_output::put(&path.with_extension("checked"), USUAL_MODE, cores.to_string().as_bytes())
}

/// Whether that was noted within this time, and the file is the same since.
pub fn was_checked(path: &Path, cores: u32, within: Duration) -> Option<bool> {
    let note = path.with_extension("checked");
    let [written, checked] = [path, &note].map(|file| file.metadata().ok()?.modified().ok());
    let most: u32 = std::fs::read_to_string(&note).ok()?.parse().ok()?;
    Some(cores <= most && written? < checked? && checked?.elapsed().ok()? < within)
}
