//! Writes files under an installation prefix, and prints the path of each.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::output::Destination;

pub struct Prefix {
    pub path: PathBuf,
}

impl Prefix {
    /// An old file is replaced and not overwritten, so programs that have it mapped go on running.
    pub fn write(&self, name: impl AsRef<Path>, contents: &[u8]) -> anyhow::Result<PathBuf> {
        self.make(name.as_ref(), |path| Ok(Destination::file(path)?.write_or_drop(contents)?))
    }

    pub fn write_executable(&self, name: &str, contents: &[u8]) -> anyhow::Result<()> {
        self.replace(name, |path| eaves_output::put(path, 0o777, contents))
    }

    pub fn link(&self, name: &str, target: &str) -> anyhow::Result<()> {
        self.replace(name, |path| {
            let (directory, link) =
                (path.parent().unwrap_or(path), |draft: &Path| symlink(target, draft));
            Ok(tempfile::Builder::new().make_in(directory, link)?.persist(path)?)
        })
    }

    /// Replaces a file without opening it, because it may be a running program.
    fn replace(&self, name: &str, put: impl Fn(&Path) -> io::Result<()>) -> anyhow::Result<()> {
        let replace =
            |path: &Path| put(path).with_context(|| format!("cannot write {}", path.display()));
        self.make(name.as_ref(), replace).map(drop)
    }

    fn make(
        &self,
        name: &Path,
        fill: impl Fn(&Path) -> anyhow::Result<()>,
    ) -> anyhow::Result<PathBuf> {
        let path = self.path.join(name);
        let directory = path.parent().unwrap_or(&self.path);
        std::fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        fill(&path)?;
        let _ = eaves_output::print(&format!("{}\n", path.display()));
        Ok(path)
    }
}
