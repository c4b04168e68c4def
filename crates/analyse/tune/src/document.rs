//! The JSON document of `eaves tune`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::search::Outcome;
use crate::setting::Setting;
use crate::trial::{Run, Trial};

/// A count saturates if it has this share of the best speed-up.
const SATURATED: f64 = 0.95;

/// The settings that were tried on a program, and the best way to run it. All figures are measured, unless
/// their names say that they are predicted.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Document {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What was optimised, such as `elapsed time`. Each speed-up refers to it.
    pub aim: String,
    pub best: Best,
    /// The program as given, each setting, and the combinations.
    pub trials: Vec<TrialRow>,
    /// The fresh runs of the program as given, and of the best trial. It is empty if there were none.
    pub confirmation: Vec<TrialRow>,
    /// The points of a scaling study.
    pub scaling: Vec<ScalingPoint>,
    /// The fewest threads that get 95% of the study's best speed-up. It is null if that takes all.
    pub saturation_threads: Option<usize>,
    /// How often the program ran, and how long that took.
    pub runs: usize,
    pub seconds: f64,
    pub interrupted: bool,
    pub warnings: Vec<String>,
}

/// The way to run the program.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Best {
    /// The words to put before the command. It is empty if nothing helps.
    pub prefix: Vec<String>,
    /// The whole command line, quoted for a shell.
    pub line: String,
    pub settings: Vec<String>,
    /// It is 1 if nothing helps.
    pub speedup: f64,
    /// The 95% confidence interval of the speed-up. It is empty if nothing helps, or after only one run.
    pub interval: Vec<f64>,
    /// False for the best so far of an interrupted search, whose speed-up is likely to be too high.
    pub confirmed: bool,
    /// The CPU time and the peak memory, divided by those of the program as given.
    pub cpu_time_ratio: Option<f64>,
    pub memory_ratio: Option<f64>,
}

/// The runs with one combination of settings.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TrialRow {
    /// It is empty for the program as given.
    pub settings: Vec<String>,
    pub prefix: Vec<String>,
    /// The elapsed time of each run. It is empty if the budget left no time for one.
    pub seconds: Vec<f64>,
    /// The aim's value in each run.
    pub values: Vec<f64>,
    pub speedup: Option<f64>,
    /// The 95% confidence interval of the speed-up, which takes two runs.
    pub interval: Vec<f64>,
    pub cpu_seconds: Option<f64>,
    /// The peak resident memory of its largest process.
    pub peak_bytes: Option<f64>,
    /// Why it is out.
    pub failure: Option<String>,
}

/// One thread count of a scaling study.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ScalingPoint {
    pub threads: usize,
    pub seconds: f64,
    /// The speed-up over one thread, and its 95% confidence interval.
    pub speedup: f64,
    pub interval: Option<[f64; 2]>,
    /// The speed-up for each thread.
    pub efficiency: f64,
    /// What the serial time and the memory bandwidth allow.
    pub predicted_speedup: Option<f64>,
}

impl ScalingPoint {
    pub fn saturation(points: &[Self]) -> Option<usize> {
        let best = points.iter().map(|it| it.speedup).fold(0.0, f64::max);
        let first = points.iter().position(|it| it.speedup >= SATURATED * best)?;
        (first + 1 < points.len()).then(|| points[first].threads)
    }
}

fn bounds(trial: &Trial) -> Vec<f64> {
    trial.interval().into_iter().flat_map(|it| [it.low, it.high]).collect()
}

impl TrialRow {
    /// `value` turns a run's cost back into the aim's value.
    pub fn new(
        trial: &Trial,
        settings: &[&Setting],
        prefix: Vec<String>,
        value: impl Fn(f64) -> f64,
    ) -> Self {
        Self {
            settings: settings.iter().map(|it| it.label.clone()).collect(),
            prefix,
            seconds: trial.runs.iter().map(|it| it.seconds).collect(),
            values: trial.runs.iter().map(|it| value(it.cost)).collect(),
            speedup: trial.speedup().or(settings.is_empty().then_some(1.0)),
            interval: bounds(trial),
            cpu_seconds: trial.mean(|it| it.cpu_seconds),
            peak_bytes: trial.mean(|it| it.peak_bytes as f64),
            failure: trial.failure.clone(),
        }
    }
}

impl Best {
    /// `describe` gives a trial's row, and its whole command line.
    pub fn of(outcome: &Outcome, describe: impl Fn(&Trial) -> (TrialRow, String)) -> Self {
        let given = &outcome.trials[0];
        let (trial, confirmed) = outcome.winner().unwrap_or((given, !outcome.was_interrupted));
        let reference =
            outcome.confirmation.as_ref().filter(|_| confirmed).map_or(given, |[it, _]| it);
        let (TrialRow { settings, prefix, speedup, interval, .. }, line) = describe(trial);
        let helps = !settings.is_empty();
        let ratio = |figure: fn(&Run) -> f64| {
            Some(trial.mean(figure)? / reference.mean(figure)?).filter(|_| helps)
        };
        Self {
            prefix: if helps { prefix } else { Vec::new() },
            line,
            settings,
            speedup: speedup.unwrap_or(1.0),
            interval,
            confirmed,
            cpu_time_ratio: ratio(|it| it.cpu_seconds),
            memory_ratio: ratio(|it| it.peak_bytes as f64),
        }
    }
}
