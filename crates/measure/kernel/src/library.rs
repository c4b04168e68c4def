//! Finds a kernel: a built-in one, one in the user's directories, a file, or text from the command
//! line.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use eaves_text::Mistake;

use crate::kernel::Kernel;
use crate::language::Settings;

/// The name and text of every file in `kernels/`.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("there is no kernel {name}{suggestion}\n  see: eaves list kernels")]
    Unknown { name: String, suggestion: String },
    #[error("cannot read the kernel {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Invalid(#[from] Mistake),
}

enum Entry {
    BuiltIn(&'static str),
    File(PathBuf),
}

/// The kernels that can be run by name.
pub struct Library {
    /// The keys are the names in lower case.
    entries: BTreeMap<String, Entry>,
}

impl Library {
    pub fn built_in() -> Self {
        let entries = BUILT_IN.iter().map(|&(name, text)| (name.into(), Entry::BuiltIn(text)));
        Self { entries: entries.collect() }
    }

    /// Adds the kernels in `EAVES_KERNEL_PATH` and the user's configuration directory, which
    /// override built-in ones.
    pub fn with_users() -> Self {
        let mut library = Self::built_in();
        let directories = eaves_text::config_directories("EAVES_KERNEL_PATH", "kernels");
        let files = eaves_text::files_in(&directories, "kernel");
        library.entries.extend(files.map(|path| (name_of(&path), Entry::File(path))));
        library
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Loads a kernel from a name in any letter case, from a path, or from its own text.
    pub fn load(&self, typed: &str, settings: &Settings) -> Result<Kernel, LoadError> {
        let path = Path::new(typed);
        let from_file = |path: &Path| {
            let text = eaves_text::read(path)
                .map_err(|cause| LoadError::Unreadable { path: path.to_owned(), cause })?;
            Ok(Kernel::parse(&name_of(path), &path.display().to_string(), &text, settings)?)
        };
        match self.entries.get_key_value(&typed.trim().to_lowercase()) {
            Some((name, Entry::BuiltIn(text))) => Ok(Kernel::parse(name, name, text, settings)?),
            Some((_, Entry::File(path))) => from_file(path),
            None if path.is_file() => from_file(path),
            None if typed.contains(['[', '=']) => {
                let kernel = Kernel::parse("", "kernel", typed, settings)?;
                Ok(Kernel { name: kernel.source.clone(), ..kernel })
            }
            None if typed.contains('/') || path.extension().is_some() => from_file(path),
            None => Err(LoadError::Unknown {
                name: typed.to_owned(),
                suggestion: eaves_text::nearest(typed, self.names()),
            }),
        }
    }
}

fn name_of(path: &Path) -> String {
    eaves_text::stem(path).to_lowercase()
}
