//! Measures memory latency while other threads load the memory system, from idle to full bandwidth.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use serde::Serialize;

use super::chase::Chase;
use crate::estimate::{Estimate, Sample, calibrate};
use crate::system::pages::{PageSize, Pages};
use crate::team::{self, CachePadded, spin_until};
use crate::{BenchError, Budget, Host, Quality};

/// The readers read in blocks of this size, and pause only between blocks.
const BLOCK_BYTES: usize = 4096;
/// The fractions of the time in which the readers read.
pub const DUTIES: [f64; 9] = [0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0];

/// The latency of memory under one level of load.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct LoadedLatency {
    /// The size of the pointer chain.
    pub bytes: u64,
    /// The time of one load.
    pub seconds: f64,
    /// The fraction of the time in which the readers read.
    pub duty: f64,
    /// The number of threads that generate the load.
    pub readers: usize,
    /// The bandwidth that the readers reached during the measurement.
    pub bytes_per_second: f64,
    #[serde(flatten)]
    pub quality: Quality,
}

#[derive(Clone, Copy)]
struct Task {
    steps: u64,
    duty: f64,
}

/// One sample of the latency, with the readers' work during it.
struct LoadedSample {
    step: Sample,
    bytes_read: u64,
    /// The time from the first thread's start to the last thread's end.
    seconds: f64,
}

type Worker<'a> = Box<dyn FnMut(&Task) + 'a>;

/// Measures the latency at each of [`DUTIES`]. The first CPU chases pointers in `bytes` of memory, and
/// the others together read another `bytes`. `progress` receives the fraction done.
pub fn measure(
    host: &Host,
    cpus: &[u32],
    bytes: u64,
    budget: Budget,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<Vec<LoadedLatency>, BenchError> {
    let readers = cpus.len() - 1;
    if readers == 0 {
        return Err(BenchError::Request(
            "latency under load needs two CPUs or more: one to measure, and the others to generate the load".into(),
        ));
    }
    host.check_memory(
        bytes.saturating_mul(2) + bytes / 8 + (cpus.len() * PageSize::Huge.granule()) as u64,
    )?;
    let chase = Chase { cpus: &cpus[..1], bytes, page_size: PageSize::Huge, node: None };
    let (is_done, bytes_read) =
        (&CachePadded(AtomicBool::new(false)), &CachePadded(AtomicU64::new(0)));
    let prepare = |rank| -> Result<Worker, BenchError> {
        if rank == 0 {
            let mut chain = chase.chain(host)?;
            return Ok(Box::new(move |task| {
                chain.walk(task.steps);
                is_done.store(true, Relaxed);
            }));
        }
        let mut reader =
            Reader::new((bytes as usize / readers).max(BLOCK_BYTES), host.line_bytes())?;
        Ok(Box::new(move |task| {
            bytes_read.fetch_add(reader.read_until(is_done, task.duty), Relaxed);
        }))
    };
    team::run(cpus, prepare, |team| {
        let mut sample = |steps, duty| {
            is_done.store(false, Relaxed);
            let timings = team.time(Task { steps, duty });
            LoadedSample {
                step: Sample::new(&timings[..1], steps),
                bytes_read: bytes_read.swap(0, Relaxed),
                seconds: Sample::new(&timings, 1).seconds,
            }
        };
        let steps = calibrate(4.0 * budget.sample_seconds(), |steps| sample(steps, 0.0).seconds);
        let measure_at = |(done, duty)| {
            progress(done as f64 / DUTIES.len() as f64);
            let (mut read, mut seconds) = (0, 0.0);
            let samples = budget.sample(|| {
                let taken = sample(steps, duty);
                (read, seconds) = (read + taken.bytes_read, seconds + taken.seconds);
                vec![taken.step]
            });
            let Estimate { median, quality, .. } = Estimate::of(&samples[0]);
            LoadedLatency {
                bytes,
                seconds: median,
                duty,
                readers,
                bytes_per_second: read as f64 / seconds,
                quality,
            }
        };
        Ok(DUTIES.into_iter().enumerate().map(measure_at).collect())
    })
}

struct Reader {
    pages: Pages,
    line_bytes: usize,
    position: usize,
}

impl Reader {
    fn new(bytes: usize, line_bytes: usize) -> Result<Self, BenchError> {
        let mut pages = Pages::new(bytes, PageSize::Huge)
            .map_err(BenchError::system("allocate the working set"))?;
        pages.bytes_mut().fill(1);
        Ok(Self { pages, line_bytes, position: 0 })
    }

    /// Reads until `is_done`, and returns the bytes of the cache lines that it touched.
    fn read_until(&mut self, is_done: &AtomicBool, duty: f64) -> u64 {
        /// The number of blocks between two readings of the clock.
        const BURST: usize = 4;
        let (bytes, mut read) = (self.pages.bytes(), 0);
        while duty > 0.0 && !is_done.load(Relaxed) {
            let start = (duty < 1.0).then(std::time::Instant::now);
            for _ in 0..BURST {
                let block = bytes[self.position..][..BLOCK_BYTES].iter().step_by(self.line_bytes);
                std::hint::black_box(block.fold(0, |all, byte| all ^ byte));
                self.position = (self.position + BLOCK_BYTES) % bytes.len();
            }
            read += BURST * BLOCK_BYTES;
            if let Some(start) = start {
                let period = start.elapsed().div_f64(duty);
                spin_until(|| start.elapsed() >= period || is_done.load(Relaxed));
            }
        }
        read as u64
    }
}
