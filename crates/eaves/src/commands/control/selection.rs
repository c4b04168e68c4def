//! The arguments that select a machine to inspect, and some of its CPUs.

use std::path::{Path, PathBuf};

use eaves_topo::{IdSet, Machine, Root};

use crate::mistakes::UsageError;
use crate::output::print_warnings;

/// Only commands that change nothing take these arguments.
#[derive(clap::Args)]
pub struct RootArgs {
    /// Inspect a directory that holds copies of sys/ and proc/
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl RootArgs {
    pub fn path(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    pub fn open(&self) -> anyhow::Result<Root> {
        Ok(self.path().map(Root::open).transpose()?.unwrap_or_else(Root::live))
    }
}

/// The CPUs that `-C` selects, or `None` without it.
pub fn chosen_cpus(machine: &Machine, expression: Option<&str>) -> anyhow::Result<Option<IdSet>> {
    let Some(expression) = expression else { return Ok(None) };
    let selection = machine.select(expression).map_err(|error| UsageError(error.to_string()))?;
    print_warnings(&selection.warnings);
    Ok(Some(selection.cpus.into_iter().collect()))
}
