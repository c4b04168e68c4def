//! The result of `eaves model`, which is also its JSON document.

use std::collections::BTreeMap;

use eaves_ecm::{ByLink, Ecm, LinkTraffic, Processor};
use eaves_result::{Level, Origin, Problem};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::energy::Energy;
use crate::harness::Timing;
use crate::incore::InCore;
use crate::roofline::Roof;
use crate::scaling::ScalingPoint;
use crate::team::Team;
use crate::traffic::LayerCondition;
use crate::work::Work;

/// The predictions for the loops of one source file.
#[derive(Serialize, JsonSchema)]
pub struct ModelReport {
    pub machine: Machine,
    pub loops: Vec<Prediction>,
    /// The loops that cannot be modelled.
    pub skipped: Vec<SkippedLoop>,
    /// The refused loops that `--report` has found in a saved report.
    #[serde(default)]
    pub measured: Vec<MeasuredNest>,
    /// The sums for each function. With `--line` or `--sweep` there are none.
    #[serde(default)]
    pub functions: Vec<FunctionTotal>,
    pub sweep: Option<SweepResult>,
    pub warnings: Vec<String>,
}

/// The predicted time of one call of a function, without the code outside its loops.
#[derive(Serialize, JsonSchema)]
pub struct FunctionTotal {
    pub file: String,
    pub function: String,
    /// The number of its nests that were modelled.
    pub nests: usize,
    pub seconds: Option<f64>,
    /// Why `seconds` is null, with the remedy.
    pub unavailable: Option<String>,
}

/// A nest of a saved report. Its times are for the whole run.
#[derive(Serialize, JsonSchema)]
pub struct MeasuredNest {
    pub file: String,
    pub function: String,
    pub line: u32,
    pub seconds: Option<f64>,
    /// The time that the model gives for its machine code and its simulated traffic.
    pub predicted_seconds: Option<f64>,
    /// Why `predicted_seconds` is null, with the remedy.
    pub unavailable: Option<String>,
    /// The parts of `seconds`, as the report has them.
    pub ecm: IndexMap<String, f64>,
    pub verdicts: Vec<String>,
}

/// The machine that the predictions are for.
#[derive(Serialize, JsonSchema)]
pub struct Machine {
    pub name: String,
    /// Where the machine file's figures came from.
    pub origin: String,
    pub clock_hertz: f64,
    pub line_bytes: u64,
    /// The levels of the memory hierarchy, from L1 to memory.
    pub levels: Vec<Level>,
    /// The number of cores in one NUMA node.
    pub node_cores: u32,
    pub notes: Vec<String>,
}

/// A loop that cannot be modelled.
#[derive(Serialize, JsonSchema)]
pub struct SkippedLoop {
    pub file: String,
    pub function: String,
    /// The line of the innermost loop.
    pub loop_line: u32,
    /// The line of the outermost loop around it.
    #[serde(skip)]
    pub outer_line: u32,
    /// The line of the construct that cannot be modelled.
    pub line: u32,
    #[serde(flatten)]
    pub problem: Problem,
}

/// The prediction for one loop nest.
#[derive(Serialize, JsonSchema)]
pub struct Prediction {
    pub file: String,
    /// The enclosing function. It is empty for statements outside any function.
    pub function: String,
    /// The line of the outermost loop.
    pub line: u32,
    /// The line of the innermost loop.
    pub inner_line: u32,
    /// The loop variables, the outermost first.
    pub variables: Vec<String>,
    pub sizes: IndexMap<String, i64>,
    /// The iterations of the innermost loop in one run of the nest.
    pub iterations: f64,
    /// How often outer loops repeat the nest in one call of its function, if that is known.
    #[serde(default)]
    pub repetitions: Option<f64>,
    /// The unit of work: the number of iterations that fill one cache line.
    pub unit_iterations: u32,
    pub flops_per_iteration: u32,
    pub work: Work,
    pub cores: u32,
    #[serde(skip)]
    pub team: Team,
    /// The cache lines per unit of work on each link, such as L1-L2.
    pub lines: ByLink<f64>,
    /// The parts of `lines`.
    pub traffic: ByLink<LinkTraffic>,
    pub layer_conditions: Vec<LayerCondition>,
    pub in_core: Option<InCore>,
    pub ecm: Option<Ecm>,
    /// The predicted speed on `cores` cores.
    pub prediction: Option<Speed>,
    pub scaling: Vec<ScalingPoint>,
    /// Why not all cores work all the time, at the largest core count in `scaling`.
    pub scaling_limit: Option<String>,
    /// The smallest number of cores that saturates the memory bandwidth.
    pub saturation_cores: Option<u32>,
    /// The ceilings of the Roofline model, the lowest first.
    pub roofline: Vec<Roof>,
    pub energy: Option<Energy>,
    /// A sentence that names what limits the speed.
    pub bottleneck: Option<String>,
    pub validation: Option<Validation>,
    /// For each field that is null, the cause and any remedy.
    #[schemars(with = "BTreeMap<String, String>")]
    pub unavailable: BTreeMap<OptionalField, String>,
    /// The assumptions that were made, and the effects that the models leave out.
    pub notes: Vec<String>,
}

/// A field of a [`Prediction`] whose absence needs an explanation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OptionalField {
    Ecm,
    Energy,
    InCore,
    SaturationCores,
}

/// One speed in several units.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Speed {
    /// The cycles per unit of work, with all cores working together.
    pub cycles: f64,
    pub iterations_per_second: f64,
    pub flops_per_second: f64,
    /// The time of one run of the nest.
    pub seconds: f64,
}

/// A measurement of the nest, and the prediction for the code that was measured.
#[derive(Serialize, JsonSchema)]
pub struct Validation {
    pub cpus: Vec<u32>,
    #[serde(default)]
    pub timed: TimedCode,
    pub note: Option<&'static str>,
    /// The prediction at the measured clock.
    pub predicted: Option<Speed>,
    pub measured: Speed,
    /// The error of the predicted time, as a fraction of the measured time.
    pub error: Option<f64>,
    pub timing: Timing,
    /// The traffic that was counted on each link. It is empty with `--time-only`.
    pub counted: ByLink<CountedTraffic>,
}

/// The code that was both measured and predicted.
#[derive(Default, Serialize, JsonSchema)]
pub struct TimedCode {
    pub code: TimedCodeKind,
    /// A phrase that describes the code, with the compiler and its flags.
    pub about: String,
    /// How the code differs from the loop in the user's build, if it does or may.
    pub difference: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimedCodeKind {
    /// The user's own function.
    Function,
    /// A copy of the nest as a standalone procedure.
    #[default]
    Copy,
}

/// The traffic that was counted on one link while the nest ran.
#[derive(Serialize, JsonSchema)]
pub struct CountedTraffic {
    /// The cache lines per unit of work.
    pub lines: Option<f64>,
    pub origin: Origin,
    /// Why there is no count, with any remedy.
    pub cause: Option<String>,
}

/// The predictions for one nest over a range of sizes or core counts.
#[derive(Serialize, JsonSchema)]
pub struct SweepResult {
    /// The name of the size that varies, or `cores`.
    pub name: String,
    #[serde(skip)]
    pub is_over_cores: bool,
    pub points: Vec<SweepPoint>,
}

/// The prediction at one value of a sweep.
#[derive(Serialize, JsonSchema)]
pub struct SweepPoint {
    pub value: i64,
    /// The cache lines per unit of work on each link, such as L1-L2.
    pub lines: ByLink<f64>,
    /// The parts of `lines`.
    pub traffic: ByLink<LinkTraffic>,
    pub prediction: Option<Speed>,
    pub validation: Option<Validation>,
}

impl Machine {
    pub fn new(processor: &Processor, clock_hertz: f64) -> Self {
        let file = &processor.file;
        Self {
            name: file.name.clone(),
            origin: file.origin.clone(),
            clock_hertz,
            line_bytes: processor.line_bytes,
            levels: file.levels().collect(),
            node_cores: file.node_cores(),
            notes: [&file.notes[..], &processor.notes].concat(),
        }
    }
}

impl ModelReport {
    /// Adds a warning for each loop whose timed code may differ from the user's build.
    pub fn warn_of_differences(&mut self) {
        for predicted in &self.loops {
            let swept = self.sweep.iter().flat_map(|it| &it.points).map(|it| &it.validation);
            let mut all = swept.chain([&predicted.validation]).flatten();
            let difference = all.find_map(|it| it.timed.difference.as_ref());
            self.warnings.extend(difference.map(|it| format!("{}: {it}", predicted.title())));
        }
    }
}

impl CountedTraffic {
    pub fn unavailable(cause: String) -> Self {
        Self { lines: None, origin: Origin::Unavailable, cause: Some(cause) }
    }
}

impl Prediction {
    /// The place of the nest, such as `solver.c:12, in relax`.
    pub fn title(&self) -> String {
        match self.function.as_str() {
            "" => format!("{}:{}", self.file, self.line),
            function => format!("{}:{}, in {function}", self.file, self.line),
        }
    }

    /// The number of units of work in one run of the nest.
    pub fn units(&self) -> f64 {
        self.iterations / f64::from(self.unit_iterations)
    }

    pub(crate) fn set_unavailable(&mut self, field: OptionalField, cause: impl Into<String>) {
        self.unavailable.insert(field, cause.into());
    }

    /// Converts cycles per unit of work into the other units of speed.
    pub fn speed(&self, cycles: f64, clock_hertz: f64) -> Speed {
        let iterations_per_second = f64::from(self.unit_iterations) * clock_hertz / cycles;
        let flops_per_second = iterations_per_second * self.work.all_flops();
        Speed {
            cycles,
            iterations_per_second,
            flops_per_second,
            seconds: self.iterations / iterations_per_second,
        }
    }
}
