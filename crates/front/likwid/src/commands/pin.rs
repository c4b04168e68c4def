//! `likwid-pin`.

use anyhow::{bail, ensure};

use super::Command;
use crate::cpus;
use crate::layout::{self, joined};
use crate::options::{Flag, Options};
use crate::own::Eaves;

pub const SKIP: Flag = Flag::value(
    &["s", "skip"],
    "<hex>",
    "Give no CPU to the threads whose bits are set; runtimes' helpers need no mask",
);

pub const COMMAND: Command = Command {
    name: "pin",
    about: "Runs a program with each thread on its CPU, by `eaves pin`.",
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
        Flag::value(&["d"], "<string>", "What -p puts between CPUs"),
        Flag::switch(&["q", "quiet"], "Do not say where the threads go"),
    ],
    takes_program: true,
    run,
};

fn run(options: &Options) -> anyhow::Result<u8> {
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
    let list = cpus::for_eaves(&machine, &selected);
    let policy = match (options.has("i"), options.has("m")) {
        (true, true) => bail!("-i and -m exclude each other"),
        (true, false) => Some("interleave"),
        (false, binds) => binds.then_some("bind"),
    };
    let mut pin = with_variables(Eaves::new(["pin", "-C", &list]), &selected)
        .option("--memory", policy)
        .option("--skip", skip_mask(options)?)
        .program(&options.program)?;
    if options.has("S") {
        Eaves::new(["memsweep", "-C", &list]).json::<serde::de::IgnoredAny>()?;
    }
    if options.has("q") {
        pin = pin.env("LIKWID_SILENT", "true");
    } else {
        crate::note(&format!("threads go to CPUs {list}"));
    }
    pin.exec()
}

pub fn skip_mask(options: &Options) -> anyhow::Result<Option<&str>> {
    options.parsed("s", str::parse::<eaves_pin::SkipMask>)?;
    Ok(options.value("s"))
}

/// Those that programs written for LIKWID read their CPUs from.
pub fn with_variables(eaves: Eaves, cpus: &[u32]) -> Eaves {
    let mut others_first = cpus.to_vec();
    others_first.rotate_left(1);
    let eaves = eaves.env("LIKWID_HWTHREADS", joined(cpus, ","));
    let eaves = eaves.env("LIKWID_PIN", joined(others_first, ","));
    match std::env::var_os("CILK_NWORKERS") {
        Some(_) => eaves,
        None => eaves.env("CILK_NWORKERS", cpus.len().to_string()),
    }
}
