//! `eaves memsweep`: its arguments and its report.

use eaves_control::memsweep::SweptNode;
use eaves_run::control::memsweep::{self, SweptNodes};
use eaves_topo::{IdSet, Machine, Root};

use super::selection::chosen_cpus;
use super::text::{self, unavailable_text};
use crate::mistakes::UsageError;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine::cpu_list;
use crate::render::{Align, Cell, NA, Table, TextStyle, Tone, header, progress_bar};

#[derive(clap::Args)]
#[command(
    after_help = "It briefly fills each node's memory, so other users' cached files are dropped too.

Examples:
  eaves memsweep
  eaves memsweep -C S1
  eaves memsweep --nodes 0,2"
)]
pub struct Args {
    /// Sweep the NUMA nodes of these CPUs
    #[arg(short = 'C', long, value_name = "EXPR", conflicts_with = "nodes")]
    cpus: Option<String>,
    /// Sweep these nodes, by the kernel's numbers [default: all that this process may use]
    #[arg(long, value_name = "LIST")]
    nodes: Option<IdSet>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    const STEPS: usize = 1000;
    let (machine, output) = (Machine::read(&Root::live())?, args.output.open(Stream::Stdout)?);
    let of_cpus = chosen_cpus(&machine, args.cpus.as_deref())?
        .map(|cpus| memsweep::nodes_of(&machine, &cpus));
    let nodes = memsweep::choose_nodes(&machine, args.nodes.or(of_cpus))
        .map_err(|problem| UsageError(problem.to_string()))?;
    let bar = progress_bar("sweeping", STEPS);
    let swept = memsweep::sweep(&machine, &nodes, &|node, done| {
        bar.set_message(format!("sweeping node {node}"));
        bar.set_position((done * STEPS as f64) as u64);
    })?;
    drop(bar);
    let unavailable = swept.unavailable();
    text::write(output, &swept, &unavailable).map(|()| (!unavailable.is_empty()).into())
}

impl Report for SweptNodes {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut table =
            Table::new([Align::Left, Align::Right, Align::Right, Align::Right, Align::Left]);
        table.row(
            Tone::Heading,
            ["node", "cached before", "cached after", "filled", "caches flushed"],
        );
        for node in &self.nodes {
            let sizes = [node.cached_bytes_before, node.cached_bytes_after, node.filled_bytes]
                .map(|bytes| format!("{} MiB", bytes >> 20));
            let flushed = if node.flushed_cpus.is_empty() {
                NA.into()
            } else {
                format!("CPU {}", cpu_list(&node.flushed_cpus))
            };
            table.row(
                Tone::Plain,
                [node.node.to_string()].into_iter().chain(sizes).chain([flushed]),
            );
        }
        table.render(text_style) + &unavailable_text(&self.unavailable(), text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |node: &SweptNode| {
            let numbers = [
                node.node.into(),
                node.cached_bytes_before,
                node.cached_bytes_after,
                node.filled_bytes,
            ]
            .map(Cell::number);
            numbers.into_iter().chain([Cell::text(node.flushed_cpus.to_string())]).collect()
        };
        [header("node cached_bytes_before cached_bytes_after filled_bytes flushed_cpus")]
            .into_iter()
            .chain(self.nodes.iter().map(row))
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<SweptNodes>("memsweep", "eaves memsweep");
}
