//! `likwid-pin`: runs a program with each thread pinned to its CPU, or lists the thread domains.

use anyhow::{bail, ensure};
use eaves_launch::Program;
use eaves_pin::{MemoryPolicy, Plan, SkipMask};
use eaves_run::control::memsweep;
use eaves_run::{pin, rank};
use eaves_topo::Machine;

use crate::command::{Command, Renderers};
use crate::cpus;
use crate::layout::{self, joined};
use crate::messages::{note, warn_of_run};
use crate::options::{Flag, Options};
use crate::placement::{self, SKIP};

pub const COMMAND: Command = Command {
    name: "pin",
    about: "Runs a program with each thread pinned to its CPU, as `eaves pin` does.",
    flags: &[
        Flag::value(
            &["c", "C"],
            "<list>",
            "The CPUs: 0,4-6 or S0:0-3@S1:0-3 or E:N:8:1:2 or M:scatter",
        ),
        Flag::switch(&["i"], "Interleave pages over the NUMA domains of the CPUs"),
        Flag::switch(&["m"], "Bind pages to those domains"),
        Flag::switch(&["S", "sweep"], "First clear the page cache and the CPUs' caches there"),
        SKIP,
        Flag::switch(&["p"], "Print the domains, or with -c the CPUs that it selects"),
        Flag::value(&["d"], "<string>", "The delimiter between the CPUs that -p prints"),
        Flag::switch(&["q", "quiet"], "Do not say where the threads go"),
    ],
    takes_program: true,
    run,
};

fn run(options: &Options, _: &Renderers) -> anyhow::Result<u8> {
    let machine = cpus::machine()?;
    let selected = options.value("c").map(|list| cpus::select(&machine, list)).transpose()?;
    if options.has("p") {
        options.refuse(&["i", "m", "S", "s"], "with -p")?;
        ensure!(options.program.is_empty(), "-p only prints, and runs no program");
        let delimiter = options.value("d").unwrap_or(",");
        let domain = |(name, cpus): (String, Vec<u32>)| {
            format!("Domain {name}:\n\t{}\n\n", joined(cpus, delimiter))
        };
        layout::print(&match selected {
            Some(cpus) => joined(cpus, delimiter) + "\n",
            None => cpus::domains(&machine).into_iter().map(domain).collect(),
        })?;
        return Ok(0);
    }
    options.refuse(&["d"], "without -p")?;
    ensure!(!options.program.is_empty(), "name a program to run; -h lists the options");
    let selected = selected.map_or_else(|| cpus::select(&machine, "N"), Ok)?;
    let list = cpus::eaves_expression(&machine, &selected);
    let memory = match (options.has("i"), options.has("m")) {
        (true, true) => bail!("-i and -m exclude each other"),
        (true, false) => Some(MemoryPolicy::Interleave(None)),
        (false, binds) => binds.then_some(MemoryPolicy::Bind(None)),
    };
    let skip = options.parsed("s", str::parse::<SkipMask>)?.unwrap_or_default();
    // A program that cannot run is reported before the memory is swept.
    Program::find(&options.program)?;
    if options.has("S") {
        sweep(&machine, &selected)?;
    }
    let mut env = placement::variables(&selected);
    if options.has("q") {
        env.push(("LIKWID_SILENT".into(), "true".into()));
    } else {
        note(format!("threads go to CPUs {list}"));
    }
    let cpus = rank::own_part(list, &warn_of_run)?;
    let plan = Plan::new(eaves_pin::Request { cpus, skip, memory, ..Default::default() })?;
    let request = pin::Request { command: options.program.clone(), plan, env };
    let outcome = pin::run(request, &warn_of_run)?;
    outcome.late_warnings.iter().for_each(|warning| warn_of_run(warning));
    Ok(outcome.status)
}

/// Sweeps the NUMA nodes of these CPUs. It fails if a part of that could not be done.
fn sweep(machine: &Machine, cpus: &[u32]) -> anyhow::Result<()> {
    let nodes = memsweep::nodes_of(machine, &cpus.iter().copied().collect());
    let nodes = memsweep::choose_nodes(machine, Some(nodes))?;
    let unavailable = memsweep::sweep(machine, &nodes, &|_, _| ())?.unavailable();
    crate::control::explain_missing(&unavailable);
    ensure!(unavailable.is_empty(), "the sweep of -S is incomplete");
    Ok(())
}
