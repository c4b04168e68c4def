//! Renders the plan of `eaves mpirun --dry-run` as text and CSV.

use eaves_mpi::launcher::Invocation;
use eaves_run::mpirun::{DryRun, PlannedRank, shell_line};
use eaves_run::rank::list;
use eaves_text::counted;

use crate::output::Report;
use crate::render::{Align, Cell, Table, TextStyle, Tone, printable};

/// With more ranks than this, hosts that have the same layout as the one before share one row.
const MAX_LISTED_RANKS: usize = 64;

/// The ranks of each host.
fn hosts(plan: &DryRun) -> Vec<&[PlannedRank]> {
    plan.ranks.chunk_by(|a, b| a.host == b.host).collect()
}

fn table(plan: &DryRun, text_style: &TextStyle) -> String {
    let mut table = Table::new([Align::Right, Align::Left, Align::Left, Align::Left, Align::Left]);
    table.row(Tone::Faint, ["rank", "host", "threads on", "helpers on", "reads socket"]);
    let is_alike = |a: &&[PlannedRank], b: &&[PlannedRank]| {
        plan.ranks.len() > MAX_LISTED_RANKS
            && a.iter().map(|rank| &rank.placement).eq(b.iter().map(|rank| &rank.placement))
    };
    for alike in hosts(plan).chunk_by(is_alike) {
        let (listed, others) = (alike[0], &alike[1..]);
        for PlannedRank { rank, host, placement, .. } in listed {
            let helpers = match &placement.helpers[..] {
                [] => "the same".into(),
                helpers => list(helpers),
            };
            let (cpus, sockets) = (list(&placement.cpus), list(&placement.reads_sockets));
            table.row(Tone::Plain, [rank.to_string(), host.clone(), cpus, helpers, sockets]);
        }
        let ranks = || others.iter().copied().flatten();
        if let (Some(first), Some(last)) = (ranks().next(), ranks().next_back()) {
            table.row(
                Tone::Faint,
                [
                    format!("{}-{}", first.rank, last.rank),
                    format!("{} more", others.len()),
                    format!("as on {}", listed[0].host),
                ],
            );
        }
    }
    table.render(text_style)
}

impl Report for DryRun {
    fn text(&self, text_style: &TextStyle) -> String {
        let heading = |text: &str| text_style.paint(Tone::Heading, text);
        let title = format!(
            "{} on {}, started by {}",
            counted(self.ranks.len(), "rank"),
            counted(hosts(self).len(), "host"),
            self.launcher.name()
        );
        let mut text = format!("{}\n{}", heading(&title), table(self, text_style));
        text += &format!(
            "\n{}\n  {}\n",
            heading("The launcher's command"),
            printable(&shell_line(&self.launcher_command))
        );
        if let Some(file) = &self.host_file {
            text += &format!(
                "\n{}\n",
                heading(&format!("{} is a temporary file with", Invocation::HOST_FILE))
            );
            text.extend(file.lines().map(|line| format!("  {line}\n")));
        }
        text + &format!(
            "\n{}\n  {}\n",
            heading("Rank 0 then runs the equivalent of"),
            printable(&shell_line(&self.ranks[0].command))
        )
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |PlannedRank { rank, host, placement, command }: &PlannedRank| {
            let texts = [
                host.to_string(),
                list(&placement.cpus),
                list(&placement.helpers),
                list(&placement.reads_sockets),
                shell_line(command),
            ];
            [Cell::number(rank)].into_iter().chain(texts.map(Cell::Text)).collect()
        };
        let header = ["rank", "host", "cpus", "helpers", "reads_sockets", "command"]
            .map(Cell::text)
            .to_vec();
        [header].into_iter().chain(self.ranks.iter().map(row)).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<DryRun>("mpirun-dry-run", "eaves mpirun --dry-run");
}
