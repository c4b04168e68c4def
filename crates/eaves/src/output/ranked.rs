//! Labels a report with the rank of the job that it comes from.

use eaves_mpi::rank::Rank;
use eaves_result::stat::RankIdentity;

use super::report::Report;
use crate::render::{Cell, TextStyle, Tone, printable};

/// A report together with the rank that wrote it.
#[derive(serde::Serialize)]
pub struct Ranked<'a, R> {
    rank: RankIdentity,
    #[serde(flatten)]
    report: &'a R,
}

impl<'a, R> Ranked<'a, R> {
    pub fn new(rank: &Rank, report: &'a R) -> Self {
        Self { rank: eaves_run::rank::identity(rank), report }
    }
}

impl<R: Report> Report for Ranked<'_, R> {
    fn text(&self, text_style: &TextStyle) -> String {
        let RankIdentity { rank, size, host, .. } = &self.rank;
        let heading = text_style
            .paint(Tone::Heading, &format!("Rank {rank} of {size}, on {}", printable(host)));
        format!("\n{heading}\n{}", self.report.text(text_style).trim_start_matches('\n'))
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let RankIdentity { rank, host, .. } = &self.rank;
        let mut rows = self.report.csv();
        for (index, row) in rows.iter_mut().enumerate() {
            row.extend(if index == 0 {
                ["rank", "host"].map(Cell::text)
            } else {
                [Cell::number(*rank), Cell::text(host)]
            });
        }
        rows
    }
}
