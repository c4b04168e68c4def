//! The placement options that `pin`, `stat` and `report` share.

mod audit;
mod companion;

use eaves_pin::{MemoryPolicy, Plan, Request, SkipMask};

pub use audit::{audit_rows, audit_text};
pub use companion::Placement;

#[derive(clap::Args)]
#[command(next_help_heading = "Placement")]
pub struct PlacementArgs {
    /// The CPUs for the threads, in order: 0-3, S0:0-3, cores, M:scatter (see `eaves cpus --help`)
    #[arg(short = 'C', short_alias = 'c', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// Where pages go: first-touch, interleave[:NODES] or bind[:NODES]; by default the CPUs' nodes
    #[arg(long, value_name = "POLICY", requires = "cpus")]
    memory: Option<MemoryPolicy>,
    /// Give no CPU to the threads whose bits are set: 0x3 is the first two that a process starts
    #[arg(short, long, value_name = "MASK", requires = "cpus")]
    skip: Option<SkipMask>,
    /// The CPUs for helper and skipped threads [default: any of -C]
    #[arg(long, value_name = "EXPR", requires = "cpus")]
    helpers: Option<String>,
    /// Leave the main thread all the CPUs, for a program that counts those in its affinity mask
    #[arg(long, requires = "cpus")]
    float_main: bool,
    /// Report who started each thread, where it ran, how busy it was, and where the pages lay
    #[arg(long, requires = "cpus")]
    audit: bool,
}

impl PlacementArgs {
    /// `None` without `-C`.
    pub fn plan(&self) -> anyhow::Result<Option<Plan>> {
        let Some(cpus) = self.cpus.clone() else { return Ok(None) };
        Ok(Some(Plan::new(Request {
            cpus,
            helpers: self.helpers.clone(),
            skip: self.skip.clone().unwrap_or_default(),
            memory: self.memory.clone(),
            float_main: self.float_main,
            audit: self.audit,
        })?))
    }

    pub fn is_audited(&self) -> bool {
        self.audit
    }

    /// For a report that was asked for by its form alone, as with `pin --json`.
    pub fn with_audit(self, audit: bool) -> Self {
        Self { audit: self.audit || audit, ..self }
    }
}
