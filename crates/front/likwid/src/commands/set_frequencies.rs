//! `likwid-setFrequencies`: shows and sets the clocks of cores and uncores.

use anyhow::bail;
use eaves_control::freq::{
    ClockChange, Clocks, Limits, Policy, Speed, Target, current_hertz, parse_governor,
};
use eaves_control::{Governor, Unavailable};
use eaves_text::ValueError;
use eaves_topo::{IdSet, Root};

use crate::command::{Command, Renderers};
use crate::layout::{self, MISSING, joined};
use crate::options::{Flag, Options};
use crate::{control, cpus};

pub const COMMAND: Command = Command {
    name: "setFrequencies",
    about: "Show and set clocks, in GHz. A change stays until `eaves restore`.",
    flags: &[
        Flag::value(&["c"], "<list>", "A CPU expression (default: all CPUs)"),
        Flag::switch(&["p"], "Show the clocks of cores and uncores"),
        Flag::switch(&["l"], "List the clocks that can be set"),
        Flag::switch(&["m"], "List the governors"),
        Flag::value(&["g"], "<name>", "Set the governor"),
        Flag::value(&["f", "freq"], "<GHz>", "Set the cores' lowest and highest clock"),
        Flag::value(&["x", "min"], "<GHz>", "Set the cores' lowest clock"),
        Flag::value(&["y", "max"], "<GHz>", "Set the cores' highest clock"),
        Flag::value(&["t", "turbo"], "<0|1>", "Forbid or allow turbo, on all CPUs"),
        Flag::value(&["umin"], "<GHz>", "Set the uncore's lowest clock"),
        Flag::value(&["umax"], "<GHz>", "Set the uncore's highest clock"),
        Flag::switch(
            &["reset"],
            "Set the cores' whole range and the performance governor, and forbid turbo",
        ),
        Flag::switch(&["ureset"], "Set the uncore's whole range"),
    ],
    takes_program: false,
    run,
};

fn run(options: &Options, _: &Renderers) -> anyhow::Result<u8> {
    if options.is_empty() {
        return layout::print(&COMMAND.help()).map(|()| 0);
    }
    let (root, machine) = (Root::live(), cpus::machine()?);
    let named = options.value("c").map(|list| cpus::select(&machine, list)).transpose()?;
    let cpus = named.clone().unwrap_or(machine.limits.online.iter().collect());
    let sockets: IdSet = cpus.iter().filter_map(|&cpu| machine.socket_of(cpu)).collect();

    let mut change = requested_change(options, &Clocks::read(&root), cpus[0])?;
    if change != ClockChange::default() {
        change.target =
            named.map(|cpus| Target { cpus: cpus.into_iter().collect(), sockets: sockets.clone() });
        control::announce_change(&control::change_and_keep(|helper| change.apply(&root, helper))?);
    } else if !["p", "l", "m"].iter().any(|flag| options.has(flag)) {
        bail!("-c needs something to show or to set");
    }

    let clocks = Clocks::read(&root);
    if options.has("m") {
        let governors = control::policy(&clocks, cpus[0])?.governors.join(" ");
        layout::print(&format!("Available governors:\n{governors}\n"))?;
    }
    if options.has("l") {
        layout::print(&choices(control::policy(&clocks, cpus[0])?))?;
    }
    if options.has("p") {
        let (text, unavailable) =
            current(&clocks, &cpus, &sockets, |cpu| current_hertz(&root, cpu));
        layout::print(&text)?;
        control::explain_missing(&unavailable);
    }
    Ok(0)
}

fn speed(text: &str) -> Result<Speed, ValueError> {
    let speed = format!("{text}GHz").parse().or_else(|_| text.parse());
    speed.map_err(|_| ValueError::new("expected a clock in GHz, such as 2.3"))
}

fn requested_change(
    options: &Options,
    clocks: &Clocks,
    first_cpu: u32,
) -> anyhow::Result<ClockChange> {
    let clock = |flag| options.parsed(flag, speed);
    let switch = |text: &str| match text {
        "0" | "1" => Ok(text == "1"),
        _ => Err(ValueError::new("expected 0 or 1")),
    };
    let mut change = ClockChange {
        target: None,
        governor: options.parsed("g", parse_governor)?,
        turbo: options.parsed("t", switch)?,
        core: Limits { min: clock("x")?.or(clock("f")?), max: clock("y")?.or(clock("f")?) },
        uncore: Limits { min: clock("umin")?, max: clock("umax")? },
    };
    let widen = |Limits { min, max }| Limits {
        min: min.or(Some(Speed::Min)),
        max: max.or(Some(Speed::Max)),
    };
    if options.has("reset") {
        let offered = &control::policy(clocks, first_cpu)?.governors;
        let is_offered = |governor: &Governor| offered.iter().any(|name| name == governor.name());
        let usual = [Governor::Performance, Governor::Conservative].into_iter().find(is_offered);
        change.governor = change.governor.or(usual);
        change.turbo = change.turbo.or(clocks.turbo.map(|_| false));
        change.core = widen(change.core);
    }
    if options.has("ureset") {
        change.uncore = widen(change.uncore);
    }
    Ok(change)
}

/// Formats a clock in GHz, with at least one decimal.
fn gigahertz(hertz: u64) -> String {
    format!("{:?}", hertz as f64 / 1e9)
}

fn choices(policy: &Policy) -> String {
    if policy.steps_hertz.is_empty() {
        let [min, max] = [policy.hardware_min_hertz, policy.hardware_max_hertz].map(gigahertz);
        return format!(
            "{} takes any clock in its range\nMinimal CPU frequency {min}\nMaximal CPU frequency {max}\n",
            policy.driver
        );
    }
    let steps = policy.steps_hertz.iter().rev().copied().map(gigahertz);
    format!("Available frequencies:\n{}\n", joined(steps, " "))
}

/// Returns the text of `-p`, and the figures that it lacks.
fn current(
    clocks: &Clocks,
    cpus: &[u32],
    sockets: &IdSet,
    now: impl Fn(u32) -> Option<u64>,
) -> (String, Unavailable) {
    let mut unavailable = Unavailable::default();
    let (mut cores, mut uncores) = (String::new(), String::new());
    for &cpu in cpus {
        let Some(policy) = unavailable.ok_or_add(Clocks::CORE, control::policy(clocks, cpu)) else {
            continue;
        };
        let turbo = clocks.turbo.ok_or_else(|| control::why_missing(clocks, Clocks::TURBO));
        cores += &format!(
            "HWThread {cpu}: governor {:>12} min/cur/max {}/{}/{} GHz Turbo {}\n",
            policy.governor,
            gigahertz(policy.min_hertz),
            now(cpu).map_or(MISSING.into(), gigahertz),
            gigahertz(policy.max_hertz),
            unavailable.ok_or_add(Clocks::TURBO, turbo).map_or(MISSING, |on| if on {
                "1"
            } else {
                "0"
            }),
        );
    }
    for socket in sockets.iter() {
        if let Some(uncore) = unavailable.ok_or_add(Clocks::UNCORE, control::uncore(clocks, socket))
        {
            let [min, max] = [uncore.min_hertz, uncore.max_hertz].map(gigahertz);
            uncores += &format!("Socket {socket}: min/max {min}/{max} GHz\n");
        }
    }
    let section = |lines: String, heading, none| {
        format!("{}\n{lines}", if lines.is_empty() { none } else { heading })
    };
    let text = [
        section(
            cores,
            "Current CPU frequencies:",
            "Cannot read frequency data from cpufreq module",
        ),
        section(uncores, "Current Uncore frequencies:", "No support for Uncore frequencies"),
    ];
    (text.join("\n"), unavailable)
}

#[cfg(test)]
mod tests {
    use eaves_control::freq::{Die, Uncore};

    use super::*;

    #[test]
    fn each_chosen_sockets_uncore_has_a_line() {
        let uncore = |package, max_hertz| Uncore {
            name: String::new(),
            die: Some(Die { package, index: 0 }),
            min_hertz: 1_000_000_000,
            max_hertz,
            hardware_min_hertz: 800_000_000,
            hardware_max_hertz: 3_000_000_000,
            current_hertz: None,
        };
        let uncores = vec![uncore(0, 2_000_000_000), uncore(1, 2_400_000_000)];
        let clocks =
            Clocks { policies: vec![], turbo: None, uncores, unavailable: Unavailable::default() };
        let (text, unavailable) = current(&clocks, &[0], &IdSet::from_iter([1]), |_| None);
        assert!(text.ends_with("\n\nCurrent Uncore frequencies:\nSocket 1: min/max 1.0/2.4 GHz\n"));
        assert!(
            unavailable.why(Clocks::CORE).is_some() && unavailable.why(Clocks::UNCORE).is_none()
        );
    }
}
