//! A nest as a compiler built it: in the user's file, or as a copy by itself.

use std::ops::RangeInclusive;
use std::path::Path;

use eaves_source::lift::lift;
use eaves_source::{Language, Nest};

use crate::Work;
use crate::incore::assembly;
use crate::toolchain::{self, Toolchain};

/// With a section for each function, the linker can drop those that are not timed.
const TO_LISTING: [&str; 6] = ["-g1", "-ffunction-sections", "-fdata-sections", "-S", "-o", "-"];

/// An assembly listing, and where the innermost loop stands in its source.
#[derive(Clone)]
pub struct Code {
    pub(crate) listing: String,
    file: String,
    lines: RangeInclusive<u32>,
    pub(crate) toolchain: Toolchain,
    /// What was compiled, as a noun.
    what: String,
}

/// The assembly of a whole file, with its lines. `text` stands in for the file's own.
pub fn listing(
    toolchain: &Toolchain,
    path: &Path,
    text: Option<&str>,
    arguments: &[String],
) -> Result<String, String> {
    let scratch = toolchain::scratch()?;
    let mut command = toolchain.command(scratch.path());
    // A name that starts with a dash must not be taken for an option.
    let mut path = Path::new(".").join(path);
    if let Some(text) = text {
        command.arg("-I").args(path.parent());
        path = scratch.path().join(path.file_name().unwrap_or_default());
        toolchain::write(&path, text)?;
    }
    toolchain::run(command.args(arguments).arg(path).args(TO_LISTING))
}

/// The name that follows a directive such as `.globl` in a line.
fn named<'a>(directive: &str, line: &'a str) -> Option<&'a str> {
    line.trim_start().strip_prefix(directive)?.split_whitespace().next()?.split(',').next()
}

impl Code {
    /// The loop stands in `file`, which may be a header.
    pub fn in_file(listing: &str, file: &Path, nest: &Nest, toolchain: &Toolchain) -> Self {
        Self {
            listing: listing.to_owned(),
            file: file.file_name().unwrap_or_default().to_string_lossy().into(),
            lines: nest.inner().line..=nest.inner().last_line,
            toolchain: toolchain.clone(),
            what: "the file".into(),
        }
    }

    /// The nest as a procedure of its own. Its sizes are constants, so the compiler may leave no
    /// loop to analyse; it is then told not to unroll. Fails with the cause.
    pub fn copy(nest: &Nest, work: &Work, toolchain: &Toolchain) -> Result<Self, String> {
        let usual = Self::lifted(nest, toolchain, &[])?;
        if usual.main_loop(nest, work).is_ok() {
            return Ok(usual);
        }
        let rolled = Self::lifted(
            nest,
            toolchain,
            &["--param=max-completely-peel-times=1", "-fno-unroll-loops"],
        );
        Ok(rolled.ok().filter(|it| it.main_loop(nest, work).is_ok()).unwrap_or(usual))
    }

    fn lifted(nest: &Nest, toolchain: &Toolchain, more_flags: &[&str]) -> Result<Self, String> {
        let mut toolchain = toolchain.clone();
        toolchain.flags.extend(more_flags.iter().map(|it| it.to_string()));
        let (scratch, lifted) = (toolchain::scratch()?, lift(nest, toolchain.language));
        let (mut command, file) = toolchain.command_for(&lifted, scratch.path())?;
        Ok(Self {
            listing: toolchain::run(command.arg("-fPIC").args(TO_LISTING))?,
            file: file.into(),
            lines: lifted.inner_lines,
            toolchain,
            what: "a copy of the nest".into(),
        })
    }

    /// A copy that the compiler may not vectorise.
    pub fn scalar_copy(nest: &Nest, toolchain: &Toolchain) -> Result<Self, String> {
        let mut nest = nest.clone();
        nest.loops.iter_mut().for_each(|it| it.pragmas.retain(|it| it.contains("unroll")));
        Self::lifted(&nest, toolchain, &["-fno-tree-vectorize", "-fno-tree-slp-vectorize"])
    }

    /// The symbol by which other files call a function.
    pub fn symbol_of(&self, function: &str) -> Option<String> {
        let is_it = |symbol: &&str| match self.toolchain.language {
            Language::C => *symbol == function,
            _ => symbol.rsplit("_MOD_").next().map(|it| it.trim_end_matches('_')) == Some(function),
        };
        let exported =
            self.listing.lines().filter_map(|it| named(".globl", it).or(named(".global", it)));
        match exported.filter(is_it).collect::<Vec<_>>()[..] {
            [only] => Some(only.to_owned()),
            _ => None,
        }
    }

    /// Only a function and its OpenMP regions, without the callers into which it was inlined.
    pub fn of_function(&self, name: &str, symbol: &str) -> Self {
        let mut is_within = false;
        let is_kept = |line: &&str| {
            if let Some(next) = named(".type", line).filter(|_| line.contains("function")) {
                is_within =
                    next.split('.').next() == Some(symbol) || next.starts_with(".omp_outlined");
            }
            is_within || named(".file", line).is_some()
        };
        let listing = self.listing.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect();
        Self { listing, what: format!("the function {name}"), ..self.clone() }
    }

    /// Fails with the cause.
    pub fn main_loop(&self, nest: &Nest, work: &Work) -> Result<assembly::Loop, String> {
        let architecture = self.toolchain.architecture;
        assembly::main_loop(&self.listing, architecture, &self.file, &self.lines, nest, work)
    }

    /// Such as "the file as `cc -O2` builds it".
    pub fn describe(&self) -> String {
        format!("{} as `{}` builds it", self.what, self.toolchain.describe())
    }
}
