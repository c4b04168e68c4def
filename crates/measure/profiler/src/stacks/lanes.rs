//! Lays each thread's time out along the run, as evenly spaced samples.

use std::collections::BTreeMap;

use eaves_profile::Lane;

const MAX_LANES: usize = 64;
const MAX_SAMPLES_PER_LANE: f64 = 4000.0;
const MAX_SAMPLES: f64 = 24_000.0;
const MIN_INTERVAL_SECONDS: f64 = 0.001;

/// Some of a thread's time, and the path that it belongs to.
#[derive(Clone, Copy)]
pub struct Piece {
    pub time: f64,
    pub seconds: f32,
    pub path: u32,
}

#[derive(Default)]
pub struct Thread {
    pub pid: u32,
    pub pieces: Vec<Piece>,
    pub cpu_seconds: f64,
}

impl Thread {
    fn seconds(&self) -> f64 {
        self.pieces.iter().map(|piece| f64::from(piece.seconds)).sum()
    }

    fn start(&self) -> f64 {
        self.pieces.iter().map(|piece| piece.time).fold(f64::MAX, f64::min)
    }
}

/// Returns the interval, and a lane for each thread. Only the busiest threads get samples. `since_start`
/// converts a moment to the program's time.
pub fn of(
    mut threads: BTreeMap<u32, Thread>,
    since_start: impl Fn(f64) -> f64,
) -> (f64, BTreeMap<u32, Lane>) {
    let mut lanes: BTreeMap<u32, Lane> = threads
        .iter()
        .map(|(&tid, thread)| (tid, Lane { pid: thread.pid, ..Lane::default() }))
        .collect();
    let origin = since_start(threads.values().map(Thread::start).fold(f64::MAX, f64::min));
    let mut busiest: Vec<_> = threads.iter_mut().collect();
    busiest.sort_by(|(_, a), (_, b)| b.cpu_seconds.total_cmp(&a.cpu_seconds));
    busiest.truncate(MAX_LANES);
    let start = |thread: &Thread| (since_start(thread.start()) - origin).max(0.0);
    let end = busiest.iter().map(|(_, it)| start(it) + it.seconds()).fold(0.0, f64::max);
    let all: f64 = busiest.iter().map(|(_, thread)| thread.seconds()).sum();
    let interval = (end / MAX_SAMPLES_PER_LANE).max(all / MAX_SAMPLES).max(MIN_INTERVAL_SECONDS);
    // Each sample lies at a random point of its interval, so that it does not fall into step with the program.
    let mut random = fastrand::Rng::with_seed(1);
    for (tid, thread) in busiest {
        let lane = lanes.entry(*tid).or_default();
        lane.start = (start(thread) / interval) as usize;
        thread.pieces.sort_by(|a, b| a.time.total_cmp(&b.time));
        let (mut reached, mut next) = (0.0, random.f64());
        for piece in &thread.pieces {
            reached += f64::from(piece.seconds) / interval;
            while next < reached {
                lane.samples.push(piece.path as usize);
                next = lane.samples.len() as f64 + random.f64();
            }
        }
    }
    (interval, lanes)
}
