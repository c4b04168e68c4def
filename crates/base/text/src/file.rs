//! Finds users' files, and reads them as text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::units::format_bytes;

pub const MAX_FILE_BYTES: u64 = 1 << 20;

/// The directories listed in an environment variable, then `eaves/NAME` in the user's configuration.
pub fn config_directories(list_variable: &str, name: &str) -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let config = variable("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&variable("HOME")?).join(".config")));
    let listed = variable(list_variable)
        .map_or_else(Vec::new, |list| std::env::split_paths(&list).collect());
    listed.into_iter().chain(config.map(|config| config.join("eaves").join(name))).collect()
}

/// Compares without regard to letter case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Lists the files with an extension. Those of the first directory come last, so that they win in a
/// map. A directory may be missing.
pub fn files_in(directories: &[PathBuf], extension: &str) -> impl Iterator<Item = PathBuf> {
    directories.iter().rev().flat_map(std::fs::read_dir).flat_map(move |entries| {
        let paths = entries.flatten().map(|entry| entry.path());
        paths.filter(|path| has_extension(path, extension)).collect::<BTreeSet<_>>()
    })
}

/// Reads a file that a person typed, of at most [`MAX_FILE_BYTES`].
pub fn read(path: &Path) -> io::Result<String> {
    Ok(decode_typed(&read_bytes(path, MAX_FILE_BYTES)?))
}

/// Reads a file or a pipe, and refuses one that is larger than `max_bytes`.
pub fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let too_large =
        || io::Error::other(format!("it is larger than the limit of {}", format_bytes(max_bytes)));
    let file = File::open(path)?;
    let size =
        Some(file.metadata()?.len()).filter(|&size| size <= max_bytes).ok_or_else(too_large)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    match file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        true => Err(too_large()),
        false => Ok(bytes),
    }
}

/// Reads UTF-8, or UTF-16 with a byte order mark. A byte that is invalid becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Decodes text that a person typed or pasted, so that parsers see only `\n` and ordinary spaces.
pub fn decode_typed(bytes: &[u8]) -> String {
    decode(bytes).replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ")
}
