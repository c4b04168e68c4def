//! Builds the model's curve for a scaling study, from a report on one thread and a profile on all.

use eaves_machine::Roofline;
use eaves_report::{Document, Row, Scope};
use eaves_result::Level;
use eaves_topo::Machine;
use eaves_tune::{Outcome, ScalingModel, ScalingPoint, Setting, scaling_points};

use super::request::Hooks;

/// Code on fewer threads at once than this is serial.
const MIN_PARALLEL_CORES: f64 = 1.2;
/// The traffic may be unknown for this share of the time without a warning.
const MAX_UNKNOWN_SHARE: f64 = 0.2;

fn threads_at_once(row: &Row) -> Option<f64> {
    row.value("cores").or_else(|| Some(row.value("thread_seconds")? / row.value("seconds")?))
}

/// Returns `None` if nothing ran in parallel, so that the profile cannot tell.
fn serial_seconds(profile: &Document) -> Option<f64> {
    let works =
        |row: &&Row| matches!(row.scope.known(), Some(Scope::Activity(kind)) if kind.is_work());
    let rows = profile.nests.iter().chain(profile.activities.iter().filter(works));
    let (serial, parallel): (Vec<_>, Vec<_>) =
        rows.partition(|it| threads_at_once(it) < Some(MIN_PARALLEL_CORES));
    (!parallel.is_empty()).then(|| serial.iter().filter_map(|it| it.value("seconds")).sum())
}

pub fn points(
    settings: &[Setting],
    outcome: &Outcome,
    [given, one_thread]: [Option<&Document>; 2],
    machine: &Machine,
    hooks: &Hooks<'_>,
    warnings: &mut Vec<String>,
) -> Vec<ScalingPoint> {
    let cores = machine.cores_in(&machine.limits.allowed).len();
    let file =
        (!outcome.was_interrupted).then(|| (hooks.host_machine)(cores as u32).ok()).flatten();
    let bandwidth = |cores: usize| {
        let roofline = Roofline::new(file.as_ref()?);
        roofline.at_mean_cores(cores as f64, |it| roofline.measured_bandwidth(Level::Memory, it))
    };
    let model = given.zip(one_thread).and_then(|(given, report)| {
        let loops =
            report.nests.iter().filter_map(|it| it.value("seconds").zip(it.value("mem_bytes")));
        Some(ScalingModel {
            seconds: report.regions.first()?.value("seconds")?,
            serial_seconds: serial_seconds(given)?,
            loops: loops.collect(),
            cores,
            bandwidth: &bandwidth,
        })
    });
    let lacking = one_thread
        .iter()
        .flat_map(|it| &it.nests)
        .filter(|it| it.value("mem_bytes").is_none() || file.is_none());
    let unknown = lacking.filter_map(|it| it.value("time_share")).sum::<f64>() / 100.0;
    warnings.extend(match &model {
        None => Some("there is no predicted curve, because no parallel code was seen; start eaves with the program's usual threads".into()),
        Some(_) => (unknown > MAX_UNKNOWN_SHARE).then(|| {
            format!("the predicted curve ignores the memory traffic of {:.0}% of the time, which is unknown; give the program more work", 100.0 * unknown)
        }),
    });
    scaling_points(settings, &outcome.trials[1..], model.as_ref())
}
