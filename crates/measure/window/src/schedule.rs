//! Decides when a window is due, and how long it lasts. Its times are the seconds for which the program
//! has been recorded, without the windows.

/// The loader and the runtimes have little to show before this.
const FIRST_WINDOW: f64 = 0.004;
const MIN_LENGTH: f64 = 0.02;
/// A longer window would hold up other ranks and clients noticeably.
const MAX_LENGTH: f64 = 0.4;

#[derive(Default)]
pub struct Schedule {
    regular_seconds: f64,
    extra_seconds: f64,
    /// When the last window ended.
    last: f64,
    /// A random part of a window's length, so that windows do not keep step with the program.
    jitter: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Occasion {
    Regular,
    /// The program spends time in code that the windows have not seen enough of.
    NewCode,
}

/// The time that regular windows may have taken so far: a few seconds early on, then 5% of the run, and
/// ever less after two minutes.
fn allowance(time: f64) -> f64 {
    1.6 * time / (time + 0.4) + 1.6 * time / (time + 5.0) + (0.05 * time).min(0.55 * time.sqrt())
}

fn extra_allowance(time: f64) -> f64 {
    0.7 * time / (time + 0.2) + (0.01 * time).min(0.1 * time.sqrt())
}

pub fn length(time: f64) -> f64 {
    (0.075 * time.sqrt()).clamp(MIN_LENGTH, MAX_LENGTH)
}

impl Schedule {
    pub fn allows(&self, occasion: Occasion, time: f64) -> bool {
        let has_run = time >= (self.last + length(time) / 16.0).max(FIRST_WINDOW);
        has_run
            && match occasion {
                Occasion::Regular => self.regular_seconds + self.jitter <= allowance(time),
                Occasion::NewCode => self.extra_seconds <= extra_allowance(time),
            }
    }

    pub fn add(&mut self, occasion: Occasion, time: f64, seconds: f64) {
        match occasion {
            Occasion::Regular => self.regular_seconds += seconds,
            Occasion::NewCode => self.extra_seconds += seconds,
        }
        (self.last, self.jitter) = (time, fastrand::f64() * length(time) / 2.0);
    }
}

#[test]
fn windows_stay_within_the_promised_cost() {
    let (mut schedule, mut windows) = (Schedule::default(), 0);
    for time in (1..3_600_000).map(|milliseconds| f64::from(milliseconds) * 1e-3) {
        let occasions = [Occasion::Regular, Occasion::NewCode].into_iter();
        if let Some(occasion) = { occasions }.find(|&it| schedule.allows(it, time)) {
            schedule.add(occasion, time, length(time));
            windows += 1;
        }
        let cost = schedule.regular_seconds + schedule.extra_seconds;
        assert!(cost <= 0.15 * time + 4.0 && (time < 120.0 || cost <= 0.1 * time), "{time}");
    }
    assert!((50..200).contains(&windows), "{windows}");
}
