//! The placement options that `pin`, `stat` and `report` share.

use eaves_pin::{MemoryPolicy, Plan, Request, SkipMask};
use eaves_run::{Warn, rank};

/// All that the launcher gave a rank, with cores before their siblings.
const RANKS_CPUS: &str = "N";

#[derive(clap::Args)]
#[command(next_help_heading = "Placement")]
pub struct PlacementArgs {
    /// The CPUs for the threads, in order: 0-3, S0:0-3, cores, M:scatter (see `eaves cpus --help`)
    #[arg(short = 'C', short_alias = 'c', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// Where pages go: first-touch, interleave[:NODES] or bind[:NODES]; by default the CPUs' nodes
    #[arg(long, value_name = "POLICY")]
    memory: Option<MemoryPolicy>,
    /// Give no CPU to the threads whose bits are set: 0x3 is the first two that a process starts
    #[arg(short, long, value_name = "MASK")]
    skip: Option<SkipMask>,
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
    /// `None` without `-C`. Under a launcher, any of these options stands for the rank's CPUs.
    pub fn plan(&self, warn: Warn) -> anyhow::Result<Option<Plan>> {
        let is_wanted = self.memory.is_some()
            || self.skip.is_some()
            || self.helpers.is_some()
            || self.float_main
            || self.audit;
        let cpus = match &self.cpus {
            Some(cpus) => cpus.clone(),
            None if !is_wanted => return Ok(None),
            None if rank::current().is_some() => RANKS_CPUS.into(),
            None => anyhow::bail!("placing threads needs CPUs\n  fix: add -C cores, or -C 0-3"),
        };
        Ok(Some(Plan::new(Request {
            cpus: rank::own_part(cpus, warn)?,
            helpers: self.helpers.clone(),
            skip: self.skip.clone().unwrap_or_default(),
            memory: self.memory.clone(),
            float_main: self.float_main,
            audit: self.audit,
        })?))
    }

    /// For a command that always places.
    pub fn or_ranks_cpus(self) -> Self {
        Self { cpus: self.cpus.or(rank::current().map(|_| RANKS_CPUS.into())), ..self }
    }

    pub fn is_audited(&self) -> bool {
        self.audit
    }

    /// For a report that was asked for by its form alone, as with `pin --json`.
    pub fn with_audit(self, audit: bool) -> Self {
        Self { audit: self.audit || audit, ..self }
    }
}
