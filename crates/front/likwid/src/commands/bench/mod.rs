//! `likwid-bench`.

pub mod assembly;
mod built_in;
mod fault;
mod properties;
pub mod ptt;
mod report;
mod test;

use std::path::Path;

use anyhow::{bail, ensure};
use eaves_bench::steady::{Length, Run, SizedGroup};
use eaves_bench::{Host, Placement, Workgroup, WorkgroupText};

use super::Command;
use crate::layout::{joined, print, printable};
use crate::options::{Flag, Options};
use test::Test;

const LEAST_PASSES: u64 = 10;
const MOST_SECONDS: f64 = 1e6;
/// What `likwid-perfctr -m` shows.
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

fn run(options: &Options) -> anyhow::Result<u8> {
    const OF_A_RUN: [&str; 7] = ["t", "w", "W", "s", "i", "f", "o"];
    let host = Host::on(eaves_pin::cpus_given_to_this_process())?;
    let mut listings = options.in_order().filter(|(name, _)| !OF_A_RUN.contains(name));
    let text = match listings.next() {
        Some((name, value)) => {
            let others: Vec<&str> = listings.map(|(name, _)| name).chain(OF_A_RUN).collect();
            options.refuse(&others, &format!("with -{name}"))?;
            match name {
                "a" => list(&host),
                "p" => domains(&host),
                _ => report::properties(&Test::find(value, &host)?.properties),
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
        let seconds = text.parse().ok().filter(|&seconds| 0.0 < seconds && seconds <= MOST_SECONDS);
        seconds.ok_or("expected a number of seconds, above 0 and up to a million")
    })?;
    Ok(Length::Seconds { about: about.unwrap_or(1.0), min_passes: LEAST_PASSES })
}

/// A workgroup as it was typed, and as it runs.
struct Group {
    domain: String,
    /// `-W`.
    is_local: bool,
    threads: Workgroup,
    /// Of each stream, over all threads.
    asked_elements: u64,
    elements_each: u64,
}

fn groups(options: &Options, test: &Test, host: &Host) -> anyhow::Result<Vec<Group>> {
    let typed: Vec<_> = options.in_order().filter(|(name, _)| ["w", "W"].contains(name)).collect();
    ensure!(!typed.is_empty(), "there is no workgroup\n  fix: add -w S0:1GB, or -W S0:1GB:4");
    let parse = |&(flag, text): &(&str, &str)| {
        text.parse().map_err(|why| anyhow::anyhow!("-{flag} {text}: {why}"))
    };
    let texts: Vec<WorkgroupText> = typed.iter().map(parse).collect::<Result<_, _>>()?;
    let names: Vec<String> =
        (0..test.properties.streams).map(|stream| format!("str{stream}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let resolved = WorkgroupText::resolve_for_arrays(&texts, host, &names, false)?;

    let group =
        |((&(flag, typed), text), mut threads): ((&(&str, &str), WorkgroupText), Workgroup)| {
            let (is_local, count) = (flag == "W", threads.cpus.len() as u64);
            let bytes_each = (test.properties.streams * test.properties.element.bytes()) as u64;
            let asked_elements = threads.bytes / bytes_each;
            let elements_each =
                asked_elements / count / test.properties.stride * test.properties.stride;
            let least = test.properties.stride * count * bytes_each;
            ensure!(
                elements_each > 0,
                "-{flag} {typed}: this kernel needs {least} bytes for {count} thread(s)"
            );
            let at_first =
                host.nodes_of(&threads.cpus[0].to_string()).ok().flatten().filter(|_| !is_local);
            for stream in 0..test.properties.streams {
                if threads.placements.iter().all(|placed| placed.array != stream) {
                    threads.placements.push(Placement {
                        array: stream,
                        nodes: at_first.clone(),
                        shift: 0,
                    });
                }
            }
            threads
                .placements
                .iter_mut()
                .for_each(|placed| placed.array = test.array_of(placed.array));
            Ok(Group { domain: text.domain, is_local, threads, asked_elements, elements_each })
        };
    typed.iter().zip(texts).zip(resolved).map(group).collect()
}

fn measure(options: &Options, host: &Host) -> anyhow::Result<String> {
    let Some(name) = options.value("t") else {
        bail!("there is no kernel\n  fix: add -t with a name from likwid-bench -a")
    };
    let test = Test::find(name, host)?;
    let (groups, length) = (groups(options, &test, host)?, length(options)?);
    let sized: Vec<SizedGroup> = (groups.iter())
        .map(|group| SizedGroup {
            group: group.threads.clone(),
            iterations: test.iterations(group.elements_each),
        })
        .collect();
    let output = options.value("o").map(Path::new);
    ensure!(!output.is_some_and(ptt::is_ptt), "-o gets assembly, and would replace a .ptt kernel");
    let code = test.code(host, options.value("f").map(Path::new), &sized[0], output)?;

    let is_counted = std::env::var_os(eaves_marker::RUNTIME_VARIABLE).is_some();
    let marks = is_counted.then(eaves_marker::Marks::load).transpose()?;
    let around = |work: &mut dyn FnMut()| match &marks {
        Some(marks) => marks.around(REGION, work),
        None => work(),
    };
    let timed = Run { code: &code, groups: &sized, length, around: &around }.measure(host)?;
    if !timed.disturbed.is_empty() {
        crate::note(&format!("warning: this run is disturbed: {}", joined(&timed.disturbed, ", ")));
    }
    Ok(report::result(&test, &groups, &timed))
}
