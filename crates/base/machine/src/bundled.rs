//! The machine files that come with eaves.

/// The name and text of every file in `machines/`.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/machines.rs"));

pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().copied().map(|(name, _)| name)
}

/// The TOML of a bundled machine, whose name may be in any letter case.
pub(crate) fn text(name: &str) -> Option<&'static str> {
    BUILT_IN
        .iter()
        .copied()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
        .map(|(_, text)| text)
}
