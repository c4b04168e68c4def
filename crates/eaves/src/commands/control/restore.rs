//! `eaves restore`.

use eaves_control::{Link, Privileged, Recorded, Request, recorded};

use super::words::heading;
use crate::output::{OutputArgs, Report, Stream, print_warnings};
use crate::render::{Align, Cell, Look, Table, Tone, header};

/// Of one change, in the text.
const MOST_ROWS: usize = 12;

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

#[derive(serde::Serialize)]
struct Restored {
    /// `recorded`, `restored` or `forgotten`.
    outcome: &'static str,
    changes: Vec<Recorded>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (output, changes) = (args.output.open(Stream::Stdout)?, recorded()?);
    let (outcome, request) = match args {
        Args { show: true, .. } => ("recorded", None),
        Args { forget: true, .. } => ("forgotten", Some(Request::Forget)),
        Args { .. } => ("restored", Some(Request::Restore)),
    };
    if let Some(request) = request.filter(|_| !changes.is_empty()) {
        print_warnings(&Privileged::default().order(&request)?);
    }
    output.write_or_drop(&Restored { outcome, changes }).map(|()| 0)
}

impl Report for Restored {
    fn text(&self, look: &Look) -> String {
        let change = |change: &Recorded| {
            let mut table = Table::new([Align::Left, Align::Left]);
            change
                .old
                .iter()
                .take(MOST_ROWS)
                .for_each(|old| table.row(Tone::Plain, [&old.place, &old.value]));
            let more = change.old.len().checked_sub(MOST_ROWS).filter(|&more| more > 0);
            let title = format!(
                "{}: the values from before the change by process {} of user {}",
                self.outcome, change.pid, change.uid
            );
            heading(look, &title)
                + &table.render(look)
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
            let start =
                [Cell::text(self.outcome), Cell::number(change.uid), Cell::number(change.pid)];
            change.old.iter().map(move |old| {
                [&start[..], &[Cell::text(&old.place), Cell::text(&old.value)]].concat()
            })
        });
        [header("outcome uid pid place value")].into_iter().chain(rows).collect()
    }
}
