//! The result of `eaves stat` as a report that can be written as text, CSV or JSON.

use eaves_count::Measurement;
use eaves_run::stat::StatResult;

use super::args::Args;
use super::{csv, text};
use crate::output::Report;
use crate::render::{Cell, TextStyle, audit_text};

#[derive(serde::Serialize)]
#[serde(transparent)]
pub struct StatReport {
    pub result: StatResult,
    /// Whether the text lists every thread, however many there are.
    #[serde(skip)]
    per_thread: bool,
}

impl StatReport {
    pub fn new(result: StatResult, args: &Args) -> Self {
        Self { result, per_thread: args.counting.per_thread }
    }
}

impl Report for StatReport {
    fn text(&self, text_style: &TextStyle) -> String {
        let audit =
            self.result.audit.as_ref().map(|audit| format!("\n{}", audit_text(audit, text_style)));
        text::report(&self.result, self.per_thread, text_style) + &audit.unwrap_or_default()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let Measurement { columns, regions, warnings, .. } = &self.result.measurement;
        let mut rows = csv::rows(columns, regions);
        rows.extend(text::caveats(columns).iter().map(|caveat| csv::note("(caveat)", caveat)));
        rows.extend(warnings.iter().map(|warning| csv::note("(warning)", warning)));
        rows
    }
}

#[test]
fn the_schemas_are_current() {
    use eaves_result::stat::{Document, TimelineLine};

    crate::output::schema::check::<Document>("stat", "eaves stat");
    crate::output::schema::check::<TimelineLine>("timeline", "eaves stat -t");
}
