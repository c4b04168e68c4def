//! Loads the built-in and the user's event tables, and finds the one for a processor.

use std::path::PathBuf;

use eaves_text::Mistake;
use indexmap::IndexMap;

use super::definition::Table;
use super::file::{FORMAT, TableFile};
use crate::identity::Identity;

/// The name and text of every file in `cpus/`.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/cpus.rs"));

/// The table that all others inherit from. It has the kernel's generic events.
const GENERIC: &str = "generic";
const MAX_INHERITANCE_DEPTH: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("there is no event table {name:?}{suggestion}\n  `eaves list cpus` shows them all")]
    Unknown { name: String, suggestion: String },
    #[error("cannot read the event table {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Invalid(#[from] Mistake),
}

struct Source {
    name: String,
    /// The file's path, or `None` for a built-in table.
    path: Option<PathBuf>,
    text: String,
}

/// The files of all event tables: the built-in ones, then the user's.
pub struct Tables {
    sources: Vec<Source>,
}

impl Source {
    fn place(&self) -> String {
        self.path.as_ref().map_or(self.name.clone(), |path| path.display().to_string())
    }

    fn parse(&self) -> Result<TableFile, Mistake> {
        FORMAT.parse(&self.place(), &self.text)
    }
}

impl Tables {
    /// The directories of `EAVES_CPU_PATH`, then the user's configuration directory.
    pub fn directories() -> Vec<PathBuf> {
        eaves_text::config_directories("EAVES_CPU_PATH", "cpus")
    }

    /// Loads the tables. An earlier directory overrides a later one, and all override the built-in
    /// tables.
    pub fn new(directories: &[PathBuf]) -> Result<Self, TableError> {
        let built_in = |&(name, text): &(&str, &str)| Source {
            name: name.into(),
            path: None,
            text: text.into(),
        };
        let mut tables = Self { sources: BUILT_IN.iter().map(built_in).collect() };
        for path in eaves_text::files_in(directories, "toml") {
            let text = eaves_text::read(&path)
                .map_err(|cause| TableError::Unreadable { path: path.clone(), cause })?;
            tables.add(path, text);
        }
        Ok(tables)
    }

    /// Adds a user's table, which overrides all earlier ones and is named after its file.
    pub fn add(&mut self, path: PathBuf, text: String) {
        let name = eaves_text::stem(&path).to_lowercase();
        self.sources.push(Source { name, path: Some(path), text });
    }

    pub fn get(&self, name: &str) -> Result<Table, TableError> {
        let index = self.position(name, None).ok_or_else(|| TableError::Unknown {
            name: name.into(),
            suggestion: self.nearest(name),
        })?;
        Ok(self.load(index, 0)?)
    }

    pub(crate) fn generic(&self) -> Result<Table, TableError> {
        self.get(GENERIC)
    }

    /// Loads every table that applies to a processor, and skips those that are only inherited from.
    pub fn all(&self) -> Result<Vec<Table>, TableError> {
        let mut tables = IndexMap::new();
        for index in 0..self.sources.len() {
            let table = self.load(index, 0)?;
            tables.insert(table.name.clone(), table);
        }
        Ok(tables.into_values().filter(|table| table.cpu.is_some()).collect())
    }

    pub(crate) fn find(&self, identity: &Identity, pmu: &str) -> Result<Option<Table>, TableError> {
        let mut best = None;
        for (index, source) in self.sources.iter().enumerate() {
            let is_built_in = source.path.is_none();
            // Every run calls this, so only the header of a built-in table, with `cpu`, is parsed.
            let end = source.text.find("\n[").filter(|_| is_built_in).unwrap_or(source.text.len());
            let file: TableFile = FORMAT.parse(&source.place(), &source.text[..end])?;
            let head = Table { cpu: file.cpu, is_built_in, ..Table::default() };
            best =
                best.max(head.match_score(identity, pmu).map(|match_score| (match_score, index)));
        }
        Ok(best.map(|(_, index)| self.load(index, 0)).transpose()?)
    }

    /// `except` lets a user's table inherit from the built-in table of the same name.
    fn position(&self, name: &str, except: Option<usize>) -> Option<usize> {
        let is_named = |&index: &usize| self.sources[index].name.eq_ignore_ascii_case(name.trim());
        (0..self.sources.len()).rev().filter(|&index| Some(index) != except).find(is_named)
    }

    fn nearest(&self, name: &str) -> String {
        eaves_text::nearest(name, self.sources.iter().map(|source| source.name.as_str()))
    }

    fn load(&self, index: usize, depth: usize) -> Result<Table, Mistake> {
        let source = &self.sources[index];
        let file = source.parse()?;
        let (like, offset) =
            file.like.as_ref().map_or((GENERIC, 0), |like| (like.get_ref(), like.span().start));
        let mistake =
            |problem: String| Mistake::new(&source.place(), &source.text, offset, problem);
        let mut base = match self.position(like, Some(index)) {
            _ if source.name == GENERIC && source.path.is_none() => Table::default(),
            _ if depth == MAX_INHERITANCE_DEPTH => {
                return Err(mistake(format!(
                    "`like` forms a cycle, or a chain of more than {MAX_INHERITANCE_DEPTH} tables"
                )));
            }
            Some(base) => self.load(base, depth + 1)?,
            None => {
                return Err(mistake(format!("there is no table {like:?}{}", self.nearest(like))));
            }
        };
        if source.path.is_some() {
            let with_caveats = file.caveats.values().flat_map(|caveat| &caveat.on);
            base.user_defined_names.extend(file.quantities.keys().chain(with_caveats).cloned());
        }
        let table = base.extend(file, &source.place(), &source.text)?;
        Ok(Table { name: source.name.clone(), is_built_in: source.path.is_none(), ..table })
    }
}
