//! A verdict while it is made: its saving still refers to its own row.

use indexmap::IndexMap;

use crate::document::{Row, Verdict};
use crate::kinds::VerdictKind;

pub struct Finding {
    pub kind: VerdictKind,
    title: String,
    text: String,
    /// The share of the row's time that following the advice saves, if that is known.
    pub saving: Option<f64>,
    flags: Option<String>,
}

impl Finding {
    pub fn new(kind: VerdictKind, title: &str, text: String) -> Self {
        Self { kind, title: title.into(), text, saving: None, flags: None }
    }

    pub fn saving(self, share: impl Into<Option<f64>>) -> Self {
        Self { saving: share.into(), ..self }
    }

    pub fn cured_by(self, flags: Option<String>) -> Self {
        Self { flags, ..self }
    }

    pub fn add_sentence(&mut self, sentence: &str) {
        self.text = format!("{} {sentence}", self.text);
    }

    /// Applies Amdahl's law to a row that has this share of the run's time.
    pub fn into_verdict(self, share: f64) -> Verdict {
        let gain = self
            .saving
            .map(|saving| 1.0 / (1.0 - saving * share.min(1.0)))
            .filter(|it| it.is_finite());
        Verdict {
            kind: self.kind.into(),
            title: self.title,
            text: self.text,
            gain,
            flags: self.flags,
        }
    }
}

/// Flags apply to the whole program. So the hottest row that some flags cure gets the gain of all such rows.
pub fn join_gains_of_flags(rows: &mut [Row]) {
    let mut by_flags = IndexMap::<String, Vec<&mut Verdict>>::new();
    for verdict in rows.iter_mut().flat_map(|row| &mut row.verdicts).filter(|it| it.gain.is_some())
    {
        if let Some(flags) = verdict.flags.clone() {
            by_flags.entry(flags).or_default().push(verdict);
        }
    }
    for mut verdicts in by_flags.into_values().filter(|it| it.len() > 1) {
        let saving: f64 = verdicts.iter().filter_map(|it| it.gain).map(|it| 1.0 - 1.0 / it).sum();
        let others = eaves_text::counted(verdicts.len() - 1, "more hot loop");
        verdicts[0].text += &format!(" The gain includes {others} that the same flags vectorise.");
        verdicts[0].gain = Some(1.0 / (1.0 - saving)).filter(|it| it.is_finite() && *it > 0.0);
    }
}
