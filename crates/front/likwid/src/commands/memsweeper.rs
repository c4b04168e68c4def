//! `likwid-memsweeper`: clears the page cache from NUMA domains, and flushes their CPUs' caches.

use eaves_control::memsweep::{choose_nodes, sweep};

use crate::command::{Command, Renderers};
use crate::control;
use crate::layout::general;
use crate::messages::note;
use crate::options::{Flag, Options};
use crate::{cpus, layout};

pub const COMMAND: Command = Command {
    name: "memsweeper",
    about: "Clear the page cache from NUMA domains, and flush their CPUs' caches.",
    flags: &[Flag::value(&["c"], "<list>", "The domains, such as 0,2-3 (default: all)")],
    takes_program: false,
    run,
};

fn run(options: &Options, _: &Renderers) -> anyhow::Result<u8> {
    let machine = cpus::machine()?;
    let known = control::nodes(&machine);
    let named = options.parsed("c", |list| control::ids_by_index(list, &known, "NUMA domain"))?;
    let chosen = choose_nodes(&machine, named.map(FromIterator::from_iter))?;
    let mut is_complete = true;
    for (index, node) in machine.nodes.iter().enumerate().filter(|(_, it)| chosen.contains(it.id)) {
        let swept = sweep(&machine, node.id, &|_| ())?;
        let [filled, all, flushed] =
            [Some(swept.filled_bytes), node.memory_bytes, Some(swept.flushed_bytes)]
                .map(|bytes| general(bytes.map(|bytes| bytes as f64 / f64::from(1 << 20))));
        layout::print(&format!("Sweeping domain {index}: Using {filled} MB of {all} MB\n"))?;
        if !swept.flushed_cpus.is_empty() {
            layout::print(&format!("Cleaning LLC with {flushed} MB\n"))?;
        }
        for missing in swept.unavailable.iter() {
            note(format!("left undone: {}: {}", missing.figures.join(", "), missing.problem));
            is_complete = false;
        }
    }
    Ok((!is_complete).into())
}
