//! Reads which hardware prefetchers are on, and works out the settings that switch them.

use eaves_access::platform::processor;
use eaves_access::{Helper, to_problem};
use eaves_helper::{Gauge, Prefetcher, Prefetchers, Setting};
use eaves_result::Problem;
use eaves_text::ValueError;
use eaves_topo::{CoreKind, IdSet, Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

const ALL: [Prefetcher; 7] = [
    Prefetcher::L1Stream,
    Prefetcher::L1Stride,
    Prefetcher::L1Region,
    Prefetcher::L2Stream,
    Prefetcher::L2Adjacent,
    Prefetcher::L2UpDown,
    Prefetcher::L2Adaptive,
];

/// The prefetcher's name on the command line and in reports.
pub fn name(which: Prefetcher) -> &'static str {
    match which {
        Prefetcher::L1Stream => "l1-stream",
        Prefetcher::L1Stride => "l1-stride",
        Prefetcher::L1Region => "l1-region",
        Prefetcher::L2Stream => "l2-stream",
        Prefetcher::L2Adjacent => "l2-adjacent",
        Prefetcher::L2UpDown => "l2-up-down",
        Prefetcher::L2Adaptive => "l2-adaptive",
    }
}

fn meaning(which: Prefetcher) -> &'static str {
    match which {
        Prefetcher::L1Stream => "the next lines into L1 (Intel: DCU)",
        Prefetcher::L1Stride => "each instruction's stride into L1 (Intel: DCU IP)",
        Prefetcher::L1Region => "patterns within a region into L1",
        Prefetcher::L2Stream => "the next lines into L2 (Intel: hardware prefetcher)",
        Prefetcher::L2Adjacent => "the other line of a pair into L2",
        Prefetcher::L2UpDown => "the line before or after into L2",
        Prefetcher::L2Adaptive => "learnt patterns into L2 (Intel: AMP)",
    }
}

pub fn parse(text: &str) -> Result<Prefetcher, ValueError> {
    let typed = text.trim().to_lowercase().replace('_', "-");
    let found = ALL.into_iter().find(|&which| name(which) == typed);
    found.ok_or_else(|| ValueError::new(format!("expected {}", ALL.map(name).join(", "))))
}

/// The CPUs on which one prefetcher is on and off.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct State {
    #[schemars(with = "String", extend("enum" = ALL.map(name)))]
    pub name: Prefetcher,
    /// What the prefetcher fetches.
    pub meaning: &'static str,
    /// The CPUs where it is on.
    pub on: IdSet,
    /// The CPUs where it is off.
    pub off: IdSet,
}

fn prefetchers_by_cpu(
    root: &Root,
    machine: &Machine,
    cpus: &IdSet,
) -> Result<Vec<(u32, Prefetchers)>, Problem> {
    let processor = processor(root);
    let is_efficient =
        |cpu| machine.cpu(cpu).is_some_and(|cpu| cpu.kind == Some(CoreKind::Efficiency));
    cpus.iter()
        .map(|cpu| Ok((cpu, processor.prefetchers(is_efficient(cpu)).map_err(to_problem)?)))
        .collect()
}

/// Reads the state of each prefetcher that any of these CPUs has.
pub fn read(
    root: &Root,
    machine: &Machine,
    cpus: &IdSet,
    helper: &mut dyn Helper,
) -> Result<Vec<State>, Problem> {
    let cores = prefetchers_by_cpu(root, machine, cpus)?;
    let gauges: Vec<Gauge> =
        cores.iter().map(|&(cpu, core)| Gauge::Register { cpu, register: core.register }).collect();
    let values: Vec<u64> = helper.read(&gauges).into_iter().collect::<Result<_, _>>()?;
    let states = ALL.into_iter().map(|name| {
        let having =
            cores.iter().zip(&values).filter(|((_, core), _)| core.present.contains(&name));
        let [on, off] = [true, false].map(|on| {
            having
                .clone()
                .filter(|((_, core), value)| core.is_on(name, **value) == on)
                .map(|((cpu, _), _)| *cpu)
                .collect()
        });
        State { name, meaning: meaning(name), on, off }
    });
    Ok(states.filter(|state| !state.on.is_empty() || !state.off.is_empty()).collect())
}

/// Adds the SMT siblings of these CPUs, because the threads of a core share its prefetchers.
pub fn whole_cores(machine: &Machine, cpus: &IdSet) -> IdSet {
    let cores = machine.cores_in(&machine.limits.online).into_iter();
    cores.filter(|core| core.iter().any(|&cpu| cpus.contains(cpu))).flatten().collect()
}

/// Works out the settings that switch the named prefetchers. An empty `names` means all that each
/// CPU has.
pub fn settings(
    root: &Root,
    machine: &Machine,
    cpus: &IdSet,
    names: &[Prefetcher],
    on: bool,
) -> Result<Vec<Setting>, Problem> {
    let cores = prefetchers_by_cpu(root, machine, cpus)?;
    if let Some(&missing) =
        names.iter().find(|which| cores.iter().all(|(_, core)| !core.present.contains(which)))
    {
        let present: Vec<&str> =
            cores.iter().take(1).flat_map(|(_, core)| core.present).copied().map(name).collect();
        return Err(Problem::new(
            format!("CPU {cpus} has no prefetcher {}", name(missing)),
            format!("choose from {}", present.join(", ")),
        ));
    }
    let each =
        cores.iter().flat_map(|&(cpu, core)| core.present.iter().map(move |&which| (cpu, which)));
    let chosen = each.filter(|(_, which)| names.is_empty() || names.contains(which));
    Ok(chosen.map(|(cpu, which)| Setting::Prefetcher { cpu, which, on }).collect())
}
