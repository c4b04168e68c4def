//! `eaves restore`: its arguments and its report.

use eaves_control::RecordedChange;
use eaves_run::control::restore::{Outcome, RestoreReport, restore};

use super::text::heading;
use crate::output::{OutputArgs, Report, Stream, print_warning};
use crate::render::{Align, Cell, Table, TextStyle, Tone, header};

/// The text report lists at most this many values of each change.
const MAX_ROWS: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eaves restore\n  eaves restore --show")]
pub struct Args {
    /// Only show what is recorded
    #[arg(long, conflicts_with = "forget")]
    show: bool,
    /// Drop the record, and leave the machine as it is now
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open(Stream::Stdout)?;
    let outcome = match args {
        Args { show: true, .. } => Outcome::Recorded,
        Args { forget: true, .. } => Outcome::Forgotten,
        Args { .. } => Outcome::Restored,
    };
    output.write_or_drop(&restore(outcome, &print_warning)?).map(|()| 0)
}

impl Report for RestoreReport {
    fn text(&self, text_style: &TextStyle) -> String {
        let change = |change: &RecordedChange| {
            let mut table = Table::new([Align::Left, Align::Left]);
            change
                .old
                .iter()
                .take(MAX_ROWS)
                .for_each(|old| table.row(Tone::Plain, [&old.place, &old.value]));
            let more = change.old.len().checked_sub(MAX_ROWS).filter(|&more| more > 0);
            let title = format!(
                "{}: the values from before the change by process {} of user {}",
                self.outcome.name(),
                change.pid,
                change.uid
            );
            heading(text_style, &title)
                + &table.render(text_style)
                + &more
                    .map_or(String::new(), |more| format!("  and {more} more, which --csv lists\n"))
        };
        match self.changes.is_empty() {
            true => "eaves has changed nothing on this machine.\n".into(),
            false => self.changes.iter().rev().map(change).collect(),
        }
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.changes.iter().flat_map(|change| {
            let start = [
                Cell::text(self.outcome.name()),
                Cell::number(change.uid),
                Cell::number(change.pid),
            ];
            change.old.iter().map(move |old| {
                [&start[..], &[Cell::text(&old.place), Cell::text(&old.value)]].concat()
            })
        });
        [header("outcome uid pid place value")].into_iter().chain(rows).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<RestoreReport>("restore", "eaves restore");
}
