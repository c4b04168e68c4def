//! What `eaves mpirun --dry-run` prints.

use std::ffi::OsString;

use eaves_mpi::launcher::{Invocation, Kind};
use eaves_mpi::layout::{HostLayout, Seat};
use eaves_text::counted;

use super::orders::Template;
use crate::output::Report;
use crate::render::{Align, Cell, Look, Table, Tone, printable};
use eaves_run::rank::list;

/// Beyond this many ranks, a host that is laid out like the one before it is only counted.
const RANKS_LISTED: usize = 64;

#[derive(serde::Serialize)]
pub struct DryRun<'a> {
    launcher: Kind,
    launcher_command: Vec<String>,
    host_file: Option<&'a str>,
    ranks: Vec<PlannedRank<'a>>,
    #[serde(skip)]
    hosts: &'a [HostLayout],
}

#[derive(serde::Serialize)]
struct PlannedRank<'a> {
    rank: usize,
    host: &'a str,
    #[serde(flatten)]
    seat: &'a Seat,
    command: Vec<String>,
}

impl<'a> DryRun<'a> {
    pub fn new(
        launcher: Kind,
        invocation: &'a Invocation,
        hosts: &'a [HostLayout],
        template: &Template,
    ) -> Self {
        let mut words: Vec<String> =
            invocation.unset.iter().flat_map(|&name| ["-u".into(), name.into()]).collect();
        words.extend(invocation.set.iter().map(|(name, value)| format!("{name}={value}")));
        if !words.is_empty() {
            words.insert(0, "env".into());
        }
        words.extend(invocation.words.iter().cloned());
        let text = |word: OsString| word.to_string_lossy().into_owned();
        let seats =
            hosts.iter().flat_map(|host| host.seats.iter().map(|seat| (host.name.as_str(), seat)));
        let planned = |(rank, (host, seat))| PlannedRank {
            rank,
            host,
            seat,
            command: template.words(seat).into_iter().map(text).collect(),
        };
        Self {
            launcher,
            launcher_command: words,
            host_file: invocation.host_file.as_deref(),
            ranks: seats.enumerate().map(planned).collect(),
            hosts,
        }
    }

    fn table(&self, look: &Look) -> String {
        let mut table =
            Table::new([Align::Right, Align::Left, Align::Left, Align::Left, Align::Left]);
        table.row(Tone::Faint, ["rank", "host", "threads on", "helpers on", "reads socket"]);
        let mut ranks = self.ranks.as_slice();
        for alike in
            self.hosts.chunk_by(|a, b| self.ranks.len() > RANKS_LISTED && a.seats == b.seats)
        {
            let each = alike[0].seats.len();
            let (listed, counted_only) = ranks[..each * alike.len()].split_at(each);
            for PlannedRank { rank, host, seat, .. } in listed {
                let helpers =
                    if seat.helpers.is_empty() { "the same".into() } else { list(&seat.helpers) };
                table.row(
                    Tone::Plain,
                    [
                        rank.to_string(),
                        host.to_string(),
                        list(&seat.cpus),
                        helpers,
                        list(&seat.reads_sockets),
                    ],
                );
            }
            if let (Some(first), Some(last)) = (counted_only.first(), counted_only.last()) {
                let hosts = format!("{} more", alike.len() - 1);
                table.row(
                    Tone::Faint,
                    [
                        format!("{}-{}", first.rank, last.rank),
                        hosts,
                        format!("as on {}", alike[0].name),
                    ],
                );
            }
            ranks = &ranks[each * alike.len()..];
        }
        table.render(look)
    }
}

fn for_shell(words: &[String]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_-./,:=+@%".contains(letter))
    };
    let quoted = |word: &String| {
        if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

impl Report for DryRun<'_> {
    fn text(&self, look: &Look) -> String {
        let heading = |text: &str| look.paint(Tone::Heading, text);
        let title = format!(
            "{} on {}, started by {}",
            counted(self.ranks.len(), "rank"),
            counted(self.hosts.len(), "host"),
            self.launcher.name()
        );
        let mut text = format!("{}\n{}", heading(&title), self.table(look));
        text += &format!(
            "\n{}\n  {}\n",
            heading("The launcher's command"),
            printable(&for_shell(&self.launcher_command))
        );
        if let Some(file) = self.host_file {
            text += &format!(
                "\n{}\n",
                heading(&format!("{} is a temporary file with", Invocation::HOST_FILE))
            );
            text.extend(file.lines().map(|line| format!("  {line}\n")));
        }
        text + &format!(
            "\n{}\n  {}\n",
            heading("Rank 0 is then told to run"),
            printable(&for_shell(&self.ranks[0].command))
        )
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |PlannedRank { rank, host, seat, command }: &PlannedRank| {
            let texts = [
                host.to_string(),
                list(&seat.cpus),
                list(&seat.helpers),
                list(&seat.reads_sockets),
                for_shell(command),
            ];
            [Cell::number(rank)].into_iter().chain(texts.map(Cell::Text)).collect()
        };
        let header = ["rank", "host", "cpus", "helpers", "reads_sockets", "command"]
            .map(Cell::text)
            .to_vec();
        [header].into_iter().chain(self.ranks.iter().map(row)).collect()
    }
}
