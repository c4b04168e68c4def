//! Runs a nest to check its prediction: natively for its time, and again for its traffic.

use anyhow::{anyhow, bail};
use eaves_bench::Host;
use eaves_model::predict::{Detail, predict};
use eaves_model::program::{Program, SelectedNest};
use eaves_model::report::Prediction;
use eaves_model::team::WorkSharing;
use eaves_model::validation::compare;

use super::count::count_traffic;
use super::timed_code::TimedRun;

/// Times the nest, and predicts the code that was timed. The result has the measurement in `validation`.
pub fn predict_and_measure(
    program: &Program,
    selected: &SelectedNest,
    cores: u32,
    detail: Detail,
    counts_traffic: bool,
) -> anyhow::Result<Prediction> {
    let (nest, processor, host) = (&selected.nest, &program.settings.processor, Host::here()?);
    let allowed = host.one_per_core(&host.machine.limits.allowed);
    let working = WorkSharing::of(nest).team(cores).working;
    let Some(cpus) = allowed.get(..working as usize) else {
        bail!("cannot run on {working} cores, as this process may use only {}", allowed.len());
    };
    host.check_memory(nest.arrays.iter().map(|array| array.bytes).sum())?;
    let TimedRun { code, harness, timing, timed } = TimedRun::time(program, selected, cpus)
        .map_err(|why| anyhow!("cannot run the loop at line {}: {why}", nest.inner().line))?;
    let mut predicted = predict(program, selected, cores, detail, Some(&code))?;
    let mut validation = compare(processor, nest, &predicted, cpus, timed, timing);
    if counts_traffic {
        validation.counted = count_traffic(&harness, cpus, &predicted, processor.line_bytes);
    }
    predicted.validation = Some(validation);
    Ok(predicted)
}
