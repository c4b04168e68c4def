//! The options of cache simulation that `stat` and `report` share.

use std::path::PathBuf;

use eaves_exact::{Caches, Settings};
use eaves_machine::MachineFile;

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

#[derive(clap::Args)]
#[command(next_help_heading = "Instrumentation")]
pub struct SimulationArgs {
    #[command(flatten)]
    caches: CacheArgs,
    /// Leave spin loops and the OpenMP runtime uncounted, so that counts repeat from run to run
    #[arg(long)]
    skip_waiting: bool,
}

impl CacheArgs {
    pub fn machine_path(&self) -> Option<PathBuf> {
        self.machine.clone()
    }

    pub fn machine_file(&self) -> anyhow::Result<Option<MachineFile>> {
        Ok(self.machine.as_deref().map(MachineFile::load).transpose()?)
    }

    pub fn settings(&self) -> anyhow::Result<Settings> {
        let caches = |(file, path): (MachineFile, &PathBuf)| {
            Caches::of_file(&file).map_err(|why| {
                anyhow::anyhow!("cannot simulate the caches of {}: {why}", path.display())
            })
        };
        let caches = self.machine_file()?.zip(self.machine.as_ref()).map(caches).transpose()?;
        Ok(Settings { caches, ..Settings::default() })
    }
}

impl SimulationArgs {
    pub fn machine_path(&self) -> Option<PathBuf> {
        self.caches.machine_path()
    }

    pub fn settings(&self) -> anyhow::Result<Settings> {
        anyhow::ensure!(
            eaves_exact::SIMULATES || !self.skip_waiting,
            "eaves recognises spin loops on x86-64 only\n  fix: leave out --skip-waiting, and set OMP_WAIT_POLICY=passive so that threads wait without spinning"
        );
        Ok(Settings { skip_waiting: self.skip_waiting, ..self.caches.settings()? })
    }
}
