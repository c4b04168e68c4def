//! The placement options that `pin` and `stat` share.

use eaves_pin::Plan;
use eaves_topo::Root;

#[derive(clap::Args)]
#[command(next_help_heading = "Placement")]
pub struct PlacementArgs {
    /// The CPUs for the threads, in order: 0-3, S0:0-3, cores, M:scatter (see `eaves cpus --help`)
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
}

impl PlacementArgs {
    /// `None` without `-C`.
    pub fn plan(&self) -> anyhow::Result<Option<Plan>> {
        let Some(expression) = &self.cpus else { return Ok(None) };
        Ok(Some(Plan::new(eaves_topo::select(expression, &Root::live())?)))
    }
}
