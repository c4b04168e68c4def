//! The options of cache simulation that `stat` and `report` share, and how its use is reported.

use std::path::PathBuf;

use eaves_count::Measurement;
use eaves_exact::{Caches, Settings};
use eaves_machine::MachineFile;

#[derive(clap::Args)]
#[command(next_help_heading = "Instrumentation")]
pub struct SimulationArgs {
    /// Simulate the caches of this machine file, and not this host's
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
    /// Simulate every cache set throughout; by default a long run samples those beyond L1
    #[arg(long)]
    all_sets: bool,
    /// Leave spin loops and the OpenMP runtime uncounted, so that counts repeat from run to run
    #[arg(long)]
    skip_waiting: bool,
}

impl SimulationArgs {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let caches = |path: &PathBuf| {
            Caches::of_file(&MachineFile::load(path)?).map_err(|why| {
                anyhow::anyhow!("cannot simulate the caches of {}: {why}", path.display())
            })
        };
        Ok(Settings {
            caches: self.machine.as_ref().map(caches).transpose()?,
            all_sets: self.all_sets,
            skip_waiting: self.skip_waiting,
            profile: false,
        })
    }
}

/// What the engine did beyond counting. Its fields stand at the top of a JSON document.
pub struct EngineUse {
    pub skips_waiting: bool,
    pub simulation: Option<Simulation>,
}

#[derive(serde::Serialize)]
pub struct Simulation {
    machine: String,
    line_bytes: u32,
    caches: Vec<SimulatedCache>,
    sampled: bool,
}

#[derive(serde::Serialize)]
struct SimulatedCache {
    level: usize,
    bytes: u64,
    ways: u32,
    cores: u32,
    write_allocate: bool,
    victim: bool,
}

impl EngineUse {
    pub fn of(measurement: &Measurement) -> Self {
        let engine = measurement.engine.as_ref();
        let simulation = engine.and_then(|engine| {
            let caches = engine.caches.as_ref()?;
            let levels = caches.hierarchy.levels().iter().zip(1..).map(|(cache, level)| {
                let eaves_cache::Level { bytes, ways, cores, write_allocate, victim } = *cache;
                SimulatedCache { level, bytes, ways, cores, write_allocate, victim }
            });
            Some(Simulation {
                machine: caches.name.clone(),
                line_bytes: caches.hierarchy.line_bytes(),
                caches: levels.collect(),
                sampled: engine.has_sampled(),
            })
        });
        let board = engine.and_then(|engine| engine.board());
        Self {
            skips_waiting: board.is_some_and(|it| it.header().skips_waiting.get() != 0),
            simulation,
        }
    }

    /// A sentence on what was simulated.
    pub fn note(&self) -> Option<String> {
        let simulation = self.simulation.as_ref()?;
        let level = |cache: &SimulatedCache| {
            let size = crate::render::machine_words::size(Some(cache.bytes));
            let victim = if cache.victim { " victim" } else { "" };
            format!("L{} {size}{victim}", cache.level)
        };
        let levels: Vec<_> = simulation.caches.iter().map(level).collect();
        let sampled = match simulation.sampled {
            true => format!(
                "; beyond L1 scaled up from 1 set in {}, which --all-sets avoids",
                eaves_cache::SAMPLING
            ),
            false => String::new(),
        };
        Some(format!(
            "from a model of the caches of {} ({}), with no prefetchers{sampled}",
            simulation.machine,
            levels.join(", ")
        ))
    }
}
