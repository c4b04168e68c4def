//! Room for files that are needed for a moment.

use std::io;

use nix::sys::statvfs::statvfs;
use tempfile::TempDir;

/// A directory that is removed when it is dropped. A node with no disk, or a full one, may have
/// only `/dev/shm`.
pub fn scratch() -> io::Result<TempDir> {
    const PREFIX: &str = "eaves-scratch-";
    let is_full = statvfs(&std::env::temp_dir())
        .is_ok_and(|it| it.blocks() > 0 && it.blocks_available() == 0);
    let usual =
        if is_full { Err(io::ErrorKind::StorageFull.into()) } else { TempDir::with_prefix(PREFIX) };
    usual.or_else(|cause| {
        TempDir::with_prefix_in(PREFIX, "/dev/shm").map_err(|_| {
            io::Error::other(format!(
                "cannot make a temporary directory: {cause}\n  fix: set TMPDIR to one that you can write to"
            ))
        })
    })
}
