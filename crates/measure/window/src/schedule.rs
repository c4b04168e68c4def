//! Decides when a window is due, and how long it lasts. Its times are the seconds for which the program
//! has been recorded, without the windows.

/// The loader and the runtimes have little to show before this.
const FIRST_WINDOW: f64 = 0.004;
const MIN_LENGTH: f64 = 0.02;
/// A longer window would hold up other ranks and clients noticeably.
const MAX_LENGTH: f64 = 0.4;
/// One regular window in this many is this many times as long, to refill the last cache and to see whole
/// iterations of outer loops.
const LONG_PERIOD: usize = 4;
const LONG_FACTOR: f64 = 4.0;
/// After this many windows without a hot loop, the next regular one waits for this many times its length.
const FRUITLESS_WINDOWS: usize = 3;
const FRUITLESS_GAP: f64 = 3.0;

#[derive(Default)]
pub struct Schedule {
    /// Whether a window has found a hot loop. Until then the program is starting, and the time is saved.
    pub has_found_work: bool,
    regular_windows: usize,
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
    NewCode {
        share: f64,
    },
}

/// The time that regular windows may have taken so far: a few seconds early on, then 5% of the run, and
/// ever less after two minutes.
fn allowance(time: f64) -> f64 {
    1.0 * time / (time + 0.3) + 1.2 * time / (time + 5.0) + (0.05 * time).min(0.55 * time.sqrt())
}

/// The time that windows for new code may have taken. Some of it is kept for code with a large `share`.
fn extra_allowance(time: f64, share: f64) -> f64 {
    const LARGE_SHARE: f64 = 0.02;
    let reserve = if share >= LARGE_SHARE { 0.5 * time / (time + 1.0) } else { 0.0 };
    0.3 * time / (time + 0.2)
        + 1.1 * time / (time + 3.0)
        + (0.01 * time).min(0.1 * time.sqrt())
        + reserve
}

fn length(time: f64) -> f64 {
    (0.065 * time.sqrt()).clamp(MIN_LENGTH, MAX_LENGTH)
}

impl Schedule {
    /// New code gets short windows, so that every phase of a program can have some.
    pub fn length(&self, occasion: Occasion, time: f64) -> f64 {
        let is_long = (self.regular_windows + 1).is_multiple_of(LONG_PERIOD);
        match occasion {
            Occasion::Regular if is_long => (LONG_FACTOR * length(time)).min(MAX_LENGTH),
            Occasion::Regular => length(time),
            Occasion::NewCode { .. } => (length(time) / 5.0).max(MIN_LENGTH),
        }
    }

    pub fn allows(&self, occasion: Occasion, time: f64) -> bool {
        let has_run = time
            >= (self.last + self.length(occasion, time).min(length(time)) / 16.0).max(FIRST_WINDOW);
        has_run
            && match occasion {
                Occasion::Regular => {
                    let is_worth_it = self.has_found_work
                        || self.regular_windows < FRUITLESS_WINDOWS
                        || time >= self.last + FRUITLESS_GAP * length(time);
                    is_worth_it && self.regular_seconds + self.jitter <= allowance(time)
                }
                Occasion::NewCode { share } => self.extra_seconds <= extra_allowance(time, share),
            }
    }

    pub fn add(&mut self, occasion: Occasion, time: f64, seconds: f64) {
        match occasion {
            Occasion::Regular => {
                self.regular_windows += 1;
                self.regular_seconds += seconds;
            }
            Occasion::NewCode { .. } => self.extra_seconds += seconds,
        }
        (self.last, self.jitter) = (time, fastrand::f64() * length(time) / 2.0);
    }
}

/// A time on the wall clock at which all ranks of a job have a window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Slot {
    pub start: f64,
    pub length: f64,
}

impl Slot {
    /// The slot that is open at `now`, or else the next. `age` is the time since the recording began.
    ///
    /// Slots start at multiples of a period, so ranks need not talk to agree on them. Ranks that started at
    /// different times disagree for that long whenever the period grows.
    pub fn around(now: f64, age: f64) -> Self {
        let (period, length) = match age {
            ..2.0 => (0.125, 0.05),
            ..8.0 => (0.5, 0.15),
            ..32.0 => (2.0, 0.2),
            ..128.0 => (8.0, 0.4),
            ..1024.0 => (16.0, MAX_LENGTH),
            _ => (64.0, MAX_LENGTH),
        };
        // A rank that is late by half a slot waits for the next.
        Self { start: ((now - length / 2.0) / period).ceil() * period, length }
    }
}

#[test]
fn ranks_that_look_at_different_moments_agree_on_a_slot() {
    let slot = Slot { start: 1000.0, length: 0.2 };
    assert_eq!([998.2, 999.99, 1000.05].map(|now| Slot::around(now, 20.0)), [slot; 3]);
    assert_eq!(Slot::around(1000.15, 20.0).start, 1002.0);
}

#[test]
fn windows_stay_within_the_promised_cost() {
    let (mut schedule, mut windows) = (Schedule { has_found_work: true, ..Schedule::default() }, 0);
    for time in (1..3_600_000).map(|milliseconds| f64::from(milliseconds) * 1e-3) {
        let occasions = [Occasion::Regular, Occasion::NewCode { share: 1.0 }].into_iter();
        if let Some(occasion) = { occasions }.find(|&it| schedule.allows(it, time)) {
            schedule.add(occasion, time, schedule.length(occasion, time));
            windows += 1;
        }
        let cost = schedule.regular_seconds + schedule.extra_seconds;
        assert!(cost <= 0.15 * time + 4.0 && (time < 120.0 || cost <= 0.1 * time), "{time}");
    }
    assert!((100..300).contains(&windows), "{windows}");
}
