//! How far a window has got, and how far the simulated caches can be trusted.
//!
//! The caches keep their contents from one window to the next, which in a steady phase are nearly right.
//! A window is cold until it has replaced them all, or a third of its time has passed.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use eaves_cache::{Hierarchy, Traffic};

use crate::activity::BINS_PER_WINDOW;

const MAX_COLD_BINS: u32 = BINS_PER_WINDOW / 3;
/// The escorts end a window by themselves if nothing has closed it this long after it was due.
const MAX_OVERRUN: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Phase {
    pub bin: u32,
    pub is_cold: bool,
    pub is_refilled: bool,
    pub is_filling: bool,
}

pub struct Progress {
    pub window: usize,
    start: Instant,
    length: Duration,
    is_closed: AtomicBool,
    last_level: usize,
    /// The lines that all caches hold together.
    capacity: u64,
    /// The lines that were loaded from memory in earlier windows, and in this one.
    earlier_lines: u64,
    lines: AtomicU64,
}

impl Progress {
    /// `last_caches` is the number of last-level caches that the program uses.
    pub fn new(
        window: usize,
        length: Duration,
        hierarchy: &Hierarchy,
        last_caches: usize,
        earlier_lines: u64,
    ) -> Self {
        let levels = hierarchy.levels().len();
        Self {
            window,
            start: Instant::now(),
            length,
            is_closed: false.into(),
            last_level: levels - 1,
            capacity: (last_caches * (0..levels).map(|level| hierarchy.lines(level)).sum::<usize>())
                as u64,
            earlier_lines,
            lines: 0.into(),
        }
    }

    pub fn add(&self, traffic: &Traffic) {
        self.lines.fetch_add(traffic.loaded[self.last_level], Relaxed);
    }

    /// The lines that all windows so far have loaded from memory.
    pub fn all_lines(&self) -> u64 {
        self.earlier_lines + self.lines.load(Relaxed)
    }

    pub fn phase(&self) -> Phase {
        let share = self.start.elapsed().div_duration_f64(self.length);
        let bin = ((share * f64::from(BINS_PER_WINDOW)) as u32).min(BINS_PER_WINDOW - 1);
        let is_refilled = self.lines.load(Relaxed) >= self.capacity;
        Phase {
            bin: self.window as u32 * BINS_PER_WINDOW + bin,
            is_cold: bin < MAX_COLD_BINS && !is_refilled,
            is_refilled,
            is_filling: self.all_lines() < self.capacity,
        }
    }

    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    pub fn is_over(&self) -> bool {
        self.is_closed.load(Relaxed) || self.start.elapsed() >= self.length + MAX_OVERRUN
    }

    /// Whether it is time to close the window.
    pub fn is_due(&self) -> bool {
        self.start.elapsed() >= self.length
    }
}
