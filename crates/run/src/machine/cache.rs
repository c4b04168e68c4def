//! Stores a machine file for each host and set of allowed CPUs, since hosts may share a home
//! directory. A file with only a report's roofs has a name of its own, so no other command takes it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use eaves_bench::Host;
use eaves_bench::characterise::Extent;
use eaves_machine::MachineFile;
use eaves_output::USUAL_MODE;
use eaves_result::Problem;

/// A machine file, and its path in the cache.
pub struct Cached {
    pub machine: MachineFile,
    pub path: PathBuf,
    pub(super) extent: Extent,
}

/// FNV-1a. The standard library's hasher may change between releases, and file names must not.
fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// The name depends on the hardware, so it also changes when a VM is moved to another kind of host.
fn file_name(host: &Host, extent: Extent) -> anyhow::Result<String> {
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
    let kind = if extent == Extent::Everything { "machine" } else { "roofs" };
    Ok(format!("{kind}-{name}-{hash:08x}.toml"))
}

/// Reads the newest file that has what is `needed`.
pub fn read(host: &Host, needed: Extent) -> anyhow::Result<Option<Cached>> {
    let complete = read_exactly(host, Extent::Everything)?;
    let roofs = if needed == Extent::Everything { None } else { read_exactly(host, needed)? };
    let written = |it: &Cached| it.path.metadata().and_then(|it| it.modified()).ok();
    Ok(roofs.into_iter().chain(complete).max_by_key(written))
}

fn read_exactly(host: &Host, extent: Extent) -> anyhow::Result<Option<Cached>> {
    let Some(path) = eaves_launch::find_in_cache(&file_name(host, extent)?) else {
        return Ok(None);
    };
    match MachineFile::load(&path) {
        Ok(machine) => Ok(Some(Cached { machine, path, extent })),
        Err(error) => {
            anyhow::bail!(Problem::new(
                error.to_string(),
                "correct it, or measure again with eaves machine"
            ))
        }
    }
}

/// Writes a newly measured file. The user may have edited the old one, so it is kept as a backup.
pub fn write(host: &Host, extent: Extent, machine: &MachineFile) -> anyhow::Result<PathBuf> {
    let name = file_name(host, extent)?;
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

/// Replaces the file without the user having asked. A checksum beside it tells whether eaves itself
/// wrote the old contents in this way. If not, they may have been edited, and are kept as a backup.
pub fn update(path: &Path, machine: &MachineFile) -> std::io::Result<()> {
    let (old, new) = (std::fs::read(path)?, machine.to_toml());
    let checksum = |text: &[u8]| format!("{:08x}", hash(text));
    let checksum_path = path.with_extension("seal");
    if std::fs::read_to_string(&checksum_path).ok() != Some(checksum(&old)) {
        eaves_output::put(&path.with_extension("toml.before-update"), USUAL_MODE, &old)?;
    }
    eaves_output::put(path, USUAL_MODE, new.as_bytes())?;
    eaves_output::put(&checksum_path, USUAL_MODE, checksum(new.as_bytes()).as_bytes())
}

/// Records that a probe has just confirmed the file's ceilings for up to `cores` cores.
pub fn record_check(path: &Path, cores: u32) -> std::io::Result<()> {
    eaves_output::put(&path.with_extension("checked"), USUAL_MODE, cores.to_string().as_bytes())
}

/// The time since a probe confirmed the ceilings for at least `cores` cores. It is `None` if no probe
/// has done so since the file last changed.
pub fn time_since_check(path: &Path, cores: u32) -> Option<Duration> {
    let record = path.with_extension("checked");
    let [written, checked] = [path, &record].map(|file| file.metadata().ok()?.modified().ok());
    let max_cores: u32 = std::fs::read_to_string(&record).ok()?.parse().ok()?;
    (cores <= max_cores && written? < checked?).then_some(checked?.elapsed().ok()?)
}
