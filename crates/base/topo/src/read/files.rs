//! The shapes that sysfs files have: numbers, CPU sets, and numbered directories.

use std::str::FromStr;

use crate::gaps::{Cause, Fault};
use crate::{IdSet, Root};

pub const CPUS: &str = "sys/devices/system/cpu";

/// How many CPUs are asked for a fact that each of them has, before it counts as lost.
pub const COPIES_TRIED: usize = 4;

pub fn parsed<T>(root: &Root, path: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Fault> {
    let text = root.text(path).map_err(|error| Fault::io(path, &error))?;
    let cause = if text.is_empty() { Cause::Empty } else { Cause::Garbled };
    parse(&text).ok_or_else(|| Fault::new(path, cause))
}

pub fn value<T: FromStr>(root: &Root, path: &str) -> Result<T, Fault> {
    parsed(root, path, |text| text.parse().ok())
}

/// A list that names at least one id.
pub fn filled_list(root: &Root, path: &str) -> Result<IdSet, Fault> {
    parsed(root, path, |text| text.parse().ok().filter(|ids: &IdSet| !ids.is_empty()))
}

/// Tries `second` if `first` failed. A damaged file is a better clue than a missing one.
pub fn either<T>(
    first: Result<T, Fault>,
    second: impl FnOnce() -> Result<T, Fault>,
) -> Result<T, Fault> {
    first.or_else(|first| {
        second().map_err(|second| match (&first.cause, &second.cause) {
            (Cause::Missing, cause) if *cause != Cause::Missing => second,
            _ => first,
        })
    })
}

/// The online CPUs that share something with `cpu`. The mask comes first: old kernels have no list,
/// and some have a wrong one.
pub fn sharers(
    root: &Root,
    dir: &str,
    [list, mask]: [&str; 2],
    cpu: u32,
    online: &IdSet,
) -> Result<IdSet, Fault> {
    let own = |cpus: Option<IdSet>| cpus.filter(|cpus| cpus.contains(cpu));
    let from_mask = parsed(root, &format!("{dir}/{mask}"), |text| own(IdSet::from_mask(text)));
    let from_list = || parsed(root, &format!("{dir}/{list}"), |text| own(text.parse().ok()));
    let cpus = either(from_mask, from_list)?;
    Ok(cpus.intersection(online))
}

/// The N of every `{prefix}N` in a directory.
pub fn numbered(root: &Root, dir: &str, prefix: &str) -> Result<IdSet, Fault> {
    let number = |name: &str| name.strip_prefix(prefix)?.parse::<IdSet>().ok()?.first();
    let is_numbered = |name: &str| number(name).is_some_and(|n| name == format!("{prefix}{n}"));
    let names = root.list(dir, is_numbered).map_err(|error| Fault::io(dir, &error))?;
    Ok(names.iter().filter_map(|name| number(name)).collect())
}

/// The value on the line `key: value`.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
}
