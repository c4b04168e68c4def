//! The settings of an instrumented run, and the shared memory that carries them to the program and
//! brings its profile back.

use std::hash::{BuildHasher, RandomState};
use std::{fmt, io};

use eaves_launch::SharedMemory;
use eaves_result::{SimulatedCache, Simulation};
use eaves_shared_profile::SharedProfile;

use crate::caches::Caches;

/// This only reserves address space. A page takes memory once it is touched.
const SHARED_PROFILE_BYTES: usize = 1 << 33;

/// What an instrumented run does beyond counting.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// The caches to simulate. With `None`, the planner of a run fills in the host's.
    pub caches: Option<Caches>,
    /// Whether to leave spin loops and the OpenMP, TBB and MPI runtimes uncounted.
    pub skip_waiting: bool,
    /// Whether a run that simulates caches also keeps counts for each basic block.
    pub profile: bool,
}

/// The owner of a run's shared profile. It outlives the instrumented program, so that the profile
/// can be read afterwards.
pub struct ProfileMemory {
    memory: SharedMemory,
    token: u64,
    /// The caches that the run simulates.
    pub caches: Option<Caches>,
}

impl ProfileMemory {
    /// Describes the simulated caches for a result document, if there are any.
    pub fn simulation(&self) -> Option<Simulation> {
        let caches = self.caches.as_ref()?;
        let levels = caches.hierarchy.levels().iter().zip(1..).map(|(cache, level)| {
            let eaves_cache::Level { bytes, ways, cores, write_allocate, victim } = *cache;
            SimulatedCache { level, bytes, ways, cores, write_allocate, victim }
        });
        Some(Simulation {
            machine: caches.name.clone(),
            line_bytes: caches.hierarchy.line_bytes(),
            caches: levels.collect(),
            sampled: false,
        })
    }

    /// Returns `None` if the run needs only the shared counts.
    pub fn new(settings: &Settings, simulates: bool) -> io::Result<Option<Self>> {
        let caches = settings.caches.clone().filter(|_| simulates);
        if caches.is_none() && !settings.skip_waiting {
            return Ok(None);
        }
        let too_small = || io::Error::other("`ulimit -f` or `ulimit -v` is too low");
        let memory = SharedMemory::new("eaves-shared-profile", SHARED_PROFILE_BYTES)?;
        let token = RandomState::new().hash_one(std::process::id());
        let shared_profile = SharedProfile::create(memory.words(), token).ok_or_else(too_small)?;
        let header = shared_profile.header();
        header.skips_waiting.set(settings.skip_waiting.into());
        if let Some(caches) = &caches {
            header.profiles.set(settings.profile.into());
            shared_profile.set_hierarchy(&caches.hierarchy, caches.cores).ok_or_else(too_small)?;
            for (level, instances) in caches.instances.iter().enumerate() {
                for (instance, cpus) in instances.iter().enumerate() {
                    cpus.iter().for_each(|cpu| shared_profile.set_instance(level, cpu, instance));
                }
            }
        }
        Ok(Some(Self { memory, token, caches }))
    }

    /// The string with which the client finds the shared profile.
    pub(crate) fn address(&self) -> String {
        format!("{:x}:{}", self.token, self.memory.path())
    }

    /// Returns `None` if the program has overwritten the profile's header.
    pub fn shared_profile(&self) -> Option<SharedProfile<'_>> {
        SharedProfile::over(self.memory.words())
            .filter(|shared_profile| shared_profile.is_intact(self.token))
    }
}

impl fmt::Debug for ProfileMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").field("caches", &self.caches).finish_non_exhaustive()
    }
}
