//! Keeps one output from replacing an input, or another output.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::UsageError;

/// `None` for a device, a pipe, or a file in a directory that does not exist.
fn resolved(path: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(path).ok()?;
    match absolute.canonicalize() {
        Ok(existing) => existing.is_file().then_some(existing),
        Err(_) => Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?)),
    }
}

/// A program that is not looked up in `PATH`, as in `eaves stat -o app ./app`.
pub fn program_file(command: &[OsString]) -> Option<PathBuf> {
    command.first().map(PathBuf::from).filter(|it| it.components().count() > 1)
}

pub fn refuse_same_file<const N: usize>(paths: [Option<PathBuf>; N]) -> Result<(), UsageError> {
    let files: Vec<PathBuf> = paths.iter().flatten().filter_map(|path| resolved(path)).collect();
    match (0..files.len()).find(|&n| files[..n].contains(&files[n])) {
        Some(n) => Err(UsageError(format!(
            "{} is named twice, so what it holds would be lost\n  fix: write to another file",
            files[n].display()
        ))),
        None => Ok(()),
    }
}
