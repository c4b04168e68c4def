//! `likwid-bench`: times a streaming kernel, or lists the kernels and thread domains.

pub mod assembly;
mod benchmark;
mod built_in;
mod fault;
mod properties;
pub mod ptt;
mod report;
mod workgroups;

use std::path::Path;

use anyhow::{bail, ensure};
use eaves_bench::Host;
use eaves_bench::steady::{Length, Run, SizedGroup};
use eaves_result::Problem;

use crate::command::{Command, Renderers};
use crate::layout::{joined, print, printable};
use crate::messages::warn;
use crate::options::{Flag, Options};
use benchmark::Benchmark;
use workgroups::groups;

const MIN_PASSES: u64 = 10;
const MAX_SECONDS: f64 = 1e6;
/// The name of the marked region that covers the timed passes.
const REGION: &str = "bench";

pub const COMMAND: Command = Command {
    name: "bench",
    about: "Times a streaming kernel. Example: likwid-bench -t triad_avx_fma -w S0:1GB:4",
    flags: &[
        Flag::switch(&["a"], "List the kernels"),
        Flag::switch(&["p"], "List the thread domains"),
        Flag::value(&["l"], "<test>", "Show a kernel's properties"),
        Flag::value(&["t"], "<test>", "The kernel to run: a name, or a .ptt file"),
        Flag::value(
            &["w"],
            "<group>",
            "DOMAIN:SIZE[:THREADS[:CHUNK:STRIDE]][-STREAM:DOMAIN[:OFFSET],...], with the data at the first thread",
        ),
        Flag::value(&["W"], "<group>", "The same, with each thread's data at that thread"),
        Flag::value(&["s"], "<seconds>", "How long to run [default: 1]"),
        Flag::value(&["i"], "<count>", "Exactly this many passes for each thread"),
        Flag::value(&["f"], "<path>", "Where a .ptt kernel is compiled"),
        Flag::value(&["o"], "<file>", "Save the kernel's assembly"),
        Flag::refused(&["d"], "no option prints a list of CPUs; use likwid-pin -p -c EXPR -d"),
    ],
    takes_program: false,
    run,
};

fn run(options: &Options, _: &Renderers) -> anyhow::Result<u8> {
    const RUN_FLAGS: [&str; 7] = ["t", "w", "W", "s", "i", "f", "o"];
    let host = Host::with_affinity(eaves_pin::cpus_given_to_this_process())?;
    let mut listings = options.in_order().filter(|(name, _)| !RUN_FLAGS.contains(name));
    let text = match listings.next() {
        Some((name, value)) => {
            let others: Vec<&str> = listings.map(|(name, _)| name).chain(RUN_FLAGS).collect();
            options.refuse(&others, &format!("with -{name}"))?;
            match name {
                "a" => list(&host),
                "p" => domains(&host),
                _ => report::properties(&Benchmark::find(value, &host)?.properties),
            }
        }
        None if options.is_empty() => COMMAND.help(),
        None => return crate::layout::print_measured(&measure(options, &host)?).map(|()| 0),
    };
    print(&text).map(|()| 0)
}

fn list(host: &Host) -> String {
    let line = |name: &str, about: &str| printable(&format!("{name} - {about}")) + "\n";
    let built_in = built_in::all(host).into_iter().map(|it| line(&it.name(), &it.description()));
    let users = ptt::installed().into_iter().map(|(name, path)| match ptt::Ptt::load(&path) {
        Ok(file) => line(&name, &file.declared.description),
        Err(error) => line(&name, format!("{error:#}").lines().next().unwrap_or_default()),
    });
    format!("{}\nUser benchmarks:\n{}", joined(built_in, ""), joined(users, ""))
}

fn domains(host: &Host) -> String {
    let domains = crate::cpus::domains(&host.machine);
    let lines = domains.iter().enumerate().map(|(number, (name, cpus))| {
        format!("Domain {number}:\n\tTag {name}: {}\n", joined(cpus, " "))
    });
    format!("Number of Domains {}\n{}", domains.len(), joined(lines, ""))
}

fn length(options: &Options) -> anyhow::Result<Length> {
    let passes = options.parsed("i", |text| {
        text.parse().ok().filter(|&passes| passes > 0).ok_or("expected a whole number above 0")
    })?;
    if let Some(passes) = passes {
        options.refuse(&["s"], "with -i")?;
        return Ok(Length::Passes(passes));
    }
    let about = options.parsed("s", |text| {
        let seconds = text.parse().ok().filter(|&seconds| 0.0 < seconds && seconds <= MAX_SECONDS);
        seconds.ok_or("expected a number of seconds, above 0 and up to a million")
    })?;
    Ok(Length::Seconds { about: about.unwrap_or(1.0), min_passes: MIN_PASSES })
}

fn measure(options: &Options, host: &Host) -> anyhow::Result<String> {
    let Some(name) = options.value("t") else {
        bail!(Problem::fixed("there is no kernel", "add -t with a name from likwid-bench -a"))
    };
    let test = Benchmark::find(name, host)?;
    let (groups, length) = (groups(options, &test, host)?, length(options)?);
    let sized: Vec<SizedGroup> = (groups.iter())
        .map(|group| SizedGroup {
            group: group.threads.clone(),
            iterations: test.iterations(group.elements_each),
        })
        .collect();
    let output = options.value("o").map(Path::new);
    ensure!(
        !output.is_some_and(ptt::is_ptt),
        "-o writes assembly, and would replace a .ptt kernel"
    );
    let code = test.code(host, options.value("f").map(Path::new), &sized[0], output)?;

    let is_counted = std::env::var_os(eaves_marker::RUNTIME_VARIABLE).is_some();
    let marks = is_counted.then(eaves_marker::Markers::load).transpose()?;
    let around = |work: &mut dyn FnMut()| match &marks {
        Some(marks) => marks.around(REGION, work),
        None => work(),
    };
    let timed = Run { code: &code, groups: &sized, length, around: &around }.measure(host)?;
    if !timed.disturbed.is_empty() {
        warn(format!("this run is disturbed: {}", joined(&timed.disturbed, ", ")));
    }
    Ok(report::result(&test, &groups, &timed))
}
