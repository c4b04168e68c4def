//! The placement options that `pin`, `stat` and `report` share.

use eaves_pin::{MemoryPolicy, Plan, SkipMask};
use eaves_run::placement::{Parsed, PlacementRequest, RANK_CPUS};
use eaves_run::{Warn, rank};

#[derive(clap::Args)]
#[command(next_help_heading = "Placement")]
pub struct PlacementArgs {
    /// The CPUs for the threads, in order: 0-3, S0:0-3, cores, M:scatter (see `eaves cpus --help`)
    #[arg(short = 'C', short_alias = 'c', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// Where pages go: first-touch, interleave[:NODES] or bind[:NODES]; by default the CPUs' nodes
    #[arg(long, value_name = "POLICY")]
    memory: Option<Parsed<MemoryPolicy>>,
    /// Give no CPU to the threads whose bits are set: 0x3 is the first two that a process starts
    #[arg(short, long, value_name = "MASK")]
    skip: Option<Parsed<SkipMask>>,
    /// The CPUs for helper and skipped threads [default: any of -C]
    #[arg(long, value_name = "EXPR")]
    helpers: Option<String>,
    /// Leave the main thread all the CPUs, and bind only the others
    #[arg(long)]
    float_main: bool,
    /// Report who started each thread, where it ran, how busy it was, and where the pages lay
    #[arg(long)]
    audit: bool,
}

impl PlacementArgs {
    pub fn request(&self) -> PlacementRequest {
        PlacementRequest {
            cpus: self.cpus.clone(),
            memory: self.memory.clone(),
            skip: self.skip.clone(),
            helpers: self.helpers.clone(),
            float_main: self.float_main,
            audit: self.audit,
        }
    }

    /// See [`PlacementRequest::plan`].
    pub fn plan(&self, warn: Warn) -> anyhow::Result<Option<Plan>> {
        self.request().plan(warn)
    }

    /// Defaults to the rank's CPUs under a launcher, for a command that always pins.
    pub fn or_ranks_cpus(self) -> Self {
        Self { cpus: self.cpus.or(rank::current().map(|_| RANK_CPUS.into())), ..self }
    }

    pub fn is_audited(&self) -> bool {
        self.audit
    }

    /// Turns the audit on if an output option implies it, as `pin --json` does.
    pub fn with_audit(self, audit: bool) -> Self {
        Self { audit: self.audit || audit, ..self }
    }
}
