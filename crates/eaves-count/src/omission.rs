//! What a result lacks, for programs that read it. Warnings say the same to people.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::warning::{Names, Warning};

pub type Omissions = IndexSet<Omission>;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Omission {
    pub kind: OmissionKind,
    /// `None` if any region may be affected.
    pub region: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OmissionKind {
    RunningProcesses,
    SavedEarly,
    Interrupted,
    OpenCall,
    IgnoredMarkers,
    OtherThreads,
    LostCounts,
    Undecodable,
    RunsDiffer,
    /// One that a later release has added.
    #[serde(other)]
    Unknown,
}

impl From<OmissionKind> for Omission {
    fn from(kind: OmissionKind) -> Self {
        Self { kind, region: None }
    }
}

impl Omission {
    pub(crate) fn all_of<'a>(warnings: impl IntoIterator<Item = &'a Warning>) -> Omissions {
        warnings.into_iter().flat_map(Self::of).collect()
    }

    fn of(warning: &Warning) -> Vec<Self> {
        use OmissionKind as Kind;
        let in_each = |kind, Names(names): &Names| {
            names.iter().map(|name| Self { kind, region: Some(name.clone()) }).collect()
        };
        let kind = match warning {
            Warning::NeverStopped(names) | Warning::StopMissed(names) => {
                return in_each(Kind::OpenCall, names);
            }
            Warning::StopWithoutStart(names) => return in_each(Kind::IgnoredMarkers, names),
            Warning::MissesOtherThreads(names) => return in_each(Kind::OtherThreads, names),
            Warning::BadNames(_) | Warning::Reentered(_) => Kind::IgnoredMarkers,
            Warning::LedgerFull | Warning::LedgerDamaged => Kind::LostCounts,
            Warning::Undecodable(_) => Kind::Undecodable,
            Warning::StillRunning(_) => Kind::RunningProcesses,
            Warning::ExitsDiffer { .. } | Warning::InputNotRepeated => Kind::RunsDiffer,
            Warning::SoFar(_) => Kind::SavedEarly,
            // With these, each total is either whole or unavailable.
            Warning::NoMarkerLibrary
            | Warning::NoRegions
            | Warning::MarkersAreOff
            | Warning::Faults(_)
            | Warning::UnseenCpuTime(_)
            | Warning::TotalsOnly
            | Warning::ShortCalls(_)
            | Warning::UntriedTable { .. }
            | Warning::IdleName { .. }
            | Warning::CallsDiffer(_) => return Vec::new(),
        };
        vec![kind.into()]
    }
}
