//! What a report lacks, with each cause said once.

use serde::Serialize;

use eaves_result::Problem;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Gap {
    pub figures: Vec<String>,
    #[serde(flatten)]
    pub why: Problem,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Gaps(pub Vec<Gap>);

impl Gaps {
    pub fn add(&mut self, figure: &str, why: Problem) {
        match self.0.iter_mut().find(|gap| gap.why == why) {
            Some(gap) if gap.figures.iter().any(|known| known == figure) => {}
            Some(gap) => gap.figures.push(figure.into()),
            None => self.0.push(Gap { figures: vec![figure.into()], why }),
        }
    }

    pub fn add_any(&mut self, figure: &str, why: Option<Problem>) {
        why.into_iter().for_each(|why| self.add(figure, why));
    }

    /// The value, or else `None` and a note of why.
    pub fn note<T>(&mut self, figure: &str, value: Result<T, Problem>) -> Option<T> {
        value.map_err(|why| self.add(figure, why)).ok()
    }

    pub fn merge(&mut self, other: &Self) {
        for gap in &other.0 {
            gap.figures.iter().for_each(|figure| self.add(figure, gap.why.clone()));
        }
    }

    pub fn why(&self, figure: &str) -> Option<&Problem> {
        self.0
            .iter()
            .find(|gap| gap.figures.iter().any(|known| known == figure))
            .map(|gap| &gap.why)
    }
}
