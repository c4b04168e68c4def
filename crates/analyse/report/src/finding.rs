//! A verdict while it is made: its saving still refers to its own row.

use crate::document::Verdict;
use crate::kinds::VerdictKind;

pub struct Finding {
    pub kind: VerdictKind,
    title: String,
    text: String,
    /// The share of the row's time that following the advice saves, if that is known.
    pub saving: Option<f64>,
}

impl Finding {
    pub fn new(kind: VerdictKind, title: &str, text: String) -> Self {
        Self { kind, title: title.into(), text, saving: None }
    }

    pub fn saving(self, share: impl Into<Option<f64>>) -> Self {
        Self { saving: share.into(), ..self }
    }

    /// Applies Amdahl's law to a row that has this share of the run's time.
    pub fn into_verdict(self, share: f64) -> Verdict {
        let gain = self
            .saving
            .map(|saving| 1.0 / (1.0 - saving * share.min(1.0)))
            .filter(|it| it.is_finite());
        Verdict { kind: self.kind.into(), title: self.title, text: self.text, gain }
    }
}
