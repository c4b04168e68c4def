//! Parsers for the formats of sysfs: numbers, CPU sets, and numbered directories.

use std::str::FromStr;

use eaves_result::IdSet;

use crate::root::Root;
use crate::unknown::{FileError, FileErrorKind};

pub const CPUS: &str = "sys/devices/system/cpu";

/// The number of CPUs whose copy of a per-CPU file is tried before the fact counts as unknown.
pub const MAX_COPIES_TRIED: usize = 4;

pub fn parsed<T>(
    root: &Root,
    path: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T, FileError> {
    let text = root.text(path).map_err(|error| FileError::io(path, &error))?;
    let cause = if text.is_empty() { FileErrorKind::Empty } else { FileErrorKind::Garbled };
    parse(&text).ok_or_else(|| FileError::new(path, cause))
}

pub fn value<T: FromStr>(root: &Root, path: &str) -> Result<T, FileError> {
    parsed(root, path, |text| text.parse().ok())
}

/// Reads a list that must contain at least one id.
pub fn non_empty_list(root: &Root, path: &str) -> Result<IdSet, FileError> {
    parsed(root, path, |text| text.parse().ok().filter(|ids: &IdSet| !ids.is_empty()))
}

/// Tries `second` if `first` failed. If both fail, a damaged file is reported rather than a missing
/// one.
pub fn or_else_read<T>(
    first: Result<T, FileError>,
    second: impl FnOnce() -> Result<T, FileError>,
) -> Result<T, FileError> {
    first.or_else(|first| {
        second().map_err(|second| match (&first.cause, &second.cause) {
            (FileErrorKind::Missing, cause) if *cause != FileErrorKind::Missing => second,
            _ => first,
        })
    })
}

/// Reads the online CPUs that share a resource with `cpu`. The mask is tried first, because old
/// kernels have no list and some have a wrong one.
pub fn sharing_cpus(
    root: &Root,
    dir: &str,
    [list, mask]: [&str; 2],
    cpu: u32,
    online: &IdSet,
) -> Result<IdSet, FileError> {
    let own = |cpus: Option<IdSet>| cpus.filter(|cpus| cpus.contains(cpu));
    let from_mask = parsed(root, &format!("{dir}/{mask}"), |text| own(IdSet::from_mask(text)));
    let from_list = || parsed(root, &format!("{dir}/{list}"), |text| own(text.parse().ok()));
    let cpus = or_else_read(from_mask, from_list)?;
    Ok(cpus.intersection(online))
}

/// Lists the N of every entry `{prefix}N` in a directory.
pub fn numbered(root: &Root, dir: &str, prefix: &str) -> Result<IdSet, FileError> {
    let number = |name: &str| name.strip_prefix(prefix)?.parse::<IdSet>().ok()?.first();
    let is_numbered = |name: &str| number(name).is_some_and(|n| name == format!("{prefix}{n}"));
    let names = root.list(dir, is_numbered).map_err(|error| FileError::io(dir, &error))?;
    Ok(names.iter().filter_map(|name| number(name)).collect())
}

/// Finds the value on the line `key: value`.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
}
