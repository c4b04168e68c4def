//! `eaves memsweep`.

use eaves_control::Gaps;
use eaves_control::memsweep::{Swept, choose_nodes, sweep};
use eaves_topo::{IdSet, Machine, Root};

use super::place::chosen_cpus;
use super::words::{self, gaps_text};
use crate::UsageError;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine_words::cpu_list;
use crate::render::{Align, Cell, Look, NA, Table, Tone, header, progress_bar};

#[derive(clap::Args)]
#[command(
    after_help = "It fills the node's memory for a moment, so other users' cached files go too.

Examples:
  eaves memsweep
  eaves memsweep -C S1
  eaves memsweep --nodes 0,2"
)]
pub struct Args {
    /// The nodes of these CPUs
    #[arg(short = 'C', long, value_name = "EXPR", conflicts_with = "nodes")]
    cpus: Option<String>,
    /// These nodes, by the kernel's numbers [default: all that this process may use]
    #[arg(long, value_name = "LIST")]
    nodes: Option<IdSet>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Sweeps {
    nodes: Vec<Swept>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    const STEPS: usize = 1000;
    let (machine, output) = (Machine::read(&Root::live())?, args.output.open(Stream::Stdout)?);
    let near = chosen_cpus(&machine, args.cpus.as_deref())?
        .map(|cpus| cpus.iter().filter_map(|cpu| machine.cpu(cpu)?.numa).collect());
    let chosen =
        choose_nodes(&machine, args.nodes.or(near)).map_err(|why| UsageError(why.to_string()))?;
    let sweep_one = |node| {
        let bar = progress_bar(&format!("sweeping node {node}"), STEPS);
        sweep(&machine, node, &|done| bar.set_position((done * STEPS as f64) as u64))
    };
    let sweeps = Sweeps { nodes: chosen.iter().map(sweep_one).collect::<Result<_, _>>()? };
    let gaps = sweeps.gaps();
    words::write(output, &sweeps, &gaps).map(|()| (!gaps.0.is_empty()).into())
}

impl Sweeps {
    fn gaps(&self) -> Gaps {
        let mut gaps = Gaps::default();
        self.nodes.iter().for_each(|node| gaps.merge(&node.unavailable));
        gaps
    }
}

impl Report for Sweeps {
    fn text(&self, look: &Look) -> String {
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
        table.render(look) + &gaps_text(&self.gaps(), look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |node: &Swept| {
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
