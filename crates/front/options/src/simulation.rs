//! The options of cache simulation that `stat` and `report` share.

use std::path::PathBuf;

use eaves_exact::Settings;
use eaves_machine::MachineFile;
use eaves_run::stat::Machine;

#[derive(clap::Args)]
#[command(next_help_heading = "Instrumentation")]
pub struct CacheArgs {
    /// Take the caches to simulate, and a report's ceilings, from this machine file or bundled machine
    #[arg(long, value_name = "FILE|NAME")]
    machine: Option<PathBuf>,
    /// Has no effect: every cache set is always simulated
    #[arg(long, hide = true)]
    all_sets: bool,
}

impl CacheArgs {
    pub fn machine_path(&self) -> Option<PathBuf> {
        self.machine.clone()
    }

    pub fn machine_file(&self) -> anyhow::Result<Option<MachineFile>> {
        Ok(self.machine.as_deref().map(MachineFile::load).transpose()?)
    }

    /// The settings of the instrumentation engine, with the caches of `--machine` if it was given.
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let caches = self.machine().as_ref().map(Machine::caches).transpose()?;
        Ok(Settings { caches, ..Settings::default() })
    }

    pub(crate) fn machine(&self) -> Option<Machine> {
        self.machine.clone().map(Machine::Path)
    }
}
