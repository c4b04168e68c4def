//! Derives from the warnings of a run what its result lacks.

use eaves_result::{Omission, OmissionKind, Omissions};

use crate::warning::{RegionNames, Warning};

pub(crate) fn omissions_of<'a>(warnings: impl IntoIterator<Item = &'a Warning>) -> Omissions {
    warnings.into_iter().flat_map(of).collect()
}

fn of(warning: &Warning) -> Vec<Omission> {
    use OmissionKind as Kind;
    let in_each = |kind, RegionNames(names): &RegionNames| {
        names.iter().map(|name| Omission { kind, region: Some(name.clone()) }).collect()
    };
    let kind = match warning {
        Warning::NeverStopped(names) | Warning::StopMissed(names) => {
            return in_each(Kind::OpenCall, names);
        }
        Warning::StopWithoutStart(names) => return in_each(Kind::IgnoredMarkers, names),
        Warning::MissesOtherThreads(names) => return in_each(Kind::OtherThreads, names),
        Warning::BadNames(_) | Warning::Reentered(_) => Kind::IgnoredMarkers,
        Warning::SharedCountsFull | Warning::SharedCountsDamaged => Kind::LostCounts,
        Warning::Undecodable(_) => Kind::Undecodable,
        Warning::StillRunning(_) => Kind::RunningProcesses,
        Warning::ExitsDiffer { .. }
        | Warning::LessWork(_)
        | Warning::FewerProcesses
        | Warning::InputNotKept(_) => Kind::RunsDiffer,
        Warning::SoFar(_) => Kind::SavedEarly,
        // With these warnings, each total is either complete or unavailable.
        Warning::NoMarkerLibrary
        | Warning::NoRegions
        | Warning::MarkersAreOff
        | Warning::Faults(_)
        | Warning::UnseenCpuTime(_)
        | Warning::TotalsOnly
        | Warning::ShortCalls(_)
        | Warning::UntriedTable { .. }
        | Warning::UnusedTableName { .. }
        | Warning::GroupNotUtf8 { .. }
        | Warning::CallsDiffer(_) => return Vec::new(),
    };
    vec![kind.into()]
}
