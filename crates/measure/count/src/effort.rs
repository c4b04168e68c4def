//! Tells from their CPU times whether an instrumented run did less work than the native one.
//!
//! The native run has no counts to compare. But instrumentation only adds to the time that the same
//! work takes, so the second run must be the slower one, by at least the engine's own time.

use eaves_launch::Outcome;

/// Less time than this is noise, as the kernel divides CPU time between user and system by ticks.
const NOISE_SECONDS: f64 = 0.02;
/// A busy SMT sibling or a lower clock slows a run by less than this factor.
const MAX_SPEEDUP: f64 = 2.0;
/// The factor for the program's code alone is larger, because that is sampled, and its prefetches can
/// complete while the engine runs.
const MAX_CODE_SPEEDUP: f64 = 3.0;
/// This smaller factor is enough if both runs also took equally long, as those of a program that
/// works for a fixed time do.
const MAX_CODE_SPEEDUP_IN_EQUAL_TIME: f64 = 1.5;
/// Counting that adds this share of a run, and this many seconds, cannot leave its length as it was.
const MIN_ADDED_SHARE: f64 = 0.1;
const MIN_ADDED_SECONDS: f64 = 0.1;
/// Two runs took equally long if they differ by less than this share, plus the engine's start.
const EQUAL_TIME_SHARE: f64 = 0.03;
const ENGINE_START_SECONDS: f64 = 0.1;
/// The most CPU time that the markers of one call take, even if reading a counter traps.
const MAX_MARKER_SECONDS: f64 = 1e-5;
/// A run is serial if fewer threads than this ran at once, on average.
const MAX_SERIAL_THREADS: f64 = 1.2;
/// A thread that shares its CPU is preempted more often than this, per second of CPU time.
const MAX_PREEMPTION_HERTZ: f64 = 50.0;

/// The evidence that the second run did less work.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LessWork {
    pub native_seconds: f64,
    /// The second run's CPU time, or the part of it that was not the engine's.
    pub instrumented_seconds: f64,
}

/// The time that one run took.
#[derive(Debug, Clone, Copy)]
pub struct Effort {
    elapsed_seconds: f64,
    user_seconds: f64,
    preemptions: f64,
}

impl Effort {
    pub fn of(Outcome { elapsed, usage, .. }: &Outcome) -> Self {
        Self {
            elapsed_seconds: elapsed.as_secs_f64(),
            user_seconds: usage.user.as_secs_f64(),
            preemptions: usage.involuntary_switches as f64,
        }
    }
}

/// What is known about both runs.
#[derive(Debug, Clone, Copy)]
pub struct Runs {
    pub native: Effort,
    pub second: Effort,
    /// The part of the second run's CPU time that was not the engine's.
    pub code_seconds: Option<f64>,
    /// The CPU time that counting is likely to have added to the second run's code.
    pub added_seconds: f64,
    pub simulates: bool,
    /// Whether any process had several threads.
    pub has_threads: bool,
    /// The calls of all marked regions in the native run.
    pub marked_calls: f64,
}

impl Runs {
    pub fn less_work(self) -> Option<LessWork> {
        let Self { native, second, code_seconds, .. } = self;
        let first = native.user_seconds;
        // Threads that spin while they wait for a preempted one can waste any amount of CPU time.
        if self.has_threads && native.preemptions > MAX_PREEMPTION_HERTZ * first {
            return None;
        }
        // Markers read the hardware counters in the native run only.
        let work = first - self.marked_calls * MAX_MARKER_SECONDS;
        let quicker = |seconds: f64, factor: f64| {
            (work > factor * (seconds + NOISE_SECONDS))
                .then_some(LessWork { native_seconds: first, instrumented_seconds: seconds })
        };
        // Threads that contend for memory or for a cache line can be faster under simulation.
        let is_serial = first < MAX_SERIAL_THREADS * native.elapsed_seconds;
        let in_all = quicker(second.user_seconds, MAX_SPEEDUP);
        let should_be_longer = self.added_seconds > MIN_ADDED_SHARE * first + MIN_ADDED_SECONDS;
        if is_serial && should_be_longer && self.took_equally_long() {
            let instrumented_seconds = (second.user_seconds - self.added_seconds).max(0.0);
            return Some(LessWork { native_seconds: first, instrumented_seconds });
        }
        in_all.filter(|_| is_serial || !self.simulates).or_else(|| {
            let factor = if self.took_equally_long() {
                MAX_CODE_SPEEDUP_IN_EQUAL_TIME
            } else {
                is_serial.then_some(MAX_CODE_SPEEDUP)?
            };
            quicker(code_seconds?, factor)
        })
    }

    /// A program may watch the wall clock or its CPU time, and only on an idle host do both agree.
    fn took_equally_long(self) -> bool {
        let is_equal = |first: f64, second: f64| {
            let margin = EQUAL_TIME_SHARE * first + NOISE_SECONDS;
            (-margin..margin + ENGINE_START_SECONDS).contains(&(second - first))
        };
        is_equal(self.native.elapsed_seconds, self.second.elapsed_seconds)
            || is_equal(self.native.user_seconds, self.second.user_seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(user_seconds: f64, elapsed_seconds: f64) -> Effort {
        Effort { elapsed_seconds, user_seconds, preemptions: 0.0 }
    }

    fn serial(seconds: f64) -> Effort {
        run(seconds, seconds)
    }

    fn runs(native: Effort, second: Effort, code_seconds: Option<f64>) -> Runs {
        let simulates = code_seconds.is_some();
        Runs {
            native,
            second,
            code_seconds,
            added_seconds: 0.0,
            simulates,
            has_threads: true,
            marked_calls: 0.0,
        }
    }

    #[test]
    fn a_second_run_in_under_half_the_cpu_time_did_less() {
        let compare = |first, second| runs(first, second, None).less_work();
        assert_eq!(compare(serial(10.0), serial(5.1)), None);
        let quicker = Some(LessWork { native_seconds: 10.0, instrumented_seconds: 4.9 });
        assert_eq!(compare(serial(10.0), serial(4.9)), quicker);
        assert_eq!(compare(run(10.0, 2.0), run(4.9, 1.0)), quicker);
        // The first run may have waited for a disk, or have been too short to tell.
        assert_eq!(compare(run(1.0, 10.0), serial(1.0)), None);
        assert_eq!(compare(serial(0.03), serial(0.0)), None);
    }

    #[test]
    fn spinning_markers_and_contention_are_not_work() {
        let quicker = runs(serial(10.0), serial(1.0), None);
        let preempted = Runs { native: Effort { preemptions: 2500.0, ..serial(10.0) }, ..quicker };
        assert_eq!(preempted.less_work(), None);
        assert!(Runs { has_threads: false, ..preempted }.less_work().is_some());
        assert_eq!(Runs { marked_calls: 1e6, ..quicker }.less_work(), None);
        assert!(Runs { marked_calls: 1e5, ..quicker }.less_work().is_some());
        assert_eq!(runs(run(10.0, 2.0), run(4.0, 0.8), Some(1.0)).less_work(), None);
    }

    #[test]
    fn the_engine_does_not_hide_a_serial_run_that_did_less() {
        let compare = |code| runs(serial(10.0), serial(30.0), Some(code)).less_work();
        assert_eq!(compare(3.4), None);
        assert_eq!(
            compare(3.2),
            Some(LessWork { native_seconds: 10.0, instrumented_seconds: 3.2 })
        );
    }

    #[test]
    fn costly_counting_that_takes_no_longer_has_a_fixed_time() {
        let compare = |second, added_seconds| {
            Runs { added_seconds, ..runs(serial(10.0), serial(second), None) }.less_work()
        };
        let less = LessWork { native_seconds: 10.0, instrumented_seconds: 6.0 };
        assert_eq!(compare(10.0, 4.0), Some(less));
        assert_eq!([compare(10.0, 1.0), compare(12.0, 4.0)], [None; 2]);
    }

    #[test]
    fn a_run_that_the_engine_does_not_lengthen_has_a_fixed_time() {
        let compare = |first, second, code| runs(first, second, Some(code)).less_work();
        assert!(compare(serial(10.0), serial(10.1), 6.0).is_some());
        assert!(compare(run(40.0, 10.0), run(40.1, 10.1), 24.0).is_some());
        assert!(compare(serial(10.0), run(7.0, 10.1), 4.0).is_some());
        assert!(compare(serial(10.0), run(10.1, 20.0), 6.0).is_some());
        // The engine cost little, or the runs differ in length.
        assert_eq!(compare(serial(10.0), serial(10.1), 7.0), None);
        assert_eq!(compare(serial(10.0), serial(10.5), 6.0), None);
        assert_eq!(compare(serial(10.0), serial(9.5), 6.0), None);
    }
}
