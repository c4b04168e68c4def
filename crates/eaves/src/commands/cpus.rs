//! `eaves cpus` prints the CPUs that an expression selects.

use eaves_topo::SelectError;

use super::topo::RootArgs;
use crate::mistakes::UsageError;
use crate::output::{OutputArgs, Report, Stream, print_error};
use crate::render::{Cell, TextStyle};

const FORMS: &str = "\
Forms:
  0,4-6          these CPUs, by the kernel's numbers
  S0             a domain's allowed CPUs: one thread of each core first, then their siblings
  S0:0-3         the first four in that order (also L:S0:0-3, and L:0-3 for N:0-3)
  S0:cores       one thread of each core
  E:S0:4         the first four, with the threads of a core next to each other
  E:S0:4:1:2     four, taking 1 CPU out of every 2
  M:scatter[:4]  the domains of one kind in turn
  S0:0@S1:0      one expression after another

Domains (`eaves topo` shows them):
  N, all         the machine
  S0 D0 C0 M0    a socket, die, last-level cache or NUMA node
  cores          one thread of each core
  performance    the fast cores of a hybrid processor (also pcores)
  efficiency     its other cores (also ecores)
  gpu0, nic0     the CPUs near a GPU or network card (also near:eth0, near:0000:3b:00.0)
  isolated       the CPUs set aside with isolcpus

Example:
  eaves cpus S0:cores";

#[derive(clap::Args)]
#[command(after_help = FORMS)]
pub struct Args {
    #[arg(value_name = "EXPR")]
    expression: String,
    #[command(flatten)]
    root: RootArgs,
    #[command(flatten)]
    output: OutputArgs,
}

/// The CPUs that an expression selects.
#[derive(serde::Serialize, schemars::JsonSchema)]
struct Selected {
    expression: String,
    /// The CPU numbers, in the order in which threads are pinned to them.
    cpus: Vec<u32>,
    warnings: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    crate::same_file::refuse_same_file([args.root.path(), args.output.path(Stream::Stdout)?])?;
    let output = args.output.open(Stream::Stdout)?;
    let selection = match eaves_topo::select(&args.expression, &args.root.open()?) {
        Err(SelectError::Expression(error)) => Err(UsageError(error.to_string()))?,
        selection => selection?,
    };
    for warning in &selection.warnings {
        print_error(&format!("eaves: warning: {warning}\n"));
    }
    let (cpus, warnings) = (selection.cpus, selection.warnings);
    output.write_or_drop(&Selected { expression: args.expression, cpus, warnings })?;
    Ok(0)
}

impl Report for Selected {
    fn text(&self, _: &TextStyle) -> String {
        self.cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(",") + "\n"
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.cpus.iter().enumerate();
        let rows = rows.map(|(thread, cpu)| vec![Cell::number(thread), Cell::number(cpu)]);
        [vec![Cell::text("thread"), Cell::text("cpu")]].into_iter().chain(rows).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Selected>("cpus", "eaves cpus");
}
