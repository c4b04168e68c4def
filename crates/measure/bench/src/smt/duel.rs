//! One CPU times small pieces of work, while another works too or sleeps.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::work::{Kind, Work};
use crate::estimate::calibrate;
use crate::team::{self, Alone, lock};
use crate::{BenchError, Host};

/// Long against reading the time, and short against an interruption.
pub const PIECE_SECONDS: f64 = 20e-6;
/// For the rival to fall asleep. A halted vCPU polls for up to 200 µs first.
const SETTLING: Duration = Duration::from_micros(300);

#[derive(Clone, Copy)]
struct Bout {
    timed: usize,
    rival: Option<usize>,
    length: Duration,
}

/// Given the place of the timed kind, that of the rival's if it works, and a length, it gives the
/// seconds of each piece.
pub type Fight<'a> = &'a mut dyn FnMut(usize, Option<usize>, Duration) -> Vec<f64>;

pub fn duel<Outcome: Send>(
    host: &Host,
    cpus: [u32; 2],
    (kinds, bytes): (&[Kind], u64),
    lead: impl FnOnce(Fight<'_>) -> Outcome + Send,
) -> Result<Outcome, BenchError> {
    let (is_over, pieces) = (&Alone(AtomicBool::new(false)), &Mutex::new(Vec::new()));
    let hire = |rank| {
        let sized = |kind: &Kind| {
            let mut work = kind.prepare(host, bytes)?;
            Ok((calibrate(PIECE_SECONDS, |steps| seconds(&mut work, steps)), work))
        };
        let mut works: Vec<(u64, Work)> =
            kinds.iter().map(sized).collect::<Result<_, BenchError>>()?;
        Ok(move |bout: &Bout| match (rank, bout.rival) {
            (0, _) => {
                let ((steps, work), start) = (&mut works[bout.timed], Instant::now());
                while start.elapsed() < SETTLING {
                    work(*steps);
                }
                let mut times = vec![seconds(work, *steps)];
                while start.elapsed() < SETTLING + bout.length {
                    times.push(seconds(work, *steps));
                }
                is_over.0.store(true, Ordering::Relaxed);
                *lock(pieces) = times;
            }
            (_, Some(rival)) => {
                let (steps, work) = &mut works[rival];
                while !is_over.0.load(Ordering::Relaxed) {
                    work(*steps);
                }
            }
            // Even a spin on `pause` would take the core out of its single-thread mode.
            (_, None) => {
                while !is_over.0.load(Ordering::Relaxed) {
                    std::thread::sleep(SETTLING + bout.length);
                }
            }
        })
    };
    team::run(&cpus, hire, |team| {
        Ok(lead(&mut |timed, rival, length| {
            is_over.0.store(false, Ordering::Relaxed);
            team.time(Bout { timed, rival, length });
            std::mem::take(&mut *lock(pieces))
        }))
    })
}

fn seconds(work: &mut Work, steps: u64) -> f64 {
    let start = Instant::now();
    work(steps);
    start.elapsed().as_secs_f64()
}
