//! `eaves topo` shows the topology of this machine, or of a snapshot.

mod svg;
mod text;

use std::path::PathBuf;

use eaves_topo::{Domain, Machine, Root};

use crate::output::{Destination, OutputArgs, Report, Stream};
use crate::render::{Cell, TextStyle};
use crate::same_file::refuse_same_file;

/// The `--root` option, for commands that can describe another machine.
#[derive(clap::Args)]
pub struct RootArgs {
    /// Describe another machine: a file from `eaves topo --save`, or a directory with sys/ and proc/
    #[arg(long, value_name = "PATH")]
    root: Option<PathBuf>,
}

impl RootArgs {
    pub fn path(&self) -> Option<PathBuf> {
        self.root.clone()
    }

    pub fn open(&self) -> anyhow::Result<Root> {
        Ok(self.root.as_deref().map_or(Ok(Root::live()), Root::open)?)
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    root: RootArgs,
    /// List every node, cache, core and device, without shortening
    #[arg(long)]
    all: bool,
    /// Draw the topology as an SVG file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Write a snapshot that --root reads
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

/// The topology of a machine. Null means unknown or not applicable.
#[derive(serde::Serialize, schemars::JsonSchema)]
struct Topology {
    #[serde(flatten)]
    machine: Machine,
    /// The largest number of NUMA nodes in one socket. It is above 1 under sub-NUMA clustering.
    nodes_per_socket: Option<usize>,
    /// The domains that CPU expressions can name.
    domains: Vec<Domain>,
    #[serde(skip)]
    in_full: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    refuse_same_file([
        args.root.path(),
        args.svg.clone(),
        args.save.clone(),
        args.output.path(Stream::Stdout)?,
    ])?;
    let output = args.output.open(Stream::Stdout)?;
    let picture = args.svg.as_deref().map(Destination::file).transpose()?;
    let snapshot = args.save.as_deref().map(Destination::file).transpose()?;
    let mut root = args.root.open()?;
    if snapshot.is_some() {
        root.record();
    }
    let machine = Machine::read(&root);
    // Save the snapshot even if the machine could not be read, since a bug report needs it then.
    if let Some((file, text)) = snapshot.zip(root.snapshot()) {
        file.write_or_drop(text.as_bytes())?;
    }
    let machine = machine?;
    if let Some(file) = picture {
        file.write_or_drop(svg::draw(&machine).as_bytes())?;
    }
    let (domains, nodes_per_socket) = (machine.domains(), machine.nodes_per_socket());
    output.write_or_drop(&Topology { machine, nodes_per_socket, domains, in_full: args.all })?;
    Ok(0)
}

impl Report for Topology {
    fn text(&self, text_style: &TextStyle) -> String {
        text::describe(&self.machine, self.in_full, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let header = ["cpu", "socket", "die", "cluster", "core", "numa", "llc", "kind", "allowed"];
        let rows = self.machine.cpus.iter().map(|cpu| {
            let ids = [Some(cpu.id), cpu.socket, cpu.die, cpu.cluster, cpu.core, cpu.numa, cpu.llc];
            let mut row = ids.map(|id| id.map_or(Cell::Empty, Cell::number)).to_vec();
            row.push(cpu.kind.map_or(Cell::Empty, |kind| Cell::text(kind.name())));
            row.push(Cell::text(cpu.allowed.to_string()));
            row
        });
        [header.map(Cell::text).to_vec()].into_iter().chain(rows).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Topology>("topo", "eaves topo");
}
