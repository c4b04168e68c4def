//! `likwid-topology`: shows the hardware threads, caches and NUMA domains.

mod drawing;
mod formats;
mod sections;

use crate::command::{Command, Renderers};
use crate::destination::{self, Destination, Format};
use crate::messages::note;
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

fn run(options: &Options, _: &Renderers) -> anyhow::Result<u8> {
    let destination = Destination::of(options)?;
    if destination.format != Format::Text {
        options.refuse(&["g"], "on CSV or JSON")?;
    }
    let machine = crate::cpus::machine()?;
    let topology = Topology::of(&machine);
    let clock = options.has("C").then(|| processor::clock_text(processor::clock()));
    let sections = Sections::of(&Processor::of(&machine), clock, &topology, options.has("c"));
    let text = match destination.format {
        Format::Text if options.has("g") => sections.text() + &drawing::sockets(&topology),
        Format::Text => sections.text(),
        Format::Csv => sections.csv(),
        Format::Json => sections.json(),
    };
    destination.write_or_drop(&text)?;
    if !machine.unknown.is_empty() {
        note("the kernel does not report parts of the topology; `eaves topo` says which");
    }
    if machine.cpus.iter().any(|cpu| cpu.kind.is_some()) {
        note(
            "there are two kinds of core, and the cache sizes are those of the first CPU; see `eaves topo`",
        );
    }
    Ok(0)
}
