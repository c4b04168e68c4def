//! Tells which debugging information and source a report will need. Reading all of it would be slow.

use std::collections::BTreeSet;

use eaves_profile::Profile;

use crate::stacks;
use crate::totals::Totals;

/// Code with this share of the time is shown with its instructions.
const MIN_ASSEMBLY_SHARE: f64 = 0.005;

pub struct SourceNeeds {
    /// The functions whose loops need their places, as indices into the profile.
    pub functions: BTreeSet<usize>,
    /// The code to disassemble.
    pub assembly: Vec<usize>,
    /// The files to quote, beside those of the functions' loops.
    pub files: BTreeSet<String>,
}

pub fn source_needs(profile: &Profile) -> SourceNeeds {
    let (totals, (mut functions, files)) = (Totals::of(profile), stacks::hot_frames(profile));
    let mut listed = totals.select(profile);
    functions.extend(
        listed.code.iter().filter_map(|&code| profile.code[code].function).chain(listed.functions),
    );
    listed.code.retain(|&code| {
        totals.code[code].sum.cpu_seconds > MIN_ASSEMBLY_SHARE * totals.cpu_seconds
    });
    SourceNeeds { functions, assembly: listed.code, files }
}
