//! Chooses the code that `--validate` times, which is the closest to what the user's build runs.

use anyhow::{Context, anyhow, bail};
use eaves_model::assembly::{CompiledLoop, LoopError};
use eaves_model::code::CompiledCode;
use eaves_model::format::amount;
use eaves_model::harness::{Entry, Harness, Timing};
use eaves_model::program::{Program, SelectedNest};
use eaves_model::report::{TimedCode, TimedCodeKind};
use eaves_model::versions::loop_in_file;
use eaves_model::work::Work;
use eaves_source::{Language, Nest};
use eaves_text::counted;

use super::settings::command_from;

const SAMPLING_SECONDS: f64 = 0.3;
/// Two loops are alike if their instructions per iteration differ by no more than this factor.
const ALIKE: f64 = 1.2;

/// A nest that was built and timed.
pub struct TimedRun {
    pub code: CompiledCode,
    pub harness: Harness,
    pub timing: Timing,
    pub timed: TimedCode,
}

/// The features by which two compiled loops are compared.
struct LoopSummary {
    lanes: u32,
    instructions_per_iteration: f64,
    callee: Option<String>,
}

impl LoopSummary {
    fn of(found: &CompiledLoop, work: &Work) -> Self {
        Self {
            lanes: found.lanes(work.element_bytes),
            instructions_per_iteration: found.instructions.len() as f64
                / f64::from(found.iterations),
            callee: found.callee.clone(),
        }
    }

    fn has_same_kind(&self, other: &Self) -> bool {
        (self.lanes, &self.callee) == (other.lanes, &other.callee)
    }

    fn is_like(&self, other: &Self) -> bool {
        let ratio = self.instructions_per_iteration / other.instructions_per_iteration;
        self.has_same_kind(other) && (1.0 / ALIKE..=ALIKE).contains(&ratio)
    }

    fn describe(&self) -> String {
        let width = match self.lanes {
            1 => "is scalar".to_owned(),
            lanes => {
                format!("is vectorised with {} per vector", counted(lanes as usize, "element"))
            }
        };
        let call =
            self.callee.as_ref().map_or(String::new(), |name| format!(" and a call to {name}"));
        let instructions = amount(self.instructions_per_iteration);
        format!("{width}, with {instructions} instructions{call} per iteration")
    }
}

/// Builds and times the candidates for one nest.
struct Builder<'a> {
    program: &'a Program<'a>,
    nest: &'a Nest,
    work: Work,
    cpus: &'a [u32],
}

impl Builder<'_> {
    fn summarise(&self, code: &CompiledCode) -> Result<LoopSummary, LoopError> {
        Ok(LoopSummary::of(&code.main_loop(self.nest, &self.work)?, &self.work))
    }

    fn time(&self, code: &CompiledCode, entry: &Entry) -> anyhow::Result<(Harness, Timing)> {
        let settings = self.program.settings;
        let c_compiler = match settings.toolchain.language {
            Language::C => settings.toolchain.compiler.clone(),
            _ => command_from("CC", "cc"),
        };
        let sdk = eaves_marker::SDK.unpack()?;
        let line_bytes = settings.processor.line_bytes;
        let harness = Harness::build(self.nest, code, entry, &c_compiler, &sdk, line_bytes)?;
        let timing = harness.time(self.cpus, SAMPLING_SECONDS)?;
        Ok((harness, timing))
    }

    /// Times the user's own function, from the listing of its `file`. The error says why that is not possible.
    fn function(
        &self,
        name: &str,
        file: &CompiledCode,
        built: &LoopSummary,
    ) -> anyhow::Result<TimedRun> {
        if self.program.settings.max_cores > 1 {
            bail!("several cores share the loop");
        }
        let call = self.nest.call.as_ref().map_err(|what| anyhow!("{name} {what}"))?;
        let symbol =
            file.symbol_of(name).with_context(|| format!("{name} is private to its file"))?;
        let code = file.of_function(name, &symbol);
        if !self.summarise(&code).is_ok_and(|own| own.has_same_kind(built)) {
            bail!("{name} is compiled differently where it is inlined");
        }
        let (harness, timing) = self
            .time(file, &Entry::Function { call, symbol: &symbol })
            .map_err(|why| anyhow!("{name} does not run by itself ({why})"))?;
        let timed =
            TimedCode { code: TimedCodeKind::Function, about: code.describe(), difference: None };
        Ok(TimedRun { code, harness, timing, timed })
    }

    /// Compiles a copy of the nest. It is kept scalar if the loop in the user's build is scalar.
    fn copy(&self, built: Option<&LoopSummary>) -> anyhow::Result<CompiledCode> {
        let toolchain = &self.program.settings.toolchain;
        let usual = CompiledCode::copy(self.nest, &self.work, toolchain)?;
        let is_vectorised = |code: &CompiledCode| self.summarise(code).is_ok_and(|it| it.lanes > 1);
        if built.is_some_and(|it| it.lanes == 1) && is_vectorised(&usual) {
            let scalar = CompiledCode::scalar_copy(self.nest, toolchain).ok();
            return Ok(scalar.filter(|it| !is_vectorised(it)).unwrap_or(usual));
        }
        Ok(usual)
    }
}

impl TimedRun {
    /// Times the nest with one thread on each CPU: in the user's function if possible, or else as a copy.
    pub fn time(program: &Program, selected: &SelectedNest, cpus: &[u32]) -> anyhow::Result<Self> {
        let (nest, name) = (&selected.nest, selected.function.name);
        let work = Work::of(nest, program.settings.processor.line_bytes);
        let builder = Builder { program, nest, work, cpus };
        let as_copy = |code: CompiledCode, about: String, difference| {
            let (harness, timing) = builder.time(&code, &Entry::Copy)?;
            Ok(Self {
                code,
                harness,
                timing,
                timed: TimedCode { code: TimedCodeKind::Copy, about, difference },
            })
        };
        // Statements outside any function have no build of their own.
        if name.is_empty() {
            let code = builder.copy(None)?;
            return as_copy(code.clone(), code.describe(), None);
        }
        let (file, built) = match loop_in_file(program, selected, &builder.work) {
            Ok((file, found)) => (file, LoopSummary::of(&found, &builder.work)),
            Err(why) => {
                let code = builder.copy(None)?;
                let difference = format!(
                    "your build may differ from the copy that was timed, since in the file {why}"
                );
                return as_copy(code.clone(), code.describe(), Some(difference));
            }
        };
        builder.function(name, &file, &built).or_else(|why| {
            let code = builder.copy(Some(&built))?;
            let about = format!("{}, since {why}", code.describe());
let own = match builder.summarise(&code) {
                Ok(own) if own.is_like(&built) => {
                    let about = format!("{about}. Like the loop in the file, it {}", own.describe());
                    return as_copy(code, about, None);
                }
                Ok(own) => own.describe(),
                Err(_) => "has no such loop".into(),
            };
            let difference = format!(
"your build differs from the copy that was timed and predicted: its loop {}, and the copy {own}. Without --validate the prediction is for your build, and `eaves report` times your build",
                built.describe()
            );
            as_copy(code, about, Some(difference))
        })
    }
}
