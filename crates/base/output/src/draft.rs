//! Atomic writes: a temporary file is renamed to its target only when it is complete.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::{Fill, hold_signals};

/// The permissions of a new file, before the umask applies.
pub const USUAL_MODE: u32 = 0o666;

/// Replaces whatever has this name without opening it, so it may be a program that is running.
pub fn put(target: &Path, mode: u32, contents: &[u8]) -> io::Result<()> {
    let _held = hold_signals();
    complete(beside(target, mode)?, target, &|file| file.write_all(contents))
}

/// Replaces a file atomically, and keeps its permissions.
pub(crate) fn replace(target: &Path, fill: Fill) -> io::Result<()> {
    complete(like(target)?, target, fill)
}

pub(crate) fn like(target: &Path) -> io::Result<NamedTempFile> {
    let draft = beside(target, USUAL_MODE)?;
    if let Ok(old) = target.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok(draft)
}

pub(crate) fn beside(target: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".eaves-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(target.parent().unwrap_or(target))
        // The draft's random name would only distract from the user's path.
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its directory does not exist"),
            kind => io::Error::other(format!("cannot make a file in its directory: {kind}")),
        })
}

fn complete(draft: NamedTempFile, target: &Path, fill: Fill) -> io::Result<()> {
    let (mut file, name) = draft.into_parts();
    fill(&mut file)?;
    close(file)?;
    Ok(name.persist(target)?)
}

/// NFS reports a full disk or quota only on `close`, and dropping a `File` ignores that error.
pub(crate) fn close(file: File) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}
