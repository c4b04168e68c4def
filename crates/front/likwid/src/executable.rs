//! Supports the two cases in which eaves starts its own executable while it runs under a LIKWID
//! name: as a rank that must outlive its launcher's kill, and as the ranks of `likwid-mpirun`.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use eaves_run::rank;

fn has_likwid_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"likwid-"))
}

/// The path of eaves. It fails for a copy with a LIKWID name, which can only run that command.
pub fn path() -> anyhow::Result<PathBuf> {
    let path = std::env::current_exe().context("cannot find eaves's own executable")?;
    ensure!(
        !has_likwid_name(&path),
        "{} must be a symbolic link to eaves, not a copy",
        path.display()
    );
    Ok(path)
}

/// Runs `command` within [`rank::outlive_job`]. Call it before printing anything, because under a
/// launcher the process starts again from the beginning.
pub fn outlive_job(command: impl FnOnce() -> anyhow::Result<u8>) -> anyhow::Result<u8> {
    let mut words = std::env::args_os();
    let started_as = PathBuf::from(words.next().unwrap_or_default());
    // `outlive_job` passes on the arguments but not the program's name, so the command's name has to
    // become an argument first.
    if rank::among_several().is_some() && has_likwid_name(&started_as) {
        let name = started_as.file_name().unwrap_or_default();
        let error = Command::new(path()?).arg("likwid").arg(name).args(words).exec();
        return Err(error).context("cannot run eaves");
    }
    rank::outlive_job(command)
}
