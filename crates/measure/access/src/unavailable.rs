//! The figures that a report lacks, grouped so that each cause is stated once.

use eaves_result::Problem;
use schemars::JsonSchema;
use serde::Serialize;

/// Figures that are null or absent for the same reason.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct MissingFigures {
    pub figures: Vec<String>,
    #[serde(flatten)]
    pub problem: Problem,
}

/// The figures that are null or absent, grouped by cause.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Unavailable(Vec<MissingFigures>);

impl MissingFigures {
    fn contains(&self, figure: &str) -> bool {
        self.figures.iter().any(|known| known == figure)
    }
}

impl Unavailable {
    pub fn add(&mut self, figure: &str, problem: Problem) {
        match self.0.iter_mut().find(|missing| missing.problem == problem) {
            Some(missing) if missing.contains(figure) => {}
            Some(missing) => missing.figures.push(figure.into()),
            None => self.0.push(MissingFigures { figures: vec![figure.into()], problem }),
        }
    }

    pub fn add_if_some(&mut self, figure: &str, problem: Option<Problem>) {
        problem.into_iter().for_each(|problem| self.add(figure, problem));
    }

    /// Returns the value, or records why the figure is missing and returns `None`.
    pub fn ok_or_add<T>(&mut self, figure: &str, value: Result<T, Problem>) -> Option<T> {
        value.map_err(|problem| self.add(figure, problem)).ok()
    }

    pub fn merge(&mut self, other: &Self) {
        for missing in other.iter() {
            missing.figures.iter().for_each(|figure| self.add(figure, missing.problem.clone()));
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&MissingFigures) -> bool) {
        self.0.retain(keep);
    }

    /// The reason why a figure is missing, if it is.
    pub fn why(&self, figure: &str) -> Option<&Problem> {
        self.iter().find(|missing| missing.contains(figure)).map(|missing| &missing.problem)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, MissingFigures> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
