//! Answers the calls `freq_*`, `cpuFeatures_*`, `thermal_read` and `memsweep_*`.

use anyhow::Context;
use eaves_control::freq::{
    ClockChange, Clocks, Limits, Speed, Target, current_hertz, parse_governor,
};
use eaves_control::memsweep::{choose_nodes, sweep};
use eaves_control::{HelperConnection, prefetch, temperature};
use eaves_result::Problem;
use eaves_topo::{IdSet, Machine, Root};

use super::topology::{cpu_of, nodes_of};
use super::wire::{Answer, Question, unknown_call};
use crate::control::{self, FEATURES};
use crate::layout::joined;

fn apply(change: ClockChange) -> anyhow::Result<Answer> {
    let warnings = control::change_and_keep(|helper| change.apply(&Root::live(), helper))?;
    Ok(Answer::default().with_warnings(&warnings))
}

/// Reads a clock as the lower or upper limit, according to whether the function's name ends in
/// `Min` or `Max`.
fn limits(question: &mut Question, hertz_per_unit: u64) -> anyhow::Result<Limits> {
    let speed = Speed::Hertz(question.number::<u64>()?.saturating_mul(hertz_per_unit));
    let [min, max] = ["Min", "Max"].map(|end| question.function.ends_with(end).then_some(speed));
    Ok(Limits { min, max })
}

pub fn core_clock(machine: &Machine, question: &mut Question) -> anyhow::Result<Answer> {
    let (root, cpu) = (Root::live(), cpu_of(machine, question)?.id);
    let clocks = Clocks::read(&root);
    let policy = control::policy(&clocks, cpu)?;
    let missing = |figure| control::why_missing(&clocks, figure);
    let target = Some(Target { cpus: IdSet::from_iter([cpu]), ..Target::default() });
    let here = ClockChange { target, ..ClockChange::default() };
    let hertz = match question.function.as_str() {
        "freq_getCpuClockBase" => policy.base_hertz.ok_or_else(|| missing(Clocks::BASE))?,
        "freq_getCpuClockCurrent" => {
            current_hertz(&root, cpu).ok_or_else(|| missing("current clock"))?
        }
        "freq_getCpuClockMin" => policy.min_hertz,
        "freq_getCpuClockMax" => policy.max_hertz,
        "freq_getConfCpuClockMin" => policy.hardware_min_hertz,
        "freq_getConfCpuClockMax" => policy.hardware_max_hertz,
        "freq_getGovernor" => return Ok(Answer::of(&policy.governor)),
        "freq_getAvailGovs" => return Ok(Answer::of(policy.governors.join(" "))),
        "freq_getAvailFreq" if policy.steps_hertz.is_empty() => {
            let cause = format!("{} takes any clock in its range", policy.driver);
            return Err(Problem::new(cause, "ask freq_getConfCpuClockMin and -Max").into());
        }
        "freq_getAvailFreq" => {
            let steps = policy.steps_hertz.iter().rev().map(|hertz| hertz / 1000);
            return Ok(Answer::of(joined(steps, " ")));
        }
        "freq_getTurbo" => {
            return Ok(Answer::of(u8::from(clocks.turbo.ok_or_else(|| missing(Clocks::TURBO))?)));
        }
        "freq_setTurbo" => {
            return apply(ClockChange { turbo: Some(question.number::<i32>()? != 0), ..here });
        }
        "freq_setGovernor" => {
            let governor = parse_governor(&question.text()?)?;
            return apply(ClockChange { governor: Some(governor), ..here });
        }
        "freq_setCpuClockMin" | "freq_setCpuClockMax" => {
            let core = limits(question, 1000)?;
            let answer = apply(ClockChange { core, ..here })?;
            let now = Clocks::read(&root);
            let policy = control::policy(&now, cpu)?;
            let hertz = if core.min.is_some() { policy.min_hertz } else { policy.max_hertz };
            return Ok(answer.and(hertz / 1000));
        }
        _ => return Err(unknown_call()),
    };
    Ok(Answer::of(hertz / 1000))
}

pub fn uncore_clock(question: &mut Question) -> anyhow::Result<Answer> {
    let (socket, clocks) = (question.number()?, Clocks::read(&Root::live()));
    let uncore = control::uncore(&clocks, socket)?;
    let hertz = match question.function.as_str() {
        "freq_getUncoreFreqMin" => uncore.min_hertz,
        "freq_getUncoreFreqMax" => uncore.max_hertz,
        "freq_getUncoreFreqCur" => uncore
            .current_hertz
            .ok_or_else(|| control::why_missing(&clocks, "current uncore clock"))?,
        _ => {
            let target = Some(Target { sockets: IdSet::from_iter([socket]), ..Target::default() });
            return apply(ClockChange {
                target,
                uncore: limits(question, 1_000_000)?,
                ..ClockChange::default()
            });
        }
    };
    Ok(Answer::of(hertz / 1_000_000))
}

pub fn feature(machine: &Machine, question: &mut Question) -> anyhow::Result<Answer> {
    if question.function == "cpuFeatures_name" {
        let name = FEATURES.get(question.number::<usize>()?);
        return name.map(Answer::of).context("there is no such feature");
    }
    let cpu = cpu_of(machine, question)?.id;
    let (cpus, which) = (IdSet::from_iter([cpu]), control::prefetcher(question.number()?)?);
    if question.function == "cpuFeatures_get" {
        let states =
            prefetch::read(&Root::live(), machine, &cpus, &mut HelperConnection::default())?;
        let is_on =
            control::is_on(&states, which, cpu).context("this CPU has no such prefetcher")?;
        return Ok(Answer::of(u8::from(is_on)));
    }
    let states = [(which, question.function == "cpuFeatures_enable")];
    Ok(Answer::default().with_warnings(&control::switch_prefetchers(machine, &cpus, &states)?))
}

pub fn temperature(machine: &Machine, question: &mut Question) -> anyhow::Result<Answer> {
    let cpu = cpu_of(machine, question)?.id;
    let celsius = temperature::of_cpus(&Root::live(), machine)?.remove(&cpu);
    let celsius = celsius.filter(|&it| it >= 0.0).context("this CPU's sensor gives no reading")?;
    Ok(Answer::of(celsius.round()))
}

pub fn memsweep(machine: &Machine, question: &mut Question) -> anyhow::Result<Answer> {
    let named = match question.function.as_str() {
        "memsweep_domain" => IdSet::from_iter([question.number()?]),
        _ => nodes_of(machine, question)?,
    };
    let mut warnings = Vec::new();
    for node in choose_nodes(machine, Some(named))?.iter() {
        let unavailable = sweep(machine, node, &|_| ())?.unavailable;
        warnings
            .extend(unavailable.iter().map(|missing| format!("left undone: {}", missing.problem)));
    }
    Ok(Answer::default().with_warnings(&warnings))
}
