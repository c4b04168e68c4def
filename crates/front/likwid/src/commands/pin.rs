//! `likwid-pin`.

use std::ffi::OsString;

use anyhow::{bail, ensure};
use eaves_launch::Program;
use eaves_pin::{MemoryPolicy, Plan, SkipMask};
use eaves_run::{pin, rank};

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
    let memory = match (options.has("i"), options.has("m")) {
        (true, true) => bail!("-i and -m exclude each other"),
        (true, false) => Some(MemoryPolicy::Interleave(None)),
        (false, binds) => binds.then_some(MemoryPolicy::Bind(None)),
    };
    let skip = options.parsed("s", str::parse::<SkipMask>)?.unwrap_or_default();
    // A program that cannot run is reported before the memory is swept.
    Program::find(&options.program)?;
    if options.has("S") {
        Eaves::new(["memsweep", "-C", &list]).json::<serde::de::IgnoredAny>()?;
    }
    let mut env = variables(&selected);
    if options.has("q") {
        env.push(("LIKWID_SILENT".into(), "true".into()));
    } else {
        crate::note(&format!("threads go to CPUs {list}"));
    }
    let pin = || -> anyhow::Result<u8> {
        let cpus = rank::own_part(list, &warn)?;
        let plan = Plan::new(eaves_pin::Request { cpus, skip, memory, ..Default::default() })?;
        let request = pin::Request { command: options.program.clone(), plan, env };
        let outcome = pin::run(request, &warn)?;
        outcome.late_warnings.iter().for_each(|warning| warn(warning));
        Ok(outcome.status)
    };
    // These failures are worded as those of `eaves pin`, but have LIKWID's status.
    Ok(pin().unwrap_or_else(|error| {
        crate::note(&format!("{error:#}"));
        1
    }))
}

/// Under a launcher, the warning names the rank.
fn warn(warning: &str) {
    let whose = rank::among_several().map_or(String::new(), |rank| format!("rank {}: ", rank.rank));
    crate::note(&format!("warning: {whose}{}", eaves_text::printable(warning)));
}

pub fn skip_mask(options: &Options) -> anyhow::Result<Option<&str>> {
    options.parsed("s", str::parse::<SkipMask>)?;
    Ok(options.value("s"))
}

/// The variables from which programs written for LIKWID read their CPUs.
pub fn variables(cpus: &[u32]) -> Vec<(String, OsString)> {
    let mut others_first = cpus.to_vec();
    others_first.rotate_left(1);
    let mut variables =
        vec![("LIKWID_HWTHREADS", joined(cpus, ",")), ("LIKWID_PIN", joined(others_first, ","))];
    if std::env::var_os("CILK_NWORKERS").is_none() {
        variables.push(("CILK_NWORKERS", cpus.len().to_string()));
    }
    variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

pub fn with_variables(eaves: Eaves, cpus: &[u32]) -> Eaves {
    variables(cpus).into_iter().fold(eaves, |eaves, (name, value)| eaves.env(&name, value))
}
