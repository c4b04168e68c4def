//! Writes files under an installation prefix, and names each.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::output::Destination;

pub struct Prefix(pub PathBuf);

impl Prefix {
    /// An old file is replaced and not overwritten, so programs that have it mapped go on running.
    pub fn write(&self, name: impl AsRef<Path>, contents: &[u8]) -> anyhow::Result<PathBuf> {
        let path = self.0.join(name);
        let directory = path.parent().unwrap_or(&self.0);
        std::fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        Destination::file(&path)?.write(contents)?;
        let _ = writeln!(std::io::stdout(), "{}", path.display());
        Ok(path)
    }
}
