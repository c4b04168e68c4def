//! `likwid-topology`.

mod drawing;
mod forms;
mod sections;

use super::Command;
use crate::destination::{self, Destination, Form};
use crate::options::{Flag, Options};
use crate::processor::{self, Processor};
use crate::topology::Topology;
use sections::Sections;

pub const COMMAND: Command = Command {
    name: "topology",
    about: "Shows hardware threads, caches and NUMA domains. `eaves topo` shows more.",
    flags: &[
        Flag::switch(&["c", "caches"], "Add the details of each cache"),
        Flag::switch(&["C", "clock"], "Add the nominal clock"),
        Flag::switch(&["g"], "Add a drawing of each socket"),
        destination::CSV,
        destination::OUTPUT,
        Flag::refused(&["G", "gpus"], "eaves reads no GPU's properties; `eaves topo` lists GPUs"),
    ],
    takes_program: false,
    run,
};

fn run(options: &Options) -> anyhow::Result<u8> {
    let destination = Destination::of(options)?;
    if destination.form != Form::Text {
        options.refuse(&["g"], "on CSV or JSON")?;
    }
    let machine = crate::cpus::machine()?;
    let topology = Topology::of(&machine);
    let clock = options.has("C").then(|| processor::clock_text(processor::clock()));
    let sections = Sections::of(&Processor::of(&machine), clock, &topology, options.has("c"));
    let text = match destination.form {
        Form::Text if options.has("g") => sections.text() + &drawing::sockets(&topology),
        Form::Text => sections.text(),
        Form::Csv => sections.csv(),
        Form::Json => sections.json(),
    };
    destination.write_or_drop(&text)?;
    if !machine.unknown.is_empty() {
        crate::note("the kernel leaves parts of the topology unknown; `eaves topo` says which");
    }
    if machine.cpus.iter().any(|cpu| cpu.kind.is_some()) {
        crate::note("the cores are of two kinds, and sizes are the first CPU's; see `eaves topo`");
    }
    Ok(0)
}
