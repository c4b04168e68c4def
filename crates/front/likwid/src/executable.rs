//! Finds eaves's own executable while it runs under a LIKWID name, for the ranks of `likwid-mpirun`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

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
