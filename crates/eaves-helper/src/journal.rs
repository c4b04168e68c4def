//! The record of what the machine was like: a stack of layers, one for each command that changed it.
//!
//! It lives in a directory that a reboot empties, as a reboot also resets every knob.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::knob::Knob;
use crate::put::Value;
use crate::{Caller, Refusal};

const VERSION: u32 = 1;
const JOURNAL: &str = "changes.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub(crate) id: u32,
    pub owner: Caller,
    /// It stays until it is restored. Any other lasts while its `Hold` does.
    pub is_kept: bool,
    pub(crate) old: Vec<(Knob, Value)>,
}

impl Layer {
    /// Each place, with what it read before.
    pub fn old_values(&self) -> impl Iterator<Item = (String, &str)> {
        self.old.iter().map(|(knob, value)| (knob.to_string(), value.shown.as_str()))
    }
}

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    layers: Vec<Layer>,
}

/// A lock, which the kernel releases however its process ends.
pub struct Hold {
    pub id: u32,
    _lock: File,
}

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
            "give it room and to root alone, or remove it if what it holds is damaged",
        )
    }

    /// Makes the directory, and refuses one that another user could have written to.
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

    /// Only its owner can open it, so nobody else can hold the lock.
    fn lock_file(&self, name: &str) -> Result<File, Refusal> {
        let opened =
            File::options().append(true).create(true).mode(0o600).open(self.directory.join(name));
        opened.map_err(|error| self.failure(error))
    }

    /// `None` if another has it.
    pub(crate) fn try_lock(&self, name: &str) -> Result<Option<File>, Refusal> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(self.failure(error)),
        }
    }

    /// Waits until nobody else is reading or changing knobs.
    pub(crate) fn take_turn(&self) -> Result<File, Refusal> {
        self.prepare()?;
        let file = self.lock_file("turn")?;
        file.lock().map_err(|error| self.failure(error))?;
        Ok(file)
    }

    /// `None` while a living session has it.
    pub(crate) fn hold(&self, id: u32) -> Result<Option<Hold>, Refusal> {
        Ok(self.try_lock(&format!("hold-{id}"))?.map(|file| Hold { id, _lock: file }))
    }

    /// The oldest first. Any user may read them.
    pub fn layers(&self) -> Result<Vec<Layer>, Refusal> {
        let bytes = match fs::read(self.directory.join(JOURNAL)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(|error| self.failure(error))?,
        };
        match serde_json::from_slice(&bytes).map_err(|error| self.failure(error))? {
            Journal { version: VERSION, layers } => Ok(layers),
            Journal { version, .. } => Err(self.failure(format!("it is of version {version}"))),
        }
    }

    /// Replaces the journal in one step, so that a kill leaves the old one or the new one.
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
