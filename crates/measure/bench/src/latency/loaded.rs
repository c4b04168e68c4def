//! Latency of memory while other threads read from it, from idle to as fast as they can.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use serde::Serialize;

use super::Chase;
use crate::estimate::{Estimate, Sample, calibrate};
use crate::system::pages::{PageSize, Pages};
use crate::team::{self, Alone, spin_until};
use crate::{BenchError, Budget, Host, Quality};

/// The readers pause after each such block.
const BLOCK_BYTES: usize = 4096;
/// How much of the time the readers read.
pub const DUTIES: [f64; 9] = [0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0];

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    /// Of the chain.
    pub bytes: u64,
    pub seconds: f64,
    pub duty: f64,
    pub readers: usize,
    /// What the readers drew meanwhile.
    pub bytes_per_second: f64,
    #[serde(flatten)]
    pub quality: Quality,
}

#[derive(Clone, Copy)]
struct Order {
    steps: u64,
    duty: f64,
}

type Role<'a> = Box<dyn FnMut(&Order) + 'a>;

/// The first CPU chases pointers, and the others read. Both sides have `bytes` of memory.
pub fn measure(
    host: &Host,
    cpus: &[u32],
    bytes: u64,
    budget: Budget,
    progress: &(dyn Fn() + Sync),
) -> Result<Vec<Point>, BenchError> {
    let readers = cpus.len() - 1;
    if readers == 0 {
        return Err(BenchError::Request(
            "latency under load needs two CPUs or more: one to measure, and others to load".into(),
        ));
    }
    host.afford(
        bytes.saturating_mul(2) + bytes / 8 + (cpus.len() * PageSize::Huge.granule()) as u64,
    )?;
    let chase = Chase { cpus: &cpus[..1], bytes, page_size: PageSize::Huge, node: None };
    let (is_done, bytes_read) = (&Alone(AtomicBool::new(false)), &Alone(AtomicU64::new(0)));
    let hire = |rank| -> Result<Role, BenchError> {
        if rank == 0 {
            let mut chain = chase.chain(host)?;
            return Ok(Box::new(move |order| {
                chain.walk(order.steps);
                is_done.0.store(true, Relaxed);
            }));
        }
        let mut reader =
            Reader::new((bytes as usize / readers).max(BLOCK_BYTES), host.line_bytes())?;
        Ok(Box::new(move |order| {
            bytes_read.0.fetch_add(reader.read_until(&is_done.0, order.duty), Relaxed);
        }))
    };
    team::run(cpus, hire, |team| {
        let mut sample = |steps, duty| {
            is_done.0.store(false, Relaxed);
            let timings = team.time(Order { steps, duty });
            (
                Sample::new(&timings[..1], steps),
                bytes_read.0.swap(0, Relaxed),
                Sample::new(&timings, 1).seconds,
            )
        };
        let steps = calibrate(4.0 * budget.sample_seconds(), |steps| sample(steps, 0.0).2);
        let point = |duty| {
            let (mut read, mut seconds) = (0, 0.0);
            let samples = budget.sample(|| {
                let (step, bytes, span) = sample(steps, duty);
                (read, seconds) = (read + bytes, seconds + span);
                vec![step]
            });
            let Estimate { median, quality, .. } = Estimate::of(&samples[0]);
            progress();
            Point {
                bytes,
                seconds: median,
                duty,
                readers,
                bytes_per_second: read as f64 / seconds,
                quality,
            }
        };
        Ok(DUTIES.map(point).into())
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

    /// Gives the bytes of the lines that it read.
    fn read_until(&mut self, is_done: &AtomicBool, duty: f64) -> u64 {
        /// Blocks between two looks at the time.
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
