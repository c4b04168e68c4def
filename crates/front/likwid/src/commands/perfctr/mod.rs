//! `likwid-perfctr`: its flags, and the choice between listing and counting.

mod heading;
mod listing;
mod measure;
mod timeline;

use anyhow::ensure;

use crate::command::{Command, Renderers};
use crate::counting::{self, Host};
use crate::options::{Flag, Options};
use crate::{destination, placement};

const NO_GPUS: &str = "eaves does not count on GPUs";

pub const COMMAND: Command = Command {
    name: "perfctr",
    about: "Counts what a program does, as `eaves stat` does. Notes go to standard error.",
    flags: &[
        Flag::value(&["C"], "<list>", "Pin the threads to these CPUs, and count there"),
        Flag::value(&["c"], "<list>", "Count on these CPUs, without pinning"),
        Flag::value(
            &["g", "group"],
            "<string>",
            "A group, its file, or EVENT:COUNTER,...; may be repeated",
        ),
        Flag::switch(&["m", "marker"], "Report the regions that the program marks"),
        Flag::value(&["S"], "<time>", "Count for this long with no program: 2s, 300ms"),
        Flag::value(&["t"], "<time>", "Write a line for each interval, to standard error or -o"),
        placement::SKIP,
        destination::CSV,
        destination::OUTPUT,
        Flag::switch(&["stats"], "Print the STAT tables for a single CPU too"),
        Flag::switch(&["a"], "List the groups"),
        Flag::switch(&["H"], "Describe the groups of -g"),
        Flag::switch(&["e"], "List the counters and events"),
        Flag::value(&["E"], "<string>", "List the events that have this in their name"),
        Flag::switch(&["i", "info"], "Describe the processor"),
        counting::FORCE,
        Flag::switch(
            &["replay"],
            "Run twice: natively for true times and rates, then instrumented",
        ),
        Flag::value(&["source"], "<name>", "Where counts come from: auto, pmu, exact or os"),
        Flag::refused(
            &["T"],
            "all groups are counted for the whole run, and the kernel multiplexes them",
        ),
        Flag::refused(&["M"], "eaves counts through perf_event, with neither MSRs nor a daemon"),
        Flag::refused(&["G", "gpus"], NO_GPUS),
        Flag::refused(&["W", "gpugroup"], NO_GPUS),
        Flag::refused(&["perfpid"], "use `eaves stat --pid`"),
        Flag::refused(&["execpid"], "-C counts only the program and its children anyway"),
        Flag::refused(&["perfflags"], "use `eaves stat --cgroup`"),
    ],
    takes_program: true,
    run,
};

fn run(options: &Options, renderers: &Renderers) -> anyhow::Result<u8> {
    let Some(query) = ["a", "e", "E", "i", "H"].into_iter().find(|flag| options.has(flag)) else {
        return eaves_run::rank::outlive_job(|| measure::run(&Host::read()?, options, renderers));
    };
    let host = Host::read()?;
    // Users often add `-H` to a complete command line, so it tolerates other flags.
    if query != "H" {
        let others: Vec<&str> = options
            .in_order()
            .map(|(flag, _)| flag)
            .filter(|&it| it != query && it != "f")
            .collect();
        options.refuse(&others, &format!("with -{query}"))?;
        ensure!(options.program.is_empty(), "-{query} only prints, and runs no program");
    }
    crate::layout::print(&match query {
        "a" => listing::groups(&host),
        "e" => listing::events(None)?,
        "E" => listing::events(options.value("E"))?,
        "i" => listing::processor(&host.processor)?,
        _ => listing::help(&host, &options.values("g"))?,
    })?;
    Ok(0)
}
