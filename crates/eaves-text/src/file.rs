//! Finding a user's file, and turning it into text.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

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

/// In any letter case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Those of the first directory come last, so that they win in a map. A directory may be missing.
pub fn files_in(directories: &[PathBuf], extension: &str) -> impl Iterator<Item = PathBuf> {
    directories.iter().rev().flat_map(std::fs::read_dir).flat_map(move |entries| {
        let paths = entries.flatten().map(|entry| entry.path());
        paths.filter(|path| has_extension(path, extension)).collect::<BTreeSet<_>>()
    })
}

pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    match File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_FILE_BYTES => Ok(decode(&bytes)),
        _ => Err(io::Error::other("it is larger than the limit of 1 MiB")),
    }
}

/// Text as editors save it: UTF-8, UTF-16 or else Latin-1, with any line ends and blanks.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>(),
        )
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec())
            .unwrap_or_else(|_| bytes.iter().map(|&byte| char::from(byte)).collect()),
    };
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ")
}
