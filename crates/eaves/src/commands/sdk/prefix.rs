//! Writes files under an installation prefix, and names each.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::output::Destination;

pub struct Prefix(pub PathBuf);

impl Prefix {
    /// An old file is replaced and not overwritten, so programs that have it mapped go on running.
    pub fn write(&self, name: impl AsRef<Path>, contents: &[u8]) -> anyhow::Result<PathBuf> {
        self.make(name.as_ref(), |path| Destination::file(path)?.write(contents))
    }

    pub fn write_executable(&self, name: &str, contents: &[u8]) -> anyhow::Result<()> {
        self.replace(name, |draft| {
            let mut file = File::options().write(true).create_new(true).mode(0o777).open(draft)?;
            file.write_all(contents)
        })
    }

    pub fn link(&self, name: &str, target: &str) -> anyhow::Result<()> {
        self.replace(name, |draft| symlink(target, draft))
    }

    /// Without opening the old file, which may be running.
    fn replace(&self, name: &str, draft: impl Fn(&Path) -> io::Result<()>) -> anyhow::Result<()> {
        let replace = |path: &Path| {
            let made = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), &draft);
            made.and_then(|made| Ok(made.persist(path)?))
                .with_context(|| format!("cannot write {}", path.display()))
        };
        self.make(name.as_ref(), replace).map(drop)
    }

    fn make(
        &self,
        name: &Path,
        fill: impl Fn(&Path) -> anyhow::Result<()>,
    ) -> anyhow::Result<PathBuf> {
        let path = self.0.join(name);
        let directory = path.parent().unwrap_or(&self.0);
        std::fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        fill(&path)?;
        let _ = writeln!(io::stdout(), "{}", path.display());
        Ok(path)
    }
}
