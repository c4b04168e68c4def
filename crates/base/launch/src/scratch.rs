//! Temporary directories that are removed however eaves ends.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use eaves_result::Problem;
use nix::sys::statvfs::statvfs;
use tempfile::TempDir;

const PREFIX: &str = "eaves-scratch-";

/// A directory that is removed when it is dropped, or when a signal has ended this process.
pub struct Scratch {
    directory: TempDir,
    _cleanup: Option<CleanupProcess>,
}

/// Makes a temporary directory in `TMPDIR`. It falls back to `/dev/shm`, since a node may have no
/// disk, or a full one.
pub fn scratch() -> io::Result<Scratch> {
    let usual = std::env::temp_dir();
    let is_full = statvfs(&usual).is_ok_and(|it| it.blocks() > 0 && it.blocks_available() == 0);
    let made =
        if is_full { Err(io::ErrorKind::StorageFull.into()) } else { Scratch::within(&usual) };
    made.or_else(|cause| {
        Scratch::within("/dev/shm".as_ref()).map_err(|_| {
            io::Error::other(Problem::new(
                format!("cannot make a temporary directory: {cause}"),
                "set TMPDIR to one that you can write to",
            ))
        })
    })
}

impl Scratch {
    pub fn within(parent: &Path) -> io::Result<Self> {
        let directory = TempDir::with_prefix_in(PREFIX, parent)?;
        Ok(Self { _cleanup: CleanupProcess::start(directory.path()).ok(), directory })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// A shell that removes the directory when its standard input closes, which happens when this
/// process ends. Unlike a signal handler, that also covers SIGKILL.
struct CleanupProcess(Child);

impl CleanupProcess {
    fn start(directory: &Path) -> io::Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", r#"read -r never; command -p rm -rf -- "$1""#, "eaves-sweeper"])
            .arg(directory)
            .env_clear()
            // Its own process group keeps Ctrl-C from reaching it.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }
}

impl Drop for CleanupProcess {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
