//! Keeps each rank's latest report on disk until the job's result is written. If eaves is killed
//! before that, `eaves merge` can join them.

use std::io;
use std::path::{Path, PathBuf};

use crate::Warn;

pub struct PartialResults {
    parent: PathBuf,
    stem: String,
    /// A new directory, which is created when the first report arrives.
    directory: Option<PathBuf>,
    has_warned: bool,
}

impl PartialResults {
    pub fn beside(file: Option<&Path>) -> Self {
        let name = file.and_then(Path::file_name).map(|name| name.to_string_lossy());
        Self {
            parent: file.and_then(Path::parent).unwrap_or(Path::new("")).to_owned(),
            stem: format!("{}.partial-", name.as_deref().unwrap_or("eaves")),
            directory: None,
            has_warned: false,
        }
    }

    pub fn is_in_use(&self) -> bool {
        self.directory.is_some()
    }

    pub fn save(&mut self, rank: u32, report: &[u8], warn: Warn) {
        if let Err(cause) = self.try_to_save(rank, report)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            warn(&format!("cannot save the results so far, so a kill would lose them: {cause}"));
        }
    }

    fn try_to_save(&mut self, rank: u32, report: &[u8]) -> io::Result<()> {
        let directory = match &self.directory {
            Some(directory) => directory,
            None => {
                let mut names = tempfile::Builder::new();
                let made = names.prefix(&self.stem).tempdir_in(&self.parent);
                self.directory.insert(made.or_else(|_| names.tempdir())?.keep())
            }
        };
        eaves_output::put(&directory.join(file_name(rank)), 0o600, report)
    }

    pub fn latest(&self, rank: u32) -> Option<Vec<u8>> {
        std::fs::read(self.directory.as_ref()?.join(file_name(rank))).ok()
    }

    pub fn remove(self) {
        self.directory.into_iter().for_each(|directory| drop(std::fs::remove_dir_all(directory)));
    }
}

fn file_name(rank: u32) -> String {
    format!("{rank}.json")
}
