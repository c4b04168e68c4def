//! The result of `eaves model`, which is also its JSON form.

use std::collections::BTreeMap;

use eaves_model::ecm::Ecm;
use eaves_model::energy::Energy;
use eaves_model::harness::Timing;
use eaves_model::incore::InCore;
use eaves_model::roofline::Roof;
use eaves_model::team::Team;
use eaves_model::traffic::{Condition, Lines};
use eaves_model::{Work, scaling};
use indexmap::IndexMap;
use serde::Serialize;

use super::program::Program;
use super::setting::Setting;
use super::words;

/// By link, from `L1-L2` on.
pub type ByLink<T> = IndexMap<String, T>;

#[derive(Serialize)]
pub struct Modelled {
    pub machine: Machine,
    pub loops: Vec<Predicted>,
    pub skipped: Vec<Skipped>,
    pub sweep: Option<Swept>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub shows_assembly: bool,
    #[serde(skip)]
    pub shows_energy: bool,
}

#[derive(Serialize)]
pub struct Machine {
    pub name: String,
    pub origin: String,
    pub clock_hertz: f64,
    pub line_bytes: u64,
    /// From L1 to memory.
    pub levels: Vec<String>,
    pub node_cores: u32,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub file: String,
    pub function: String,
    pub loop_line: u32,
    /// Of what cannot be modelled.
    pub line: u32,
    pub cause: String,
    pub remedy: String,
}

#[derive(Serialize)]
pub struct Predicted {
    pub file: String,
    pub function: String,
    /// Of the outermost loop.
    pub line: u32,
    pub inner_line: u32,
    pub variables: Vec<String>,
    pub sizes: IndexMap<String, i64>,
    pub iterations: f64,
    pub unit_iterations: u32,
    pub flops_per_iteration: u32,
    pub work: Work,
    pub cores: u32,
    #[serde(skip)]
    pub team: Team,
    pub lines: ByLink<f64>,
    pub traffic: ByLink<Lines>,
    pub layer_conditions: Vec<Condition>,
    pub in_core: Option<InCore>,
    pub ecm: Option<Ecm>,
    /// On `cores` cores.
    pub prediction: Option<Speed>,
    pub scaling: Vec<scaling::Point>,
    /// What keeps the most cores in `scaling` from all working.
    pub scaling_limit: Option<String>,
    pub saturation_cores: Option<u32>,
    pub roofline: Vec<Roof>,
    pub energy: Option<Energy>,
    pub bottleneck: Option<String>,
    pub validation: Option<Validation>,
    /// For each field that is null, the cause and any remedy.
    pub unavailable: BTreeMap<&'static str, String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Speed {
    /// For one unit of work, by all cores together.
    pub cycles: f64,
    pub iterations_per_second: f64,
    pub flops_per_second: f64,
    /// For one run of the nest.
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Validation {
    pub cpus: Vec<u32>,
    pub timed: Timed,
    pub note: Option<&'static str>,
    /// At the measured clock.
    pub predicted: Option<Speed>,
    pub measured: Speed,
    /// Of the predicted time, as a share of the measured one.
    pub error: Option<f64>,
    pub timing: Timing,
    pub counted: ByLink<Counted>,
}

/// The code that was both measured and predicted.
#[derive(Serialize)]
pub struct Timed {
    pub code: TimedCode,
    /// As a phrase, with the compiler and its flags.
    pub about: String,
    /// How it differs from the loop that the user's build has, if it does or may.
    pub difference: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TimedCode {
    /// The user's own function.
    Function,
    /// The nest as a procedure of its own.
    Copy,
}

#[derive(Serialize)]
pub struct Counted {
    pub lines: Option<f64>,
    pub origin: String,
    pub cause: Option<String>,
}

#[derive(Serialize)]
pub struct Swept {
    pub name: String,
    pub points: Vec<SweptPoint>,
}

#[derive(Serialize)]
pub struct SweptPoint {
    pub value: i64,
    pub lines: ByLink<f64>,
    pub traffic: ByLink<Lines>,
    pub prediction: Option<Speed>,
    pub validation: Option<Validation>,
}

impl Modelled {
    pub fn new(setting: &Setting, program: &Program, skipped: Vec<Skipped>) -> Self {
        let (processor, file) = (&setting.processor, &setting.processor.file);
        let machine = Machine {
            name: file.name.clone(),
            origin: file.origin.clone(),
            clock_hertz: setting.clock_hertz,
            line_bytes: processor.line_bytes,
            levels: file.levels().map(|level| level.to_string()).collect(),
            node_cores: file.node_cores(),
            notes: [&file.notes[..], &processor.notes].concat(),
        };
        let warnings = [setting.warnings.clone(), program.warnings()].concat();
        Self {
            machine,
            loops: Vec::new(),
            skipped,
            sweep: None,
            warnings,
            shows_assembly: setting.args.asm,
            shows_energy: setting.args.energy,
        }
    }

    /// Adds one for each loop whose measurement may not be of the user's build.
    pub fn warn_of_differences(&mut self) {
        for predicted in &self.loops {
            let swept = self.sweep.iter().flat_map(|it| &it.points).map(|it| &it.validation);
            let mut all = swept.chain([&predicted.validation]).flatten();
            let difference = all.find_map(|it| it.timed.difference.as_ref());
            self.warnings.extend(difference.map(|it| format!("{}: {it}", words::title(predicted))));
        }
    }
}

impl Predicted {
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
