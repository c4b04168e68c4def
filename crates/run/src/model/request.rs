//! What a caller asks `eaves model` to do.

use std::path::PathBuf;
use std::time::Duration;

use eaves_machine::MachineFile;
use eaves_model::settings::{InCoreMethod, Input, Sweep};

/// The source file to model, and the machine, compiler and methods to model it with.
pub struct Request {
    pub input: Input,
    /// A machine file, or the name of a bundled one. The default is this host's.
    pub machine: Option<PathBuf>,
    /// A saved report, for the loops that cannot be modelled from their source.
    pub report: Option<PathBuf>,
    /// The number of cores that share each loop.
    pub cores: u32,
    /// The default is the machine file's clock.
    pub clock_hertz: Option<f64>,
    pub in_core: InCoreMethod,
    /// Whether the traffic comes from the cache simulator instead of from layer conditions.
    pub simulate: bool,
    /// The compiler's command. The default is `$CC` or `$FC`.
    pub compiler: Option<Vec<String>>,
    /// The compiler's flags. The default optimises for the machine's processor.
    pub flags: Option<Vec<String>>,
    pub sweep: Option<Sweep>,
    pub measuring: Measuring,
    /// Whether a measurement counts the traffic in a second run.
    pub counts_traffic: bool,
}

/// When the loops are also run and timed.
#[derive(Clone, Copy)]
pub enum Measuring {
    Always,
    /// Only in a sweep for which no machine file is named.
    SweepsOnThisHost,
    Never,
}

impl Request {
    pub(super) fn measures(&self) -> bool {
        match self.measuring {
            Measuring::Always => true,
            Measuring::SweepsOnThisHost => self.sweep.is_some() && self.machine.is_none(),
            Measuring::Never => false,
        }
    }
}

/// The steps that the caller provides, because they show something to the user while they run.
pub struct Hooks<'a> {
    /// Returns this host's machine file. Its ceilings for the given number of cores must have been
    /// checked within the given time.
    pub host_machine: &'a dyn Fn(u32, Duration) -> anyhow::Result<MachineFile>,
    /// Is called before each point of a sweep.
    pub progress: &'a dyn Fn(Progress),
}

/// How far a sweep has got.
pub struct Progress<'a> {
    /// The name of the variable that is swept.
    pub name: &'a str,
    pub done: usize,
    pub total: usize,
}
