//! Runs a nest: natively for its time, and under `eaves stat` for its traffic.

use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail};
use eaves_bench::Host;
use eaves_model::harness::{ENVIRONMENT, Harness};
use eaves_model::scaling::Point;
use eaves_model::team::Division;
use eaves_model::traffic::Shape;
use eaves_source::lift::keeps_sharing;
use eaves_source::{Nest, Sharing};
use serde_json::Value;

use super::predict::{Depth, predict};
use super::program::{Chosen, Program};
use super::result::{Counted, Predicted, Validation};
use super::subject::Subject;

/// Enough for the markers' own traffic not to show.
const COUNTED_ITERATIONS: f64 = 4e6;

/// A prediction for the code that is timed, with the measurement beside it.
pub fn predict_and_measure(
    program: &Program,
    chosen: &Chosen,
    cores: u32,
    depth: Depth,
) -> anyhow::Result<Predicted> {
    let (nest, host) = (&chosen.nest, Host::here()?);
    let (allowed, working) =
        (host.one_per_core(&host.machine.limits.allowed), Division::of(nest).team(cores).working);
    let Some(cpus) = allowed.get(..working as usize) else {
        bail!("cannot run on {working} cores, as this process may use only {}", allowed.len());
    };
    host.afford(nest.arrays.iter().map(|array| array.bytes).sum())?;
    let subject = Subject::time(program, chosen, cpus)
        .map_err(|why| anyhow!("cannot run the loop at line {}: {why}", nest.inner().line))?;
    let mut predicted = predict(program, chosen, cores, depth, Some(&subject.code))?;
    predicted.validation = Some(validation(program, nest, &predicted, subject, cpus));
    Ok(predicted)
}

fn validation(
    program: &Program,
    nest: &Nest,
    predicted: &Predicted,
    Subject { harness, timing, timed, .. }: Subject,
    cpus: &[u32],
) -> Validation {
    let (setting, processor) = (program.setting, &program.setting.processor);
    let (units, clock) =
        (predicted.iterations / f64::from(predicted.unit_iterations), timing.clock_hertz);
    let has_equal_parts = cpus.len() > 1 && !keeps_sharing(nest);
    let (team, lines) = if has_equal_parts {
        let sharing = Sharing { depth: nest.sharing.depth, ..Sharing::default() };
        let as_run = Nest { sharing, ..nest.clone() };
        let team = Division::of(&as_run).team(predicted.team.working);
        let shape = Shape::of(&as_run, processor.line_bytes);
        (team, shape.traffic(processor, team.working, predicted.unit_iterations))
    } else {
        (predicted.team, predicted.traffic.values().copied().collect())
    };
    let point = predicted
        .in_core
        .as_ref()
        .and_then(|in_core| Point::new(processor, in_core, &lines, team, clock).ok());
    let (expected, measured) = (
        point.map(|point| predicted.speed(point.cycles, clock)),
        predicted.speed(timing.seconds * clock / units, clock),
    );

    let runs = (COUNTED_ITERATIONS / predicted.iterations).ceil();
    let stat = (!setting.args.time_only)
        .then(|| count(&harness, cpus, runs as u64).map_err(|error| format!("{error:#}")));
    let link = |(index, name): (usize, &String)| {
        let quantity = if index + 1 == lines.len() {
            "mem_bytes".into()
        } else {
            format!("l{}_bytes", index + 2)
        };
        Some((
            name.clone(),
            counted(stat.as_ref()?, &quantity, runs * units * processor.line_bytes as f64),
        ))
    };
    Validation {
        cpus: cpus.to_vec(),
        timed,
        note: has_equal_parts.then_some(
            "The run and the prediction beside it give each core one equal part of one loop, whatever the directive says.",
        ),
        error: expected.map(|it| it.cycles / measured.cycles - 1.0),
        predicted: expected,
        measured,
        timing,
        counted: predicted.lines.keys().enumerate().filter_map(link).collect(),
    }
}

/// The JSON of `eaves stat`, which takes hardware counters where there are any, and else simulates.
fn count(harness: &Harness, cpus: &[u32], runs: u64) -> anyhow::Result<Value> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["stat", "-g", "L2,L3,MEM", "-m", "--json", "-o", "-", "--"])
        .args(harness.marked_command(cpus, runs))
        .envs(ENVIRONMENT);
    let output = command.stdin(Stdio::null()).output().context("cannot run eaves stat")?;
    if !output.status.success() {
        bail!(
            "eaves stat failed: {}",
            String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default()
        );
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn counted(stat: &Result<Value, String>, quantity: &str, divisor: f64) -> Counted {
    let unavailable =
        |cause: String| Counted { lines: None, origin: "unavailable".into(), cause: Some(cause) };
    let stat = match stat {
        Ok(stat) => stat,
        Err(cause) => return unavailable(cause.clone()),
    };
    let region = stat["regions"]
        .as_array()
        .and_then(|regions| regions.iter().find(|region| region["name"] == "nest"));
    match region.and_then(|region| {
        region["total"]["values"][quantity].as_f64().zip(region["origin"][quantity].as_str())
    }) {
        Some((bytes, origin)) => {
            Counted { lines: Some(bytes / divisor), origin: origin.into(), cause: None }
        }
        None => {
            let reasons =
                ["cause", "remedy"].map(|field| stat["figures"][quantity][field].as_str());
            let known: Vec<&str> = reasons.into_iter().flatten().collect();
            unavailable(if known.is_empty() {
                format!("eaves stat gave no {quantity}")
            } else {
                known.join("; ")
            })
        }
    }
}
