//! Finds groups: among the built-in ones, in the user's directories, or by path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::group::{Group, GroupError};

/// The name and text of every file in `groups/`.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/groups.rs"));

const EXTENSION: &str = "toml";

enum Entry {
    BuiltIn(&'static str),
    File(PathBuf),
}

/// All the groups that can be loaded by name.
pub struct Library {
    /// The keys are the names in upper case.
    entries: BTreeMap<String, Entry>,
}

impl Library {
    /// The directories of `EAVES_GROUP_PATH`, then the user's configuration directory.
    pub fn directories() -> Vec<PathBuf> {
        eaves_text::config_directories("EAVES_GROUP_PATH", "groups")
    }

    /// An earlier directory's group hides a later one's, and any of them hides a built-in group.
    pub fn new(directories: &[PathBuf]) -> Self {
        let mut entries: BTreeMap<_, _> =
            BUILT_IN.iter().map(|&(name, text)| (name.to_owned(), Entry::BuiltIn(text))).collect();
        let files = eaves_text::files_in(directories, EXTENSION);
        entries.extend(files.map(|path| (name_of(&path), Entry::File(path))));
        Self { entries }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Loads a group by its name in any letter case, or by its path. A path has a slash or ends in
    /// `.toml`.
    pub fn load(&self, name: &str) -> Result<Group, GroupError> {
        if name.contains('/') || eaves_text::has_extension(Path::new(name), EXTENSION) {
            return load_file(Path::new(name));
        }
        match self.entries.get_key_value(&name.trim().to_uppercase()) {
            Some((name, Entry::BuiltIn(text))) => Group::parse(name, None, text.as_bytes()),
            Some((_, Entry::File(path))) => load_file(path),
            None => Err(GroupError::Unknown {
                name: name.to_owned(),
                suggestion: eaves_text::nearest(name, self.names()),
            }),
        }
    }
}

fn name_of(path: &Path) -> String {
    eaves_text::stem(path).to_uppercase()
}

fn load_file(path: &Path) -> Result<Group, GroupError> {
    let text = eaves_text::read(path)
        .map_err(|cause| GroupError::Unreadable { path: path.to_owned(), cause })?;
    Group::parse(&name_of(path), Some(path.to_owned()), text.as_bytes())
}
