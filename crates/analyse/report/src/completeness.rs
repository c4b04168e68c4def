//! Checks whether a saved result covers all of its program's work.

use eaves_result::OmissionKind as Kind;
use eaves_result::{Omission, Omissions};

use crate::document::Document;

/// The exit status of `timeout`.
const TIMED_OUT: u8 = 124;
/// The lowest exit status by which a shell reports a signal.
const SIGNALLED: u8 = 129;

/// An older result has no field `incomplete`, and tells what it lacks only by these phrases in its
/// warnings. They are the phrases of stored files, so they must not follow changes of wording.
const STORED_WARNINGS: [(&str, Kind); 12] = [
    ("processes were still running at its end", Kind::RunningProcesses),
    ("s into the run; later work", Kind::SavedEarly),
    ("eaves was interrupted", Kind::Interrupted),
    (": still open at the end", Kind::OpenCall),
    (": a stop without a start", Kind::IgnoredMarkers),
    ("marker calls were ignored", Kind::IgnoredMarkers),
    (": other threads worked meanwhile", Kind::OtherThreads),
    ("the memory for counts ran out", Kind::LostCounts),
    ("overwrote the memory that holds its counts", Kind::LostCounts),
    ("engine cannot decode", Kind::Undecodable),
    ("the first run ended with status", Kind::RunsDiffer),
    ("the second run got only what the first left", Kind::RunsDiffer),
];
/// This phrase means lost counts only in a result that simulated caches.
const STORED_FAULTS: &str = "lose the simulated traffic of the loop";

impl Document {
    fn omissions(&self) -> Omissions {
        let mut omissions = self.incomplete.clone().unwrap_or_else(|| self.stored_omissions());
        if self.exit.is_some_and(|exit| !exit.has_ended()) {
            omissions.insert(Kind::SavedEarly.into());
        }
        if self.same_work == Some(false) && !omissions.contains(&Omission::from(Kind::Interrupted))
        {
            omissions.insert(Kind::RunsDiffer.into());
        }
        omissions
    }

    fn stored_omissions(&self) -> Omissions {
        let faults = self.simulation.as_ref().map(|_| (STORED_FAULTS, Kind::LostCounts));
        let mut omissions = Omissions::new();
        for warning in &self.warnings {
            for (words, kind) in STORED_WARNINGS.into_iter().chain(faults) {
                match warning.split_once(words) {
                    Some((before, _)) if words.starts_with(':') => {
                        omissions.extend(
                            named_regions(before)
                                .into_iter()
                                .map(|region| Omission { kind, region }),
                        );
                    }
                    Some(_) => _ = omissions.insert(kind.into()),
                    None => {}
                }
            }
        }
        omissions
    }
}

/// Extracts the names from a text such as `regions "a", "b"`. A truncated list gives a single `None`.
fn named_regions(list: &str) -> Vec<Option<String>> {
    match list.split_once('"').and_then(|(_, names)| names.strip_suffix('"')) {
        Some(names) => names.split("\", \"").map(|name| Some(name.into())).collect(),
        None => vec![None],
    }
}

/// Lists the reasons why either result is not a whole run. `is_compared` tells by its name whether a
/// region takes part in the comparison.
pub fn problems(old: &Document, new: &Document, is_compared: impl Fn(&str) -> bool) -> Vec<String> {
    let mut problems = Vec::new();
    for (which, own, other) in [("old", old, new), ("new", new, old)] {
        let (omissions, others) = (own.omissions(), other.omissions());
        // A thread's region leaves out other threads by design. That matters only if it is so in just
        // one result, because then the work has moved.
        let matters = |omission: &&Omission| {
            omission.region.as_deref().is_none_or(&is_compared)
                && !(omission.kind == Kind::OtherThreads && others.contains(*omission))
        };
        let mut reasons: Vec<_> = omissions.iter().filter(matters).map(reason).collect();
        if own.complete == Some(false) {
            reasons.insert(0, "it lacks some of its job's ranks".into());
        }
        if !reasons.is_empty() {
            let reasons = eaves_text::some_of(reasons.iter().cloned(), reasons.len(), 4);
            problems.push(format!("the {which} result is incomplete: {reasons}"));
        }
        // Some programs, such as `grep`, normally exit with a small non-zero status.
        let is_usual = |code| own.exit == other.exit && code != TIMED_OUT && code < SIGNALLED;
        let failure = own.exit.filter(|exit| {
            exit.has_ended() && !exit.is_success() && !exit.code.is_some_and(is_usual)
        });
        problems.extend(failure.map(|exit| {
            format!("the {which} run failed ({exit}), so its counts are not those of the same work")
        }));
    }
    problems
}

fn reason(Omission { kind, region }: &Omission) -> String {
    let reason = match kind {
        Kind::RunningProcesses => "processes were still running at its program's end",
        Kind::SavedEarly => "it was saved before its program ended",
        Kind::Interrupted => "its run was interrupted",
        Kind::OpenCall => "a call was still open at the end",
        Kind::IgnoredMarkers => "marker calls were ignored",
        Kind::OtherThreads => "other threads' work was not counted",
        Kind::LostCounts => "some of its counts were lost",
        Kind::Undecodable => "the engine could not run one of its program's instructions",
        Kind::RunsDiffer => "its program's runs differed",
        Kind::Unknown => "see its warnings",
    };
    region.as_ref().map_or(reason.into(), |region| format!("{reason} in the region {region:?}"))
}
