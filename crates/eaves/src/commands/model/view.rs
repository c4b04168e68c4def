//! A model report together with the options that choose what its text and pictures show.

use eaves_model::report::ModelReport;
use serde::Serialize;

#[derive(Serialize)]
pub struct View {
    #[serde(flatten)]
    pub report: ModelReport,
    #[serde(skip)]
    pub shows_assembly: bool,
    #[serde(skip)]
    pub shows_energy: bool,
}
