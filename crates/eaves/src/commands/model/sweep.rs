//! One nest over a range of sizes or cores.

use anyhow::bail;
use eaves_model::incore::InCore;

use super::args::Sweep;
use super::predict::{Depth, predict};
use super::program::{Chosen, Program};
use super::result::{Swept, SweptPoint};
use super::setting::Setting;
use super::validate::predict_and_measure;
use crate::render::progress_bar;

/// `in_core` is that of `sample`. It serves all points, unless each is compiled to be measured.
pub fn run(
    setting: &Setting,
    text: &str,
    sweep: &Sweep,
    sample: &Chosen,
    in_core: Option<&InCore>,
) -> anyhow::Result<Swept> {
    let name = if sweep.names.is_empty() { "cores".into() } else { sweep.names.join(",") };
    let bar = progress_bar(&name, sweep.values.len());
    let mut points = Vec::new();
    // From the largest, so that one that memory cannot hold is refused at once.
    for &value in sweep.values.iter().rev() {
        let program = Program::read(setting, text, Some(value))?;
        let (nests, skipped) = program.nests()?;
        let is_same = |it: &&Chosen| {
            (it.function.name, it.position) == (sample.function.name, sample.position)
        };
        let Some(chosen) = nests.iter().find(is_same) else {
            let own = skipped.iter().find(|it| it.loop_line == sample.nest.inner().line);
            bail!(
                "cannot model the loop at {name} = {value}: {}",
                own.map_or("it is not there", |it| &it.cause)
            );
        };
        let cores = if sweep.names.is_empty() { value as u32 } else { setting.args.cores };
        let predicted = match setting.measures {
            true => predict_and_measure(&program, chosen, cores, Depth::Speed(None))?,
            false => predict(&program, chosen, cores, Depth::Speed(in_core), None)?,
        };
        points.push(SweptPoint {
            value,
            prediction: predicted.prediction,
            lines: predicted.lines,
            traffic: predicted.traffic,
            validation: predicted.validation,
        });
        bar.inc(1);
    }
    points.reverse();
    Ok(Swept { name, points })
}
