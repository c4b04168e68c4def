//! Maps clocks, prefetchers and energy domains to LIKWID's names, for both the commands and the C
//! library.

use anyhow::{Context, anyhow};
use eaves_control::freq::{Clocks, Die, Policy, Uncore};
use eaves_control::{
    Helper, HelperConnection, Prefetcher, Ratings, Request, Unavailable, prefetch,
};
use eaves_energy::Domain;
use eaves_result::Problem;
use eaves_topo::{IdSet, Machine, Root};

use crate::messages::{note, warn};

/// LIKWID's name for each energy domain, in the order of the C enum `PowerType`.
pub const POWER_DOMAINS: [(&str, Domain); 5] = [
    ("PKG", Domain::Package),
    ("PP0", Domain::Cores),
    ("PP1", Domain::Graphics),
    ("DRAM", Domain::Dram),
    ("PLATFORM", Domain::Platform),
];

/// LIKWID's CPU features, in the order of the C enum `CpuFeature`. The first four are the
/// [`PREFETCHERS`].
pub const FEATURES: [&str; 19] = [
    "HW_PREFETCHER",
    "CL_PREFETCHER",
    "DCU_PREFETCHER",
    "IP_PREFETCHER",
    "FAST_STRINGS",
    "THERMAL_CONTROL",
    "PERF_MON",
    "FERR_MULTIPLEX",
    "BRANCH_TRACE_STORAGE",
    "XTPR_MESSAGE",
    "PEBS",
    "SPEEDSTEP",
    "MONITOR",
    "SPEEDSTEP_LOCK",
    "CPUID_MAX_VAL",
    "XD_BIT",
    "DYN_ACCEL",
    "TURBO_MODE",
    "TM2",
];
pub const PREFETCHERS: [Prefetcher; 4] =
    [Prefetcher::L2Stream, Prefetcher::L2Adjacent, Prefetcher::L1Stream, Prefetcher::L1Stride];

/// The prefetcher that a feature number stands for.
pub fn prefetcher(feature: usize) -> anyhow::Result<Prefetcher> {
    let name = FEATURES.get(feature).with_context(|| format!("there is no feature {feature}"))?;
    // The C library returns ENODEV for a bare `Problem`, and this mistake must give EINVAL.
    PREFETCHERS.get(feature).copied().ok_or_else(|| {
        anyhow!(
            "{}",
            Problem::new(
                format!("{name} is not a prefetcher"),
                format!("choose from {}", FEATURES[..PREFETCHERS.len()].join(", "))
            )
        )
    })
}

/// Returns `None` if the CPU has no such prefetcher.
pub fn is_on(states: &[prefetch::State], which: Prefetcher, cpu: u32) -> Option<bool> {
    let state = states.iter().find(|state| state.name == which)?;
    (state.on.contains(cpu) || state.off.contains(cpu)).then(|| state.on.contains(cpu))
}

/// Makes a change that lasts until `eaves restore`, and returns its warnings. After any failure,
/// nothing is changed.
pub fn change_and_keep(
    make: impl FnOnce(&mut dyn Helper) -> Result<Vec<String>, Problem>,
) -> Result<Vec<String>, Problem> {
    let mut helper = HelperConnection::default();
    let warnings = make(&mut helper)?;
    Ok([warnings, helper.execute(&Request::Keep)?].concat())
}

/// Switches prefetchers on or off for the cores of these CPUs, and returns warnings.
pub fn switch_prefetchers(
    machine: &Machine,
    cpus: &IdSet,
    states: &[(Prefetcher, bool)],
) -> Result<Vec<String>, Problem> {
    let (root, cores) = (Root::live(), prefetch::whole_cores(machine, cpus));
    let settings = |&(which, on)| prefetch::settings(&root, machine, &cores, &[which], on);
    let settings = states.iter().map(settings).collect::<Result<Vec<_>, _>>()?.concat();
    let siblings = cores.difference(cpus);
    let warning = (!siblings.is_empty())
        .then(|| format!("CPU {siblings} changes too, as a core's threads share its prefetchers"));
    change_and_keep(|helper| {
        Ok(helper.execute(&Request::Set(settings))?.into_iter().chain(warning).collect())
    })
}

/// Why the clocks lack a figure.
pub fn why_missing(clocks: &Clocks, figure: &str) -> Problem {
    let none = Problem::new(format!("the kernel shows no {figure} there"), "see `eaves freq`");
    clocks.unavailable.why(figure).cloned().unwrap_or(none)
}

pub fn policy(clocks: &Clocks, cpu: u32) -> Result<&Policy, Problem> {
    let found = clocks.policies.iter().find(|policy| policy.cpus.contains(cpu));
    found.ok_or_else(|| why_missing(clocks, Clocks::CORE))
}

/// The uncore clock of the socket's first die.
pub fn uncore(clocks: &Clocks, socket: u32) -> Result<&Uncore, Problem> {
    let found =
        clocks.uncores.iter().find(|uncore| uncore.die == Some(Die { package: socket, index: 0 }));
    found.ok_or_else(|| why_missing(clocks, Clocks::UNCORE))
}

/// The highest clock with one active core, with two, and so on.
pub fn turbo_hertz(ratings: &Ratings) -> Vec<u64> {
    let mut clocks = Vec::new();
    for step in ratings.turbo_tables.iter().take(1).flat_map(|table| &table.steps) {
        clocks.resize(step.cores as usize, step.hertz);
    }
    clocks
}

/// The TDP of a domain on the first socket, summed over its dies.
pub fn tdp_watts(ratings: &Ratings, kind: Domain) -> Option<f64> {
    let scope = &ratings.zones.iter().find(|zone| zone.scope.kind == kind)?.scope;
    ratings.zones.iter().filter(|zone| zone.scope == *scope).map(|zone| zone.tdp_watts).sum()
}

/// The energy-performance bias, from 0 for the highest performance to 15 for the lowest energy.
pub fn energy_bias(root: &Root, cpu: u32) -> Option<u8> {
    root.value(&format!("sys/devices/system/cpu/cpu{cpu}/power/energy_perf_bias"))
}

/// Converts a list such as `0,2-3`, which holds indices into `known`, to the kernel's ids.
pub fn ids_by_index(list: &str, known: &IdSet, noun: &str) -> anyhow::Result<Vec<u32>> {
    let indices: IdSet = list
        .parse()
        .ok()
        .filter(|indices: &IdSet| !indices.is_empty())
        .with_context(|| format!("{list:?} is not a list of {noun}s, such as 0,2-3"))?;
    let id = |index: u32| {
        let last = known.len().saturating_sub(1);
        (known.iter().nth(index as usize))
            .with_context(|| format!("there is no {noun} {index}; the last is {last}"))
    };
    indices.iter().map(id).collect()
}

pub fn sockets(machine: &Machine) -> IdSet {
    machine.cpus.iter().filter_map(|cpu| cpu.socket).collect()
}

pub fn nodes(machine: &Machine) -> IdSet {
    machine.nodes.iter().map(|node| node.id).collect()
}

/// Says on standard error why figures are missing.
pub fn explain_missing(unavailable: &Unavailable) {
    for missing in unavailable.iter() {
        note(format!("no figure for {}: {}", missing.figures.join(", "), missing.problem));
    }
}

/// Prints the warnings of a change that was made, and how long it lasts.
pub fn announce_change(warnings: &[String]) {
    warnings.iter().for_each(warn);
    note("this stays until `eaves restore` or the next boot");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_counts_the_known_ids_and_drops_no_part() {
        let known = IdSet::from_iter([0, 8, 9]);
        assert_eq!(ids_by_index("2,0-1", &known, "node").unwrap(), [0, 8, 9]);
        assert!(
            ["", "0,3", "x", "-1"].iter().all(|list| ids_by_index(list, &known, "node").is_err())
        );
    }
}
