//! The description of a LIKWID command: its name, flags, help text and entry point.

use std::ffi::OsString;
use std::path::Path;

use eaves_options::StatArgs;
use eaves_run::mpirun::DryRun;
use eaves_run::stat;

use crate::layout;
use crate::options::{COMMON, Flag, Options, Parsed, Syntax};

/// The LIKWID release whose flags and layouts the commands follow.
const LIKWID_VERSION: &str = "5.2.2";

/// Receives each interval of a timeline.
pub type IntervalSink = Box<dyn FnMut(stat::Interval<'_>) -> anyhow::Result<()> + Send>;

/// The two outputs that are in eaves's own layout. The `eaves` program supplies them.
pub struct Renderers {
    /// Runs a request as `eaves stat --plot` does, plotting the named figures. It returns the
    /// program's exit status.
    pub plot: fn(StatArgs, stat::Request, Vec<String>) -> anyhow::Result<u8>,
    /// Opens the file of `eaves stat --prometheus`, given its path and the measured command.
    pub prometheus: fn(&Path, &[OsString]) -> anyhow::Result<IntervalSink>,
    /// Prints a job's plan as `eaves mpirun --dry-run` does.
    pub dry_run: fn(&DryRun) -> anyhow::Result<()>,
}

pub struct Command {
    /// The name without `likwid-`.
    pub name: &'static str,
    pub about: &'static str,
    /// The flags other than `-h`, `-v` and `-V`. A flag with one of those names replaces it.
    pub flags: &'static [Flag],
    /// Whether a program and its arguments may follow the options.
    pub takes_program: bool,
    /// The entry point, which returns the exit status.
    pub run: fn(&Options, &Renderers) -> anyhow::Result<u8>,
}

impl Command {
    /// Parses the arguments, runs the command, and returns its exit status.
    pub fn execute(&self, arguments: &[OsString], renderers: &Renderers) -> anyhow::Result<u8> {
        let syntax = Syntax {
            flags: self.flags,
            takes_program: self.takes_program,
            // Only `likwid-bench` uses C's getopt.
            allows_attached_values: self.name == "bench",
        };
        match Options::parse(&syntax, arguments)? {
            Parsed::Help => layout::print(&self.help()).map(|()| 0),
            Parsed::Version => layout::print(&self.version()).map(|()| 0),
            Parsed::Run(options) => (self.run)(&options, renderers),
        }
    }

    fn version(&self) -> String {
        let (name, eaves_version) = (self.name, env!("CARGO_PKG_VERSION"));
        format!("likwid-{name} -- Version {LIKWID_VERSION} (eaves {eaves_version})\n")
    }

    pub fn help(&self) -> String {
        let is_replaced = |common: &Flag| self.flags.iter().any(|own| own.is(common.names[0]));
        let flags = COMMON.iter().filter(|common| !is_replaced(common)).chain(self.flags);
        let lines: String = flags.map(Flag::help_line).collect();
        format!("{}{}\n\nOptions:\n{lines}", self.version(), self.about)
    }
}
