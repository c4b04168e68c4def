//! The record of the machine's earlier state: a stack of layers, one for each command that changed
//! it.
//!
//! It is kept in a directory that a reboot empties, because a reboot also resets every knob.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::knob::Knob;
use crate::peer::Caller;
use crate::refusal::Refusal;
use crate::write::Value;

const VERSION: u32 = 1;
const JOURNAL: &str = "changes.json";

/// The old values of everything that one command changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub(crate) id: u32,
    pub owner: Caller,
    /// Whether the change stays until it is restored. Otherwise it lasts while its `LayerLock` is
    /// held.
    pub is_kept: bool,
    pub(crate) old: Vec<(Knob, Value)>,
}

impl Layer {
    /// Each file or register, with the value that it had before.
    pub fn old_values(&self) -> impl Iterator<Item = (String, &str)> {
        self.old.iter().map(|(knob, value)| (knob.to_string(), value.shown.as_str()))
    }
}

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    layers: Vec<Layer>,
}

/// Marks a layer as belonging to a live session. The kernel releases it however the process ends.
pub struct LayerLock {
    pub id: u32,
    _lock: File,
}

/// The directory that holds the journal and its locks.
pub struct Store {
    directory: PathBuf,
}

impl Store {
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into() }
    }

    fn failure(&self, error: impl std::fmt::Display) -> Refusal {
        Refusal::new(
            format!("cannot keep the record of changes in {}: {error}", self.directory.display()),
            "free some space there and let only root write to it, or remove it if its contents are damaged",
        )
    }

    /// Creates the directory, and refuses one that another user could have written to.
    pub(crate) fn prepare(&self) -> Result<(), Refusal> {
        let made = match DirBuilder::new().mode(0o755).create(&self.directory) {
            // Whatever the umask, users must reach the socket and the journal.
            Ok(()) => fs::set_permissions(&self.directory, Permissions::from_mode(0o755)),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            Err(error) => Err(error),
        };
        let found = made
            .and_then(|()| self.directory.symlink_metadata())
            .map_err(|error| self.failure(error))?;
        match found.is_dir()
            && found.uid() == nix::unistd::geteuid().as_raw()
            && found.mode() & 0o022 == 0
        {
            true => Ok(()),
            false => Err(self.failure("another user can write there")),
        }
    }

    /// Opens a lock file. Only its owner can do so, so no other user can hold the lock.
    fn lock_file(&self, name: &str) -> Result<File, Refusal> {
        let opened =
            File::options().append(true).create(true).mode(0o600).open(self.directory.join(name));
        opened.map_err(|error| self.failure(error))
    }

    /// Returns `None` if another process or session holds the lock.
    pub(crate) fn try_lock(&self, name: &str) -> Result<Option<File>, Refusal> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(self.failure(error)),
        }
    }

    /// Waits until no other session is working on the journal or the knobs.
    pub(crate) fn lock_journal(&self) -> Result<File, Refusal> {
        self.prepare()?;
        let file = self.lock_file("turn")?;
        file.lock().map_err(|error| self.failure(error))?;
        Ok(file)
    }

    /// Returns `None` while a live session holds the layer's lock.
    pub(crate) fn lock_layer(&self, id: u32) -> Result<Option<LayerLock>, Refusal> {
        Ok(self.try_lock(&format!("hold-{id}"))?.map(|file| LayerLock { id, _lock: file }))
    }

    /// Reads the layers, oldest first. Any user may do so.
    pub fn layers(&self) -> Result<Vec<Layer>, Refusal> {
        let bytes = match fs::read(self.directory.join(JOURNAL)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(|error| self.failure(error))?,
        };
        match serde_json::from_slice(&bytes).map_err(|error| self.failure(error))? {
            Journal { version: VERSION, layers } => Ok(layers),
            Journal { version, .. } => Err(self.failure(format!("it has version {version}"))),
        }
    }

    /// Replaces the journal atomically, so that a kill leaves either the old one or the new one.
    pub(crate) fn save(&self, layers: &[Layer]) -> Result<(), Refusal> {
        let (draft, path) = (self.directory.join("draft"), self.directory.join(JOURNAL));
        let replace = || {
            let mut file =
                File::options().write(true).create(true).truncate(true).mode(0o644).open(&draft)?;
            file.set_permissions(Permissions::from_mode(0o644))?;
            file.write_all(&serde_json::to_vec(&Journal {
                version: VERSION,
                layers: layers.to_vec(),
            })?)?;
            fs::rename(&draft, &path)
        };
        replace().map_err(|error| self.failure(error))
    }
}
