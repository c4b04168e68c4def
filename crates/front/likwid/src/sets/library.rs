//! Finds a LIKWID group in the user's directories, among the built-in groups, or by its path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use eaves_text::{files_in, has_extension, stem};

use super::{EventSet, built_in};
use crate::processor::Processor;

const EXTENSION: &str = "txt";

pub struct Library {
    /// The user's group files, by their names in upper case.
    files: BTreeMap<String, PathBuf>,
    has_fixed_counters: bool,
}

impl Library {
    /// Searches this processor's subdirectory of `~/.likwid/groups`, and then that directory
    /// itself.
    pub fn new(processor: &Processor) -> Self {
        Self::with_directory(processor, None)
    }

    /// `first` is searched before the user's directory, and in the same way.
    pub fn with_directory(processor: &Processor, first: Option<&Path>) -> Self {
        let home = std::env::var_os("HOME").map(|home| Path::new(&home).join(".likwid/groups"));
        let roots = first.map(Path::to_owned).into_iter().chain(home);
        let directories: Vec<_> =
            roots.flat_map(|root| [root.join(processor.short_name), root]).collect();
        let files = files_in(&directories, EXTENSION);
        Self {
            files: files.map(|path| (stem(&path).to_uppercase(), path)).collect(),
            has_fixed_counters: processor.is_intel(),
        }
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.files.values().map(|path| stem(path)).collect();
        let own = built_in::names().filter(|name| !self.files.contains_key(*name));
        names.extend(own.map(String::from));
        names.sort();
        names
    }

    /// Looks up a group's name in any letter case or a group file's path, or parses an event
    /// string.
    pub fn find(&self, text: &str) -> anyhow::Result<EventSet> {
        let name = text.trim().to_uppercase();
        if let Some(path) = self.files.get(&name) {
            return read(path);
        } else if text.contains('/') || has_extension(Path::new(text), EXTENSION) {
            return read(Path::new(text));
        } else if let Some(set) = built_in::find(&name) {
            return Ok(set);
        } else if !text.contains(':') {
            let names = self.names();
            bail!(
                "there is no group {text:?}{}\n  `likwid-perfctr -a` lists them; an event needs a counter, as in EVENT:PMC0",
                eaves_text::nearest(text, names.iter().map(String::as_str))
            );
        }
        let mut set = EventSet::of_string(text)?;
        if self.has_fixed_counters {
            built_in::add_fixed_counters(&mut set);
        }
        Ok(set)
    }
}

fn read(path: &Path) -> anyhow::Result<EventSet> {
    let file = path.display().to_string();
    let text = eaves_text::read(path).with_context(|| format!("cannot read the group {file}"))?;
    Ok(EventSet::of_file(&stem(path), &file, &text)?)
}
