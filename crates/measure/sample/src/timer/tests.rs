//! Tests that turn synthetic kernel records into sampled times. Times are in microseconds.

use super::absence::Absences;
use super::records::{Event, Record};
use super::tracker::{SHORT_PERIOD_NANOSECONDS, Tracker};
use crate::context::ContextCollector;
use crate::location::Location;
use crate::maps::Mapping;
use crate::samples::Samples;
use crate::states::Outside;

const PERIOD: u64 = 500;
const WORK: u64 = 0x1000;
const ELSEWHERE: u64 = 0x9000;

#[derive(Default)]
struct Run {
    records: Vec<Record>,
    user_microseconds: u64,
    kernel_microseconds: u64,
}

impl Run {
    fn record(&mut self, time: u64, cpu: u32, tid: u32, event: Event) {
        self.records.push(Record { time: 1000 * time, cpu, pid: 1, tid, event });
    }

    fn sample(&mut self, time: u64, cpu: u32, tid: u32, address: u64) {
        self.record(time, cpu, tid, Event::Sample { address, nanoseconds: 1000 * PERIOD });
    }

    /// Records a thread's whole life. `address` gives its instruction pointer at a time.
    fn thread(&mut self, tid: u32, cpu: u32, life: std::ops::Range<u64>, address: fn(u64) -> u64) {
        self.record(life.start, cpu, tid, Event::SwitchIn);
        for time in life.clone().step_by(PERIOD as usize).skip(1) {
            self.sample(time, cpu, tid, address(time));
        }
        self.record(life.end, cpu, tid, Event::Exit);
        self.user_microseconds += life.end - life.start;
    }

    fn finish(mut self) -> Samples {
        let mut tracker = Tracker::default();
        (tracker.period_nanoseconds, tracker.absences) =
            (1000 * PERIOD, Absences::new(1000 * PERIOD));
        let code = Mapping { start: 0, bytes: 1 << 20, offset: 0, file: Some(0) };
        tracker.apply(Record { time: 0, cpu: 0, pid: 1, tid: 0, event: Event::Map(code) });
        tracker.apply(Record {
            time: 0,
            cpu: 0,
            pid: 1,
            tid: 0,
            event: Event::SwitchOut { is_preempted: false },
        });
        self.records.sort_by_key(|record| record.time);
        self.records.into_iter().for_each(|record| tracker.apply(record));
        tracker
            .finish(0, Some(ContextCollector::new(std::process::id())))
            .reconcile(self.user_microseconds as f64 * 1e-6, self.kernel_microseconds as f64 * 1e-6)
    }
}

/// The CPU time and the elapsed time at an address, in milliseconds.
fn milliseconds(samples: &Samples, offset: u64) -> [u64; 2] {
    let times = samples
        .times
        .iter()
        .filter(|((location, _), _)| *location == Location::InFile { file: 0, offset });
    let sums =
        times.fold([0.0; 2], |[cpu, wall], (_, it)| [cpu + it.cpu_seconds, wall + it.wall_seconds]);
    sums.map(|seconds| (seconds * 1e3).round() as u64)
}

#[test]
fn threads_side_by_side_share_the_elapsed_time() {
    let mut run = Run::default();
    (0..2).for_each(|cpu| run.thread(10 + cpu, cpu, 0..100_100, |_| WORK));
    assert_eq!(milliseconds(&run.finish(), WORK), [200, 100]);
}

#[test]
fn short_threads_in_turn_on_two_cpus_get_all_their_time_and_share_none() {
    let mut run = Run::default();
    for turn in 0..400 {
        let start = u64::from(turn) * 1000;
        run.thread(10 + turn, turn % 2, start..start + 900, |_| WORK);
    }
    run.thread(5, 0, 400_000..500_100, |_| ELSEWHERE);
    let samples = run.finish();
    assert_eq!([WORK, ELSEWHERE].map(|it| milliseconds(&samples, it)), [[360; 2], [100; 2]]);
    assert!((samples.busy_seconds - 0.4601).abs() < 1e-9);
}

#[test]
fn a_thread_that_spins_meanwhile_does_not_shorten_a_loop() {
    let mut run = Run::default();
    run.thread(10, 0, 0..400_100, |time| if time <= 200_000 { WORK } else { ELSEWHERE });
    run.thread(11, 1, 0..400_100, |time| if time <= 200_000 { ELSEWHERE } else { WORK });
    let [cpu, wall] = milliseconds(&run.finish(), WORK);
    // It takes three samples to see that a thread stays where it is.
    assert!(cpu == 400 && wall >= 398, "{cpu} {wall}");
}

#[test]
fn the_time_of_threads_without_a_sample_goes_to_no_other() {
    let mut run = Run::default();
    run.thread(5, 0, 0..100_100, |_| ELSEWHERE);
    (0..300).for_each(|n| {
        run.thread(10 + n, 1, u64::from(n) * 300..u64::from(n) * 300 + 200, |_| WORK)
    });
    let samples = run.finish();
    assert_eq!(milliseconds(&samples, ELSEWHERE)[0], 100);
    assert!((samples.unattributed_seconds - 0.06).abs() < 1e-9);
}

#[test]
fn the_short_timer_tells_where_brief_threads_spend_their_time() {
    let mut run = Run::default();
    // The usual timer samples each thread once, in the second half of its work.
    let address = |time| if time % 1000 <= 410 { WORK } else { ELSEWHERE };
    for turn in 0..400 {
        let (tid, start) = (10 + turn, u64::from(turn) * 1000);
        run.thread(tid, 1, start..start + 821, address);
        for time in (start..start + 821).step_by(41).skip(1).filter(|_| turn % 8 == 0) {
            let nanoseconds = SHORT_PERIOD_NANOSECONDS;
            run.record(time, 1, tid, Event::Sample { address: address(time), nanoseconds });
        }
    }
    let samples = run.finish();
    assert_eq!([WORK, ELSEWHERE].map(|it| milliseconds(&samples, it)), [[164; 2]; 2]);
    assert_eq!(samples.biased_seconds, 0.0);
}

#[test]
fn throttled_time_goes_to_the_code_that_was_throttled() {
    let mut run = Run::default();
    run.thread(10, 0, 0..100_100, |_| ELSEWHERE);
    // The kernel allows one sample in each tick of 4 ms.
    for tick in (200_000..600_000).step_by(4000) {
        run.record(tick, 0, 11, Event::Unthrottle);
        run.record(tick + PERIOD, 0, 11, Event::Throttle);
        run.sample(tick + PERIOD, 0, 11, WORK);
    }
    run.record(600_000, 0, 11, Event::Exit);
    run.user_microseconds += 400_000;
    // This thread is nearly always in the kernel, so its first sample of each tick comes late.
    for tick in (600_000..1_000_000).step_by(4000) {
        run.record(tick, 0, 12, Event::Unthrottle);
        run.record(tick + 3 * PERIOD, 0, 12, Event::Throttle);
        run.sample(tick + 3 * PERIOD, 0, 12, 0);
        run.user_microseconds += PERIOD;
        run.kernel_microseconds += 4000 - PERIOD;
    }
    run.record(1_000_000, 0, 12, Event::Exit);
    let samples = run.finish();
    assert_eq!([WORK, ELSEWHERE].map(|it| milliseconds(&samples, it)), [[400; 2], [100; 2]]);
}

#[test]
fn lost_samples_are_made_up_for() {
    let mut run = Run::default();
    run.thread(10, 0, 0..200_100, |_| WORK);
    run.records.retain(|record| !(50_000_001..100_000_001).contains(&record.time));
    run.record(100_000, 0, 10, Event::Lost);
    let samples = run.finish();
    assert_eq!(milliseconds(&samples, WORK), [200; 2]);
    assert!((samples.lost_seconds - 0.05).abs() < 1e-9);
}

#[test]
fn missing_samples_are_the_kernels_time_and_switches_give_the_rest() {
    let mut run = Run::default();
    run.thread(10, 0, 0..400_100, |_| WORK);
    let is_absent = |record: &Record| (100_000_001..350_000_001).contains(&record.time);
    run.records.retain(|record| !is_absent(record));
    for (from, to, is_preempted) in [(200_000, 300_000, false), (300_000, 350_000, true)] {
        run.record(from, 0, 10, Event::SwitchOut { is_preempted });
        run.record(to, 0, 10, Event::SwitchIn);
    }
    (run.user_microseconds, run.kernel_microseconds) = (150_100, 100_000);
    let states = run.finish().context.states;
    let milliseconds = |state| {
        let own = states.iter().filter(|(_, other, ..)| *other == state);
        own.map(|(.., seconds)| 1e3 * seconds).sum::<f64>().round()
    };
    assert_eq!(
        [Outside::Kernel, Outside::Asleep, Outside::Preempted].map(milliseconds),
        [100.0, 100.0, 50.0]
    );
}
