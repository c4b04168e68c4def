//! Tells which debugging information and source a report will need. Reading all of it would be slow.

use std::collections::BTreeSet;

use eaves_profile::{Code, Profile};

use crate::totals::Totals;
use crate::{data, stacks, verdicts};

/// Code with this share of the time is shown with its instructions.
const MIN_ASSEMBLY_SHARE: f64 = 0.005;
const MIN_TRIAL_SHARE: f64 = 0.02;

pub struct SourceNeeds {
    /// The functions whose loops need their places, as indices into the profile.
    pub functions: BTreeSet<usize>,
    /// The code to disassemble.
    pub assembly: Vec<usize>,
    /// The hot loops that may be worth vectorising, the hottest first.
    pub scalar_loops: Vec<usize>,
    /// The arrays that need their names.
    pub arrays: Vec<usize>,
    /// The files to quote, beside those of the functions' loops.
    pub files: BTreeSet<String>,
}

pub fn source_needs(profile: &Profile) -> SourceNeeds {
    let (totals, (mut functions, mut files)) = (Totals::of(profile), stacks::hot_frames(profile));
    let mut listed = totals.select(profile);
    functions.extend(
        listed.code.iter().filter_map(|&code| profile.code[code].function).chain(listed.functions),
    );
    listed.code.retain(|&code| {
        totals.code[code].sum.cpu_seconds > MIN_ASSEMBLY_SHARE * totals.cpu_seconds
    });
    for stacks in profile.sampling.iter().map(|it| &it.stacks) {
        let frames = stacks.allocations.iter().flatten().map(|it| &stacks.frames[it.frame]);
        files.extend(
            frames
                .filter(|it| it.has_source && !it.source.is_in_library())
                .filter_map(|it| it.source.file.clone()),
        );
    }
    let is_scalar = |&index: &usize| {
        let Code { kind, counts, .. } = &profile.code[index];
        kind.is_loop()
            && verdicts::is_narrow_arithmetic(counts)
            && totals.code[index].sum.cpu_seconds >= MIN_TRIAL_SHARE * totals.cpu_seconds
    };
    let scalar_loops = listed.code.iter().copied().filter(is_scalar).collect();
    SourceNeeds {
        functions,
        scalar_loops,
        assembly: listed.code,
        arrays: data::significant(profile),
        files,
    }
}
