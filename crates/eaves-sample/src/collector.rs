//! Adds samples up as they come, so that memory follows the code and the threads that ran.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use crate::Method;
use crate::maps::Files;

/// Over this time, the number of busy threads is taken as constant.
const WINDOW_SECONDS: f64 = 0.01;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Spot {
    /// `file` is an index in [`Samples::files`].
    InFile { file: usize, offset: u64 },
    /// In memory that is no file's.
    Generated,
}

/// The samples of one thread at one spot.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Hit {
    pub samples: u64,
    pub cpu_seconds: f64,
    /// Each sample's time, divided by the number of threads that were busy then.
    pub wall_seconds: f64,
}

impl std::ops::AddAssign for Hit {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.cpu_seconds += other.cpu_seconds;
        self.wall_seconds += other.wall_seconds;
    }
}

#[derive(Debug, Default)]
pub struct ThreadTime {
    pub pid: u32,
    pub seconds_by_cpu: BTreeMap<u32, f64>,
}

#[derive(Debug)]
pub struct Samples {
    pub method: Method,
    pub files: Vec<PathBuf>,
    /// By spot and thread id.
    pub hits: HashMap<(Spot, u32), Hit>,
    /// By thread id.
    pub threads: BTreeMap<u32, ThreadTime>,
    /// Samples that the kernel had to drop.
    pub lost: u64,
}

impl Samples {
    /// The CPU time in code that is no file's. `None` if samples were lost.
    pub fn generated_seconds(&self) -> Option<f64> {
        let generated = self.hits.iter().filter(|((spot, _), _)| *spot == Spot::Generated);
        (self.lost == 0).then(|| generated.map(|(_, hit)| hit.cpu_seconds).sum())
    }
}

pub struct Sample {
    /// In seconds from any origin. Samples come in this order.
    pub time: f64,
    /// The CPU time that it stands for.
    pub seconds: f64,
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub spot: Spot,
}

#[derive(Default)]
pub struct Collector {
    pub files: Files,
    pub lost: u64,
    window: Vec<Sample>,
    hits: HashMap<(Spot, u32), Hit>,
    threads: BTreeMap<u32, ThreadTime>,
}

impl Collector {
    pub fn add(&mut self, sample: Sample) {
        if self.window.first().is_some_and(|first| sample.time - first.time >= WINDOW_SECONDS) {
            self.close_window();
        }
        self.window.push(sample);
    }

    /// The window's work took at least as long as its busiest CPU needed.
    fn close_window(&mut self) {
        let mut by_cpu: HashMap<u32, f64> = HashMap::new();
        let mut by_thread: HashMap<u32, f64> = HashMap::new();
        for sample in &self.window {
            *by_cpu.entry(sample.cpu).or_default() += sample.seconds;
            *by_thread.entry(sample.tid).or_default() += sample.seconds;
        }
        let longest =
            by_cpu.values().chain(by_thread.values()).copied().fold(f64::MIN_POSITIVE, f64::max);
        let busy = (by_cpu.values().sum::<f64>() / longest).max(1.0);
        for sample in self.window.drain(..) {
            let hit = Hit {
                samples: 1,
                cpu_seconds: sample.seconds,
                wall_seconds: sample.seconds / busy,
            };
            *self.hits.entry((sample.spot, sample.tid)).or_default() += hit;
            let thread = self.threads.entry(sample.tid).or_default();
            thread.pid = sample.pid;
            *thread.seconds_by_cpu.entry(sample.cpu).or_default() += sample.seconds;
        }
    }

    pub fn finish(mut self, method: Method) -> Samples {
        self.close_window();
        let Self { files, lost, hits, threads, .. } = self;
        Samples { method, files: files.0, hits, threads, lost }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 100 ms in which each millisecond has these (thread, CPU) pairs.
    fn wall_seconds(running: impl Fn(u32) -> Vec<(u32, u32)>) -> f64 {
        let mut collector = Collector::default();
        for tick in 0..100 {
            for (tid, cpu) in running(tick) {
                let time = f64::from(tick) / 1000.0;
                collector.add(Sample {
                    time,
                    seconds: 0.001,
                    pid: 1,
                    tid,
                    cpu,
                    spot: Spot::Generated,
                });
            }
        }
        collector.finish(Method::Timer).hits.values().map(|hit| hit.wall_seconds).sum()
    }

    #[test]
    fn threads_side_by_side_share_the_wall_clock_and_threads_in_turn_do_not() {
        let side_by_side = wall_seconds(|_| vec![(1, 0), (2, 1)]);
        let in_turn = wall_seconds(|tick| vec![(tick, 0)]);
        let migrating = wall_seconds(|tick| vec![(1, tick % 2)]);
        for seconds in [side_by_side, in_turn, migrating] {
            assert!((seconds - 0.1).abs() < 1e-9, "{seconds}");
        }
    }
}
