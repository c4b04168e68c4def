//! Room for files that are needed for a moment.

use std::io;

use tempfile::TempDir;

/// A directory that is removed when it is dropped. A node with no disk may have only `/dev/shm`.
pub fn scratch() -> io::Result<TempDir> {
    const PREFIX: &str = "eaves-scratch-";
    TempDir::with_prefix(PREFIX).or_else(|cause| {
        TempDir::with_prefix_in(PREFIX, "/dev/shm").map_err(|_| {
            io::Error::other(format!(
                "cannot make a temporary directory: {cause}\n  fix: set TMPDIR to one that you can write to"
            ))
        })
    })
}
