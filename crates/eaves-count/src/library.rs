//! Where groups come from: eaves itself, the user's directories, or a path.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::group::{Group, GroupError, MAX_FILE_BYTES};
use crate::suggest;

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../groups/", $name, ".toml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in!(
    "BRANCH", "CACHE", "CPI", "DATA", "FLOPS_DP", "FLOPS_SP", "L2", "L3", "MEM", "MEM_DP",
    "MEM_SP", "OS", "TIME"
);

enum Entry {
    BuiltIn(&'static str),
    File(PathBuf),
}

pub struct Library {
    /// By name in upper case.
    entries: BTreeMap<String, Entry>,
}

impl Library {
    /// The directories of `EAVES_GROUP_PATH`, then the user's configuration directory.
    pub fn directories() -> Vec<PathBuf> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let config = variable("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&variable("HOME")?).join(".config")));
        let listed = variable("EAVES_GROUP_PATH")
            .map_or_else(Vec::new, |list| std::env::split_paths(&list).collect());
        listed.into_iter().chain(config.map(|config| config.join("eaves/groups"))).collect()
    }

    /// An earlier directory's group hides a later one's, and any of them hides a built-in group.
    pub fn new(directories: &[PathBuf]) -> Self {
        let mut entries: BTreeMap<_, _> =
            BUILT_IN.iter().map(|&(name, text)| (name.to_owned(), Entry::BuiltIn(text))).collect();
        for directory in directories.iter().rev() {
            let files =
                directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            entries.extend(
                files.filter(|path| is_toml(path)).map(|path| (name_of(&path), Entry::File(path))),
            );
        }
        Self { entries }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// A name in any letter case, or a path: something with a slash or ending in `.toml`.
    pub fn load(&self, name: &str) -> Result<Group, GroupError> {
        if name.contains('/') || is_toml(Path::new(name)) {
            return load_file(Path::new(name));
        }
        match self.entries.get_key_value(&name.trim().to_uppercase()) {
            Some((name, Entry::BuiltIn(text))) => Group::parse(name, None, text.as_bytes()),
            Some((_, Entry::File(path))) => load_file(path),
            None => Err(GroupError::Unknown {
                name: name.to_owned(),
                suggestion: suggest::nearest(name, self.names()),
            }),
        }
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn name_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_uppercase()
}

fn load_file(path: &Path) -> Result<Group, GroupError> {
    let read = || {
        let mut bytes = Vec::new();
        match File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
            ..=MAX_FILE_BYTES => Ok(bytes),
            _ => Err(io::Error::other("it is larger than the limit of 1 MiB")),
        }
    };
    let bytes = read().map_err(|cause| GroupError::Unreadable { path: path.to_owned(), cause })?;
    Group::parse(&name_of(path), Some(path.to_owned()), &bytes)
}
