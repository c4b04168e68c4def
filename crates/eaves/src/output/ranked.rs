//! Labels a report with the rank of the job that it comes from.

use eaves_mpi::rank::Rank;
use eaves_run::rank::RankIdentity;

use super::Report;
use crate::render::{Cell, Look, Tone, printable};

/// A report that says whose it is.
#[derive(serde::Serialize)]
pub struct Ranked<'a, R> {
    rank: RankIdentity,
    #[serde(flatten)]
    report: &'a R,
}

impl<'a, R> Ranked<'a, R> {
    pub fn new(rank: &'static Rank, report: &'a R) -> Self {
        Self { rank: RankIdentity::of(rank), report }
    }
}

impl<R: Report> Report for Ranked<'_, R> {
    fn text(&self, look: &Look) -> String {
        let Rank { rank, size, host, .. } = self.rank.rank;
        let heading =
            look.paint(Tone::Heading, &format!("Rank {rank} of {size}, on {}", printable(host)));
        format!("\n{heading}\n{}", self.report.text(look).trim_start_matches('\n'))
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let Rank { rank, host, .. } = self.rank.rank;
        let mut rows = self.report.csv();
        for (index, row) in rows.iter_mut().enumerate() {
            row.extend(if index == 0 {
                ["rank", "host"].map(Cell::text)
            } else {
                [Cell::number(rank), Cell::text(host)]
            });
        }
        rows
    }
}
