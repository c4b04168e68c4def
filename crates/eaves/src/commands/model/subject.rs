//! Chooses the code that `--validate` times: the one nearest to what the user's build runs.

use eaves_model::Work;
use eaves_model::code::Code;
use eaves_model::harness::{Entry, Harness, Timing};
use eaves_model::incore::assembly::Loop;
use eaves_source::{Language, Nest};
use eaves_text::counted;

use super::program::{Chosen, Program};
use super::result::{Timed, TimedCode};
use super::setting::command_from;

const SECONDS: f64 = 0.3;
/// Two loops are alike if their instructions per iteration differ by no more than this factor.
const ALIKE: f64 = 1.2;

/// A nest that was built and timed.
pub struct Subject {
    pub code: Code,
    pub harness: Harness,
    pub timing: Timing,
    pub timed: Timed,
}

/// What tells two compiled loops apart.
struct Outline {
    lanes: u32,
    instructions_per_iteration: f64,
    callee: Option<String>,
}

impl Outline {
    fn of(found: &Loop, work: &Work) -> Self {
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
            lanes => format!("has vectors of {}", counted(lanes as usize, "element")),
        };
        let call =
            self.callee.as_ref().map_or(String::new(), |name| format!(" and a call to {name}"));
        let instructions = super::words::amount(self.instructions_per_iteration);
        format!("{width}, with {instructions} instructions{call} per iteration")
    }
}

struct Builder<'a> {
    program: &'a Program<'a>,
    nest: &'a Nest,
    work: Work,
    cpus: &'a [u32],
}

impl Builder<'_> {
    fn outline(&self, code: &Code) -> Result<Outline, String> {
        Ok(Outline::of(&code.main_loop(self.nest, &self.work)?, &self.work))
    }

    fn time(&self, code: &Code, entry: &Entry) -> Result<(Harness, Timing), String> {
        let setting = self.program.setting;
        let c_compiler = match setting.toolchain.language {
            Language::C => setting.toolchain.compiler.clone(),
            _ => command_from("CC", "cc"),
        };
        let sdk = eaves_marker::SDK.unpack().map_err(|error| error.to_string())?;
        let line_bytes = setting.processor.line_bytes;
        let harness = Harness::build(self.nest, code, entry, &c_compiler, &sdk, line_bytes)?;
        let timing = harness.time(self.cpus, SECONDS)?;
        Ok((harness, timing))
    }

    /// The user's own function, from the listing of its `file`. Fails with why it cannot be timed.
    fn function(&self, name: &str, file: &Code, built: &Outline) -> Result<Subject, String> {
        if self.program.setting.most_cores > 1 {
            return Err("several cores share the loop".into());
        }
        let call = self.nest.call.as_ref().map_err(|what| format!("{name} {what}"))?;
        let symbol = file.symbol_of(name).ok_or(format!("{name} is private to its file"))?;
        let code = file.of_function(name, &symbol);
        if !self.outline(&code).is_ok_and(|own| own.has_same_kind(built)) {
            return Err(format!("{name} is compiled in another way where it is called"));
        }
        let (harness, timing) = self
            .time(file, &Entry::Function { call, symbol: &symbol })
            .map_err(|why| format!("{name} does not run by itself ({why})"))?;
        let timed = Timed { code: TimedCode::Function, about: code.describe(), difference: None };
        Ok(Subject { code, harness, timing, timed })
    }

    /// A copy of the nest, made scalar where that brings it nearer to the loop that is `built`.
    fn copy(&self, built: Option<&Outline>) -> Result<Code, String> {
        let toolchain = &self.program.setting.toolchain;
        let usual = Code::copy(self.nest, &self.work, toolchain)?;
        let is_vectorised = |code: &Code| self.outline(code).is_ok_and(|it| it.lanes > 1);
        if built.is_some_and(|it| it.lanes == 1) && is_vectorised(&usual) {
            let scalar = Code::scalar_copy(self.nest, toolchain).ok();
            return Ok(scalar.filter(|it| !is_vectorised(it)).unwrap_or(usual));
        }
        Ok(usual)
    }
}

impl Subject {
    /// Times the nest with one thread on each CPU. Fails with the cause.
    pub fn time(program: &Program, chosen: &Chosen, cpus: &[u32]) -> Result<Self, String> {
        let (nest, name) = (&chosen.nest, chosen.function.name);
        let work = Work::of(nest, program.setting.processor.line_bytes);
        let builder = Builder { program, nest, work, cpus };
        let as_copy = |code: Code, about: String, difference| {
            let (harness, timing) = builder.time(&code, &Entry::Copy)?;
            Ok(Self {
                code,
                harness,
                timing,
                timed: Timed { code: TimedCode::Copy, about, difference },
            })
        };
        // Statements outside any function have no build of their own.
        if name.is_empty() {
            let code = builder.copy(None)?;
            return as_copy(code.clone(), code.describe(), None);
        }
        let (file, built) = match program.compiled_loop(chosen, &builder.work) {
            Ok((file, found)) => (file, Outline::of(&found, &builder.work)),
            Err(why) => {
                let code = builder.copy(None)?;
                let difference = format!(
                    "your build may differ from the copy that was timed, as in the file {why}"
                );
                return as_copy(code.clone(), code.describe(), Some(difference));
            }
        };
        builder.function(name, &file, &built).or_else(|why| {
            let code = builder.copy(Some(&built))?;
            let about = format!("{}, since {why}", code.describe());
            let own = match builder.outline(&code) {
                Ok(own) if own.is_like(&built) => {
                    let about = format!("{about}. Like the loop in the file, it {}", own.describe());
                    return as_copy(code, about, None);
                }
                Ok(own) => own.describe(),
                Err(_) => "has no such loop".into(),
            };
            let difference = format!(
                "your build differs from the copy that was timed and predicted: its loop {}, and the copy {own}. Without --validate the prediction is for your build, and `eaves report` times that",
                built.describe()
            );
            as_copy(code, about, Some(difference))
        })
    }
}
