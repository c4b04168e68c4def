//! Sums samples as they arrive, so that memory grows with the code and the threads, not with time.

use std::collections::{BTreeMap, HashMap};

use eaves_profile::SampledTime;

use crate::history::{History, TimedSample};
use crate::location::Location;
use crate::maps::Files;

/// A thread counts as staying in one loop once this many consecutive samples lie within `STAY_BYTES`.
/// Threads that run the same code in step rarely stay in two different places at once.
const STAY_SAMPLES: u32 = 3;
const STAY_BYTES: u64 = 256;

/// The samples of one thread at one location.
#[derive(Default)]
pub(crate) struct SampleSum {
    pub time: SampledTime,
    /// Each sample's time, divided by the number of threads that ran then.
    pub busy_seconds: f64,
    /// The CPU time right after these samples during which the kernel throttled sampling.
    pub throttled_seconds: f64,
    /// The throttled time that followed a whole period in user space, and so was probably spent there.
    pub throttled_user_seconds: f64,
}

#[derive(Default)]
pub(crate) struct Thread {
    pub pid: u32,
    pub seconds_by_cpu: BTreeMap<u32, f64>,
    /// The factor from its samples' time to its real CPU time, if the sampler knows the latter.
    pub scale: Option<f64>,
    /// An upper bound on the user CPU time that it spent after its last sample on each CPU.
    pub tail_seconds: f64,
    /// Whether it is so brief that it can represent the threads that have no sample.
    pub is_representative: bool,
    stay: Option<Stay>,
    samples: u32,
}

/// A thread's latest run of consecutive samples that lie close together.
#[derive(Clone, Copy)]
struct Stay {
    first: Location,
    samples: u32,
}

#[derive(Default)]
pub struct Collector {
    pub files: Files,
    pub history: History,
    pub in_pauses: History,
    /// The sums by location and thread id.
    pub(crate) sums: HashMap<(Location, u32), SampleSum>,
    /// The threads that have samples, by thread id.
    pub(crate) threads: HashMap<u32, Thread>,
}

fn is_near(a: Location, b: Location) -> bool {
    match (a, b) {
        (
            Location::InFile { file, offset },
            Location::InFile { file: other_file, offset: other },
        ) => file == other_file && offset.abs_diff(other) <= STAY_BYTES,
        (Location::Generated { address }, Location::Generated { address: other }) => {
            address.abs_diff(other) <= STAY_BYTES
        }
        _ => false,
    }
}

impl Thread {
    pub fn seconds(&self) -> f64 {
        self.seconds_by_cpu.values().sum()
    }

    fn stays_away_from(&self, location: Location) -> bool {
        self.stay.is_some_and(|stay| stay.samples >= STAY_SAMPLES && !is_near(stay.first, location))
    }
}

impl Collector {
    /// Keeps only the samples of the threads whose ids pass the test.
    pub fn retain(&mut self, is_kept: impl Fn(u32) -> bool) {
        self.sums.retain(|&(_, tid), _| is_kept(tid));
        self.threads.retain(|&tid, _| is_kept(tid));
    }

    /// Adds a sample. `others` are the program's threads that were on other CPUs at that moment. A
    /// thread that stays in another loop, such as a spin lock, does not shorten this loop's elapsed time.
    pub fn add(&mut self, sample: TimedSample, cpu: u32, others: impl Iterator<Item = u32>) {
        let TimedSample { seconds, pid, tid, location, .. } = sample;
        let thread = self.threads.entry(tid).or_default();
        (thread.pid, thread.samples) = (pid, thread.samples.saturating_add(1));
        *thread.seconds_by_cpu.entry(cpu).or_default() += seconds;
        let stay = match thread.stay.filter(|stay| is_near(stay.first, location)) {
            Some(stay) => Stay { samples: stay.samples.saturating_add(1), ..stay },
            None => Stay { first: location, samples: 1 },
        };
        thread.stay = Some(stay);
        let stays = stay.samples >= STAY_SAMPLES.min(thread.samples);

        let (mut running, mut in_parallel) = (1.0, 1.0);
        for other in others {
            let is_away =
                stays && self.threads.get(&other).is_some_and(|it| it.stays_away_from(location));
            running += 1.0;
            in_parallel += if is_away { 0.0 } else { 1.0 };
        }
        self.history.add(TimedSample { in_parallel: in_parallel as f32, ..sample });
        let sum = self.sums.entry((location, tid)).or_default();
        sum.time +=
            SampledTime { samples: 1, cpu_seconds: seconds, wall_seconds: seconds / in_parallel };
        sum.busy_seconds += seconds / running;
    }
}
