//! `likwid-powermeter`: measures the sockets' energy, and shows their ratings and temperatures.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::bail;
use eaves_control::{HelperConnection, Ratings, temperature};
use eaves_energy::{Domain, Energy, Reading};
use eaves_launch::Program;
use eaves_pin::PlacementMonitor;
use eaves_run::control::power::{self, Workload};
use eaves_run::placement::PlacementRequest;
use eaves_topo::{Machine, Root};

use super::perfctr;
use crate::command::{Command, Renderers};
use crate::control::{self, POWER_DOMAINS};
use crate::cpus;
use crate::layout::{self, MISSING, RULE, general, joined};
use crate::messages::{note, warn_of_run};
use crate::options::{Flag, Options};
use crate::placement;
use crate::processor::{self, Processor};

pub const COMMAND: Command = Command {
    name: "powermeter",
    about: "Measure the sockets' energy for a time, or while a program runs.",
    flags: &[
        Flag::value(
            &["c"],
            "<list>",
            "The sockets, such as 0,2-3, to which a program is then pinned",
        ),
        Flag::value(&["s"], "<duration>", "Measure for this long: us, ms or s (default: 2s)"),
        Flag::switch(
            &["i", "info"],
            "Show the base and turbo clocks, the TDP and the uncore's range",
        ),
        Flag::switch(&["p"], "Show clocks and CPI instead, by likwid-perfctr -g CLOCK"),
        Flag::switch(&["t"], "Show the cores' temperatures in Celsius"),
        Flag::switch(&["f"], "Show the cores' temperatures in Fahrenheit"),
        Flag::refused(
            &["M"],
            "eaves reads energy from the kernel, and chooses the interface itself",
        ),
    ],
    takes_program: true,
    run,
};

/// The seconds that `-s` accepts: from 10 ms to a year.
const DURATIONS: std::ops::RangeInclusive<f64> = 0.01..=366.0 * 86_400.0;

struct Socket {
    /// LIKWID's number for the socket, which counts from 0.
    index: usize,
    /// The kernel's id.
    id: u32,
    cpus: Vec<u32>,
}

fn run(options: &Options, renderers: &Renderers) -> anyhow::Result<u8> {
    let (root, machine) = (Root::live(), cpus::machine()?);
    let known = control::sockets(&machine);
    let named = options.parsed("c", |list| control::ids_by_index(list, &known, "socket"))?;
    let sockets: Vec<Socket> = (machine.group_by(|cpu| cpu.socket).into_iter().enumerate())
        .filter(|(_, (id, _))| named.as_ref().is_none_or(|named| named.contains(id)))
        .map(|(index, (id, cpus))| Socket { index, id, cpus: machine.cores_in(&cpus).concat() })
        .collect();
    let shows_temperatures = options.has("t") || options.has("f");
    if !options.has("i") && !shows_temperatures {
        return measure(options, &machine, &sockets, renderers);
    }
    options.refuse(&["s", "p"], "with -i, -t or -f")?;
    if !options.program.is_empty() {
        bail!("-i, -t and -f run no program");
    }
    let mut text = header(&machine);
    if options.has("i") {
        let ratings = Ratings::read(&root, &machine, &mut HelperConnection::default());
        text += &info(&ratings, control::energy_bias(&root, machine.cpus[0].id));
        control::explain_missing(&ratings.unavailable);
    }
    if shows_temperatures {
        text += &temperatures(&root, &machine, &sockets, options.has("f"))?;
    }
    layout::print(&text).map(|()| 0)
}

fn header(machine: &Machine) -> String {
    let Processor { name, kind, .. } = Processor::of(machine);
    let clock = processor::clock_text(processor::clock());
    format!("{RULE}CPU name:\t{name}\nCPU type:\t{kind}\nCPU clock:\t{clock}\n{RULE}")
}

fn measure(
    options: &Options,
    machine: &Machine,
    sockets: &[Socket],
    renderers: &Renderers,
) -> anyhow::Result<u8> {
    // The unit is optional, because LIKWID's manual has `-s 4`.
    let seconds = |text: &str| {
        let parse = |text: &str| eaves_text::units::parse(text, "s");
        parse(text).or_else(|why| parse(&format!("{text}s")).map_err(|_| why))
    };
    let program = &options.program;
    if !program.is_empty() {
        options.refuse(&["s"], "with a program")?;
    }
    let duration = options.parsed("s", seconds)?.unwrap_or(2.0);

    let domains = joined(sockets.iter().map(|socket| format!("S{}", socket.index)), "@");
    if options.has("p") {
        let duration = format!("{duration}s");
        let flags: &[&str] = match program.is_empty() {
            true => &["-g", "CLOCK", "-c", &domains, "-S", &duration],
            false => &["-g", "CLOCK", "-C", &domains, "--"],
        };
        let arguments: Vec<_> = flags.iter().map(OsString::from).chain(program.clone()).collect();
        return perfctr::COMMAND.execute(&arguments, renderers);
    }
    layout::print(&header(machine))?;
    if !DURATIONS.contains(&duration) {
        bail!("-s: the time must be between 10 ms and a year");
    }
    let mut workload = Workload::new(program, Duration::from_secs_f64(duration))?;
    if let Workload::Program { program, pinning, .. } = &mut workload
        && options.has("c")
    {
        *pinning = pin(program, machine, &domains)?.map(Box::new);
    }
    let report = power::measure(workload, None)?;
    report.pinning_warnings.iter().for_each(|warning| warn_of_run(warning));
    let used = report.energy;
    layout::print_measured(&energy(&used, sockets))?;
    // A domain that the machine lacks has no source, no lines, and no number after its name.
    for missing in used
        .unavailable
        .iter()
        .filter(|missing| missing.figures.iter().any(|it| it.contains(' ') || it == "package"))
    {
        note(format!("no figure for {}: {}", missing.figures.join(", "), missing.problem));
    }
    Ok(report.status)
}

/// Prepares the program to run as under `likwid-pin -q -c EXPRESSION`.
fn pin(
    program: &mut Program,
    machine: &Machine,
    expression: &str,
) -> anyhow::Result<Option<PlacementMonitor>> {
    let cpus = cpus::select(machine, expression)?;
    placement::variables(&cpus).into_iter().for_each(|(name, value)| program.set_env(&name, value));
    program.set_env("LIKWID_SILENT", "true");
    let request = PlacementRequest {
        cpus: Some(cpus::eaves_expression(machine, &cpus)),
        ..Default::default()
    };
    let watch = request.plan(&warn_of_run)?.map(|plan| plan.apply(program)).transpose()?;
    watch
        .iter()
        .flat_map(PlacementMonitor::early_warnings)
        .for_each(|warning| warn_of_run(&warning));
    Ok(watch)
}

fn energy(used: &Energy, sockets: &[Socket]) -> String {
    let block = |(position, Socket { index, id, cpus }): (usize, &Socket)| {
        let mut text = format!("Measure for socket {index} on CPU {}\n", cpus[0]);
        for (name, kind) in POWER_DOMAINS {
            // A domain that belongs to no socket is listed only once, so that a sum over the
            // sockets is right.
            let is_here = |reading: &&Reading| {
                let is_of_socket =
                    reading.scope.socket.map_or(position == 0, |socket| socket == *id);
                reading.scope.kind == kind && reading.source.is_some() && is_of_socket
            };
            if let Some(Reading { joules, .. }) = used.domains.iter().find(is_here) {
                text += &format!(
                    "Domain {name}:\nEnergy consumed: {} Joules\nPower consumed: {} Watt\n",
                    general(*joules),
                    general(joules.map(|joules| joules / used.seconds))
                );
            }
        }
        text
    };
    let blocks = joined(sockets.iter().enumerate().map(block), "\n");
    format!("{RULE}Runtime: {} s\n{blocks}{RULE}", general(Some(used.seconds)))
}

fn info(ratings: &Ratings, bias: Option<u8>) -> String {
    let megahertz = |hertz: Option<u64>| hertz.map(|hertz| hertz as f64 / 1e6);
    let clock = |hertz| megahertz(hertz).map_or(MISSING.into(), |it| format!("{it:.2}"));
    let mut text = format!(
        "Base clock:\t{} MHz\nMinimal clock:\t{} MHz\nTurbo Boost Steps:\n",
        clock(ratings.base_hertz),
        clock(ratings.min_hertz)
    );
    for (others, hertz) in control::turbo_hertz(ratings).into_iter().enumerate() {
        text += &format!("C{others} {} MHz\n", clock(Some(hertz)));
    }
    text += RULE;
    for (name, kind) in POWER_DOMAINS {
        let tdp = control::tdp_watts(ratings, kind);
        if tdp.is_some() || kind == Domain::Package {
            text += &format!(
                "Info for RAPL domain {name}:\nThermal Spec Power: {} Watt\nMinimum Power: {MISSING} Watt\n\
                 Maximum Power: {MISSING} Watt\nMaximum Time Window: {MISSING} micro sec\n\n",
                general(tdp)
            );
        }
    }
    if let Some(uncore) = ratings.uncores.first() {
        text += &format!(
            "Info about Uncore:\nMinimal Uncore frequency: {} MHz\nMaximal Uncore frequency: {} MHz\n\n",
            general(megahertz(Some(uncore.min_hertz))),
            general(megahertz(Some(uncore.max_hertz)))
        );
    }
    if let Some(bias) = bias {
        text += &format!(
            "Performance energy bias: {bias} (0=highest performance, 15 = lowest energy)\n\n"
        );
    }
    text + RULE
}

fn temperatures(
    root: &Root,
    machine: &Machine,
    sockets: &[Socket],
    in_fahrenheit: bool,
) -> anyhow::Result<String> {
    let (celsius, mut lines) = (temperature::of_cpus(root, machine)?, String::new());
    let (scale, offset, unit) = if in_fahrenheit { (1.8, 32.0, 'F') } else { (1.0, 0.0, 'C') };
    for Socket { index, cpus, .. } in sockets {
        for cpu in cpus {
            let degrees = celsius.get(cpu).map(|celsius| (celsius * scale + offset).round());
            lines += &format!("Socket {index} HWThread {cpu}: {} {unit}\n", general(degrees));
        }
    }
    Ok(format!("{RULE}Current HW thread temperatures:\n{lines}{RULE}"))
}

#[cfg(test)]
mod tests {
    use eaves_energy::{EnergyOrigin, Scope, Source};

    use super::*;

    #[test]
    fn the_platform_is_listed_once_and_an_unknown_energy_is_not_zero() {
        let reading = |kind, socket, source, joules| Reading {
            scope: Scope { kind, socket, name: None },
            source,
            origin: EnergyOrigin::Measured,
            joules,
            watts: None,
        };
        let domains = vec![
            reading(Domain::Package, Some(0), Some(Source::Perf), Some(250.0)),
            reading(Domain::Package, Some(8), Some(Source::Perf), None),
            reading(Domain::Dram, None, None, None),
            reading(Domain::Platform, None, Some(Source::Hwmon), Some(1000.0)),
        ];
        let used = Energy { seconds: 2.5, domains, unavailable: Default::default() };
        let expected = "\
Runtime: 2.5 s
Measure for socket 0 on CPU 0
Domain PKG:
Energy consumed: 250 Joules
Power consumed: 100 Watt
Domain PLATFORM:
Energy consumed: 1000 Joules
Power consumed: 400 Watt

Measure for socket 1 on CPU 10
Domain PKG:
Energy consumed: - Joules
Power consumed: - Watt
";
        let text = energy(
            &used,
            &[
                Socket { index: 0, id: 0, cpus: vec![0, 1] },
                Socket { index: 1, id: 8, cpus: vec![10, 11] },
            ],
        );
        assert_eq!(text, format!("{RULE}{expected}{RULE}"));
    }
}
