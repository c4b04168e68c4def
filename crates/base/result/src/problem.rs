//! Why a figure or an action is not available, and what the user can do about it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::{LazyLock, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A cause with its remedy. It explains an unavailable figure, and it also serves as an error.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// What went wrong, or why the figure is missing.
    pub cause: Cow<'static, str>,
    /// What to do about it.
    pub remedy: Cow<'static, str>,
}

impl Problem {
    /// What introduces a remedy, for a layout that styles the label separately.
    pub const REMEDY_LABEL: &str = "fix: ";

    pub fn new(cause: impl Into<Cow<'static, str>>, remedy: impl Into<Cow<'static, str>>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }

    /// The same as [`Self::new`], for a constant or a static.
    pub const fn fixed(cause: &'static str, remedy: &'static str) -> Self {
        Self { cause: Cow::Borrowed(cause), remedy: Cow::Borrowed(remedy) }
    }

    /// Returns a reference that millions of figures can share. Each distinct problem is leaked only
    /// once, because a timeline may run for months.
    pub fn intern(self) -> &'static Self {
        static KNOWN: LazyLock<Mutex<HashSet<&Problem>>> = LazyLock::new(Mutex::default);
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let interned = known.get(&self).copied().unwrap_or_else(|| Box::leak(Box::new(self)));
        known.insert(interned);
        interned
    }

    /// Puts the place or the action that the problem concerns in front of its cause.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self::new(format!("{subject}: {}", self.cause), self.remedy)
    }

    /// The remedy with its label, for a layout that gives it a line of its own.
    pub fn labelled_remedy(&self) -> String {
        format!("{}{}", Self::REMEDY_LABEL, self.remedy)
    }

    /// The form for a table cell or a line of a list.
    pub fn on_one_line(&self) -> String {
        format!("{}; {}", self.cause, self.labelled_remedy())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  {}", self.cause, self.labelled_remedy())
    }
}

impl std::error::Error for Problem {}

/// An optional [`Problem`] to flatten into a document. Without one, `cause` and `remedy` are `null`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "NullableFields", into = "NullableFields")]
pub struct MaybeProblem(pub Option<Problem>);

#[derive(Serialize, Deserialize, JsonSchema)]
struct NullableFields {
    /// What went wrong, or why the figure is missing.
    cause: Option<Cow<'static, str>>,
    /// What to do about it.
    remedy: Option<Cow<'static, str>>,
}

impl MaybeProblem {
    pub fn get(&self) -> Option<&Problem> {
        self.0.as_ref()
    }
}

impl From<Option<Problem>> for MaybeProblem {
    fn from(problem: Option<Problem>) -> Self {
        Self(problem)
    }
}

impl From<NullableFields> for MaybeProblem {
    fn from(NullableFields { cause, remedy }: NullableFields) -> Self {
        Self(cause.map(|cause| Problem { cause, remedy: remedy.unwrap_or_default() }))
    }
}

impl From<MaybeProblem> for NullableFields {
    fn from(MaybeProblem(problem): MaybeProblem) -> Self {
        let (cause, remedy) = problem.map(|problem| (problem.cause, problem.remedy)).unzip();
        Self { cause, remedy }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn equal_problems_are_interned_once() {
        let [first, second] = [1, 1].map(|cpu| Problem::new(format!("CPU {cpu}"), "wait").intern());
        assert!(std::ptr::eq(first, second));
    }

    #[test]
    fn an_absent_problem_keeps_its_fields_in_json() {
        for (problem, stored) in [
            (None, json!({"cause": null, "remedy": null})),
            (Some(Problem::new("a", "b")), json!({"cause": "a", "remedy": "b"})),
        ] {
            assert_eq!(json!(MaybeProblem(problem.clone())), stored);
            assert_eq!(serde_json::from_value::<MaybeProblem>(stored).unwrap().0, problem);
        }
    }
}
