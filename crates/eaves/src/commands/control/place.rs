//! Which machine a command looks at, and which of its CPUs.

use std::path::PathBuf;

use eaves_control::{Link, Privileged, Unlinked};
use eaves_topo::{IdSet, Machine, Root};

use crate::UsageError;
use crate::output::print_warnings;

/// Only for commands that change nothing.
#[derive(clap::Args)]
pub struct RootArgs {
    /// Look at a directory that holds copies of sys/ and proc/
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl RootArgs {
    pub fn is_given(&self) -> bool {
        self.root.is_some()
    }

    pub fn open(&self) -> anyhow::Result<(Root, Box<dyn Link>)> {
        Ok(match &self.root {
            Some(path) => (Root::open(path)?, Box::new(Unlinked)),
            None => (Root::live(), Box::new(Privileged::default())),
        })
    }
}

/// Those of `-C`, or `None` without it.
pub fn chosen_cpus(machine: &Machine, expression: Option<&str>) -> anyhow::Result<Option<IdSet>> {
    let Some(expression) = expression else { return Ok(None) };
    let selection = machine.select(expression).map_err(|error| UsageError(error.to_string()))?;
    print_warnings(&selection.warnings);
    Ok(Some(selection.cpus.into_iter().collect()))
}

pub fn sockets_of(machine: &Machine, cpus: &IdSet) -> IdSet {
    cpus.iter().filter_map(|cpu| machine.socket_of(cpu)).collect()
}
