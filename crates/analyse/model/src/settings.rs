//! What a prediction is made for: the source file, the machine, the compiler and the methods.

use std::path::PathBuf;

use eaves_ecm::Processor;

use crate::define::Define;
use crate::toolchain::Toolchain;

/// A source file, and the options that select its loops and set their sizes.
#[derive(Debug, Clone)]
pub struct Input {
    pub file: PathBuf,
    /// The contents of the file.
    pub text: String,
    /// Selects only the loops of this function.
    pub function: Option<String>,
    /// Selects only the nest around this line.
    pub line: Option<u32>,
    pub defines: Vec<Define>,
    pub include_directories: Vec<PathBuf>,
}

/// How the in-core time is found.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum InCoreMethod {
    /// With llvm-mca or the model of the core if either works, and otherwise from operation counts.
    #[default]
    Automatic,
    /// The user gives the cycles per unit of work.
    Given {
        overlap: f64,
        non_overlap: f64,
    },
    Counts,
    /// With llvm-mca. It is an error if that does not work.
    LlvmMca,
}

/// A range of sizes or core counts over which one nest is predicted.
#[derive(Debug, Clone, PartialEq)]
pub struct Sweep {
    pub variable: SweepVariable,
    /// The values in ascending order. There is at least one.
    pub values: Vec<i64>,
}

/// What a sweep varies.
#[derive(Debug, Clone, PartialEq)]
pub enum SweepVariable {
    Cores,
    /// The names of the sizes, which all take the same value.
    Sizes(Vec<String>),
}

impl Sweep {
    /// The sizes that are varied. A sweep over cores has none.
    pub fn sizes(&self) -> &[String] {
        match &self.variable {
            SweepVariable::Cores => &[],
            SweepVariable::Sizes(names) => names,
        }
    }

    /// The name of the variable in the report, such as `cores` or `N,M`.
    pub fn name(&self) -> String {
        match &self.variable {
            SweepVariable::Cores => "cores".into(),
            SweepVariable::Sizes(names) => names.join(","),
        }
    }

    pub fn largest(&self) -> Option<i64> {
        self.values.last().copied()
    }
}

/// Everything that a prediction depends on.
pub struct Settings<'a> {
    pub input: &'a Input,
    pub processor: Processor,
    pub clock_hertz: f64,
    /// The number of cores that share the loop, unless a sweep varies it.
    pub cores: u32,
    /// The largest core count of any point that is asked for.
    pub max_cores: u32,
    pub toolchain: Toolchain,
    /// The directory of `eaves.h`, so that a program with markers compiles.
    pub own_headers: Option<PathBuf>,
    pub in_core: InCoreMethod,
    /// Whether the traffic comes from the cache simulator instead of from layer conditions.
    pub simulate: bool,
    /// Whether the arrays lie on small pages.
    pub has_small_pages: bool,
    pub sweep: Option<&'a Sweep>,
}
