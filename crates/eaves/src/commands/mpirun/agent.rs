//! `eaves mpirun-rank`, the hidden command that the launcher starts for each rank.

use eaves_result::audit::Audit;
use eaves_run::mpirun::agent::{self, Callbacks};

use crate::output::{OutputArgs, Report, Stream, print_warning};
use crate::render::{Cell, TextStyle, audit_rows, audit_text};

pub const NAME: &str = agent::COMMAND;

pub fn run() -> anyhow::Result<u8> {
    agent::run(Callbacks {
        hook: &eaves_likwid::library::adopt,
        show_audit: &|audit| OutputArgs::default().open(Stream::Stderr)?.write(&RankAudit(audit)),
        warn: &print_warning,
    })
}

#[derive(serde::Serialize)]
struct RankAudit<'a>(&'a Audit);

impl Report for RankAudit<'_> {
    fn text(&self, text_style: &TextStyle) -> String {
        audit_text(self.0, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        audit_rows(self.0)
    }
}
