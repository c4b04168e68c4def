//! Adds samples up as they come, so that memory follows the code and the threads that ran.

use std::collections::{BTreeMap, HashMap};

use crate::maps::Files;
use crate::{Hit, Spot};

/// A thread is taken to stay in one loop once this many samples in a row lie so close together.
/// Threads that go through the same code in step rarely do that in two different places at once.
const STAY_SAMPLES: u32 = 3;
const STAY_BYTES: u64 = 256;

pub struct Sample {
    /// The CPU time that it stands for.
    pub seconds: f64,
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub spot: Spot,
}

#[derive(Default)]
pub(crate) struct Account {
    pub hit: Hit,
    /// Each sample's time, divided by the number of threads that ran then.
    pub busy_seconds: f64,
    /// CPU time right after its samples, during which the kernel took no more.
    pub throttled_seconds: f64,
    /// The part of that which followed a whole period in user space, and so is likely to be there too.
    pub throttled_user_seconds: f64,
}

#[derive(Default)]
pub(crate) struct Thread {
    pub pid: u32,
    pub seconds_by_cpu: BTreeMap<u32, f64>,
    /// By this, its samples' times become its CPU time, where the sampler knows that.
    pub scale: Option<f64>,
    /// The most CPU time in user space that it can have had after its last sample on each CPU.
    pub tail_seconds: f64,
    /// It is so short that threads without a sample may be like it.
    pub stands_in: bool,
    /// Where its last samples began to lie close together, and how many have.
    stay: Option<(Spot, u32)>,
    samples: u32,
}

#[derive(Default)]
pub struct Collector {
    pub files: Files,
    /// By spot and thread id.
    pub(crate) accounts: HashMap<(Spot, u32), Account>,
    /// Those that have samples.
    pub(crate) threads: HashMap<u32, Thread>,
}

fn is_near(a: Spot, b: Spot) -> bool {
    match (a, b) {
        (Spot::InFile { file, offset }, Spot::InFile { file: other_file, offset: other }) => {
            file == other_file && offset.abs_diff(other) <= STAY_BYTES
        }
        _ => a == b,
    }
}

impl Thread {
    pub fn seconds(&self) -> f64 {
        self.seconds_by_cpu.values().sum()
    }

    fn stays_away_from(&self, spot: Spot) -> bool {
        self.stay.is_some_and(|(own, samples)| samples >= STAY_SAMPLES && !is_near(own, spot))
    }
}

impl Collector {
    /// Keeps the samples of some threads, by their ids.
    pub fn retain(&mut self, is_kept: impl Fn(u32) -> bool) {
        self.accounts.retain(|&(_, tid), _| is_kept(tid));
        self.threads.retain(|&tid, _| is_kept(tid));
    }

    /// `others` are the program's threads that were on other CPUs at that moment. One that stays in
    /// another loop, as when it spins on a lock, does not shorten this loop's elapsed time.
    pub fn add(&mut self, sample: Sample, others: impl Iterator<Item = u32>) {
        let Sample { seconds, pid, tid, cpu, spot } = sample;
        let thread = self.threads.entry(tid).or_default();
        (thread.pid, thread.samples) = (pid, thread.samples.saturating_add(1));
        *thread.seconds_by_cpu.entry(cpu).or_default() += seconds;
        let stay = thread.stay.filter(|&(since, _)| is_near(since, spot));
        let (since, samples) = stay.map_or((spot, 1), |(since, n)| (since, n.saturating_add(1)));
        thread.stay = Some((since, samples));
        let stays = samples >= STAY_SAMPLES.min(thread.samples);

        let (mut running, mut beside) = (1.0, 1.0);
        for other in others {
            let is_away =
                stays && self.threads.get(&other).is_some_and(|it| it.stays_away_from(spot));
            running += 1.0;
            beside += if is_away { 0.0 } else { 1.0 };
        }
        let account = self.accounts.entry((spot, tid)).or_default();
        account.hit += Hit { samples: 1, cpu_seconds: seconds, wall_seconds: seconds / beside };
        account.busy_seconds += seconds / running;
    }
}
