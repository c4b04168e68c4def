//! Compiles a loop nest to assembly, either within the user's file or as a standalone copy.

use std::ops::RangeInclusive;
use std::path::Path;

use eaves_source::kernel::extract;
use eaves_source::{Language, Nest};

use crate::assembly::{self, CompiledLoop, LoopError};
use crate::tool::{self, ToolError};
use crate::toolchain::Toolchain;
use crate::work::Work;

/// With a section for each function, the linker can drop the functions that are not timed.
const LISTING_FLAGS: [&str; 6] = ["-g1", "-ffunction-sections", "-fdata-sections", "-S", "-o", "-"];

/// Why the compiled form of a loop is unknown.
#[derive(Debug, Clone, thiserror::Error)]
pub enum CodeError {
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error(transparent)]
    Loop(#[from] LoopError),
    #[error("the value of {size} may select among several versions of the loop at run time")]
    Multiversioned { size: String },
    #[error("the source sets {size} to a value that -D cannot override")]
    FixedSize { size: String },
}

/// An assembly listing, with the source lines of the innermost loop.
#[derive(Clone)]
pub struct CompiledCode {
    pub(crate) listing: String,
    file: String,
    lines: RangeInclusive<u32>,
    pub(crate) toolchain: Toolchain,
    /// A noun phrase for what was compiled, such as "the file".
    subject: String,
}

/// Compiles a whole file to assembly with line information. `text` replaces the file's contents.
pub fn listing(
    toolchain: &Toolchain,
    path: &Path,
    text: Option<&str>,
    arguments: &[String],
) -> Result<String, ToolError> {
    let scratch = tool::scratch()?;
    let mut command = toolchain.command(scratch.path());
    // A name that starts with a dash must not be taken for an option.
    let mut path = Path::new(".").join(path);
    if let Some(text) = text {
        command.arg("-I").args(path.parent());
        path = scratch.path().join(path.file_name().unwrap_or_default());
        tool::write(&path, text)?;
    }
    tool::run(command.args(arguments).arg(path).args(LISTING_FLAGS))
}

/// The symbol that follows a directive such as `.globl` in a line.
fn symbol_after<'a>(directive: &str, line: &'a str) -> Option<&'a str> {
    line.trim_start().strip_prefix(directive)?.split_whitespace().next()?.split(',').next()
}

impl CompiledCode {
    /// Locates a nest in the listing of the user's build. `file` holds the loop, and may be a header.
    pub fn in_file(listing: &str, file: &Path, nest: &Nest, toolchain: &Toolchain) -> Self {
        Self {
            listing: listing.to_owned(),
            file: file.file_name().unwrap_or_default().to_string_lossy().into(),
            lines: nest.inner().line..=nest.inner().last_line,
            toolchain: toolchain.clone(),
            subject: "the file".into(),
        }
    }

    /// Compiles the nest as a standalone procedure. Its sizes are constants, so the compiler may
    /// unroll it fully and leave no loop to analyse. It is then compiled again without unrolling.
    pub fn copy(nest: &Nest, work: &Work, toolchain: &Toolchain) -> Result<Self, ToolError> {
        let usual = Self::of_kernel(nest, toolchain, &[])?;
        if usual.main_loop(nest, work).is_ok() {
            return Ok(usual);
        }
        let rolled = Self::of_kernel(
            nest,
            toolchain,
            &["--param=max-completely-peel-times=1", "-fno-unroll-loops"],
        );
        Ok(rolled.ok().filter(|it| it.main_loop(nest, work).is_ok()).unwrap_or(usual))
    }

    fn of_kernel(
        nest: &Nest,
        toolchain: &Toolchain,
        more_flags: &[&str],
    ) -> Result<Self, ToolError> {
        let mut toolchain = toolchain.clone();
        toolchain.flags.extend(more_flags.iter().map(|it| it.to_string()));
        let (scratch, kernel) = (tool::scratch()?, extract(nest, toolchain.language));
        let (mut command, file) = toolchain.command_for(&kernel, scratch.path())?;
        Ok(Self {
            listing: tool::run(command.arg("-fPIC").args(LISTING_FLAGS))?,
            file: file.into(),
            lines: kernel.inner_lines,
            toolchain,
            subject: "a copy of the nest".into(),
        })
    }

    /// Compiles a standalone copy with vectorisation turned off.
    pub fn scalar_copy(nest: &Nest, toolchain: &Toolchain) -> Result<Self, ToolError> {
        let mut nest = nest.clone();
        nest.loops.iter_mut().for_each(|it| it.pragmas.retain(|it| it.contains("unroll")));
        Self::of_kernel(&nest, toolchain, &["-fno-tree-vectorize", "-fno-tree-slp-vectorize"])
    }

    /// The symbol by which other files call a function.
    pub fn symbol_of(&self, function: &str) -> Option<String> {
        let is_it = |symbol: &&str| match self.toolchain.language {
            Language::C => *symbol == function,
            _ => symbol.rsplit("_MOD_").next().map(|it| it.trim_end_matches('_')) == Some(function),
        };
        let exported = self
            .listing
            .lines()
            .filter_map(|it| symbol_after(".globl", it).or(symbol_after(".global", it)));
        match exported.filter(is_it).collect::<Vec<_>>()[..] {
            [only] => Some(only.to_owned()),
            _ => None,
        }
    }

    /// Keeps only one function and its OpenMP regions, and drops the callers that inlined it.
    pub fn of_function(&self, name: &str, symbol: &str) -> Self {
        let mut is_within = false;
        let is_kept = |line: &&str| {
            if let Some(next) = symbol_after(".type", line).filter(|_| line.contains("function")) {
                is_within =
                    next.split('.').next() == Some(symbol) || next.starts_with(".omp_outlined");
            }
            is_within || symbol_after(".file", line).is_some()
        };
        let listing = self.listing.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect();
        Self { listing, subject: format!("the function {name}"), ..self.clone() }
    }

    /// Finds the compiled loop that does most of the nest's iterations.
    pub fn main_loop(&self, nest: &Nest, work: &Work) -> Result<CompiledLoop, LoopError> {
        let architecture = self.toolchain.architecture;
        assembly::main_loop(&self.listing, architecture, &self.file, &self.lines, nest, work)
    }

    /// A phrase such as "the file as `cc -O2` builds it".
    pub fn describe(&self) -> String {
        format!("{} as `{}` builds it", self.subject, self.toolchain.describe())
    }
}
