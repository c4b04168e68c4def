//! Samples with the kernel's CPU-clock event, which needs `perf_event_open` but no hardware counters.

mod absence;
mod cost;
mod inspector;
mod pauses;
mod records;
mod ring;
mod tracker;

use std::io;
use std::time::{Duration, Instant};

use self::absence::Absences;
use self::inspector::Inspector;
use self::records::Record;
pub use self::ring::Start;
use self::ring::{ExtraTimer, Ring};
use self::tracker::{PERIOD_NANOSECONDS, SHORT_PERIOD_NANOSECONDS, Tracker};
use crate::detail::Detail;
use crate::history::History;
use crate::maps::Maps;
use crate::reconcile::RawSamples;
use crate::stacks::{Space, StackReader};

/// The short-period timer is used while brief threads have this share of the CPU time, and for
/// `SHORT_PERIOD_DURATION` afterwards.
const BRIEF_SHARE: f64 = 0.1;
const SHORT_PERIOD_DURATION: Duration = Duration::from_millis(200);
/// That timer runs for only one poll in this many, because a sample can cost 10 µs in a virtual
/// machine. The threads that it samples represent the others.
const POLLS_PER_SHORT_PERIOD: usize = 8;

/// Where a sample is costly, the periods grow so that each timer takes at most this share of the time. Estimates
/// from windows need the shortest period, and take the samples' cost out.
const TIMER_SHARE: f64 = 0.008;
const STACK_TIMER_SHARE: f64 = 0.005;
/// The share of the time that stops for stacks may take, with windows and without.
const STOP_SHARE: f64 = 0.02;
const STOP_SHARE_ALONE: f64 = 0.006;
const MIN_STACK_PERIOD_NANOSECONDS: u64 = 1_130_003;
const MAX_PERIOD_NANOSECONDS: u64 = 3_000_017;
const MAX_STACK_TIMERS: usize = 1 << 14;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// A poll takes a CPU from a program that uses all. It comes after at most this many periods.
const MAX_POLL_PERIODS: u64 = 20;
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Timer {
    rings: Vec<Ring>,
    /// The short-period timer of each CPU. There are none if file descriptors ran out.
    short_timers: Vec<ExtraTimer>,
    /// The timers of the other threads that were running when sampling began.
    thread_timers: Vec<ExtraTimer>,
    are_short_timers_on: bool,
    short_period_until: Instant,
    /// Records that are held back for one poll, because another CPU's ring may still deliver an
    /// earlier one, such as the mapping for a sample.
    pending: Vec<Record>,
    tracker: Tracker,
    inspector: Option<Inspector>,
    pause: Duration,
    polls: usize,
}

impl Timer {
    pub fn open(pid: u32, cpus: &[u32], start: Start, detail: Detail) -> io::Result<Self> {
        let cost = (detail != Detail::Places).then(cost::sample_seconds).flatten().unwrap_or(0.0);
        let period = |share: f64, least: u64| {
            ((cost / share * 1e9) as u64 | 1).clamp(least, MAX_PERIOD_NANOSECONDS)
        };
        let mut tracker = Tracker::default();
        tracker.period_nanoseconds = match detail {
            Detail::StacksAlone => period(TIMER_SHARE, PERIOD_NANOSECONDS),
            Detail::Places | Detail::Stacks => PERIOD_NANOSECONDS,
        };
        let rings = cpus.iter().map(|&cpu| Ring::open(pid, cpu, tracker.period_nanoseconds, start));
        let rings: Vec<_> = rings.collect::<io::Result<_>>()?;
        if rings.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let short = rings.iter().map(|ring| ExtraTimer::open(pid, ring, SHORT_PERIOD_NANOSECONDS));
        let short_timers = short.collect::<io::Result<_>>().unwrap_or_default();
        tracker.absences = Absences::new(tracker.period_nanoseconds);
        let inspector = (detail != Detail::Places).then(|| {
            Inspector::open(
                pid,
                cpus,
                period(STACK_TIMER_SHARE, MIN_STACK_PERIOD_NANOSECONDS),
                start,
                if detail == Detail::StacksAlone { STOP_SHARE_ALONE } else { STOP_SHARE },
            )
        });
        Ok(Self {
            short_timers,
            inspector,
            thread_timers: Vec::new(),
            are_short_timers_on: false,
            short_period_until: Instant::now(),
            rings,
            pending: Vec::new(),
            tracker,
            pause: MIN_POLL_INTERVAL,
            polls: 0,
        })
    }

    pub fn stack_reader(&mut self, pid: u32) -> Option<(&mut StackReader, Space<'_>)> {
        Some((&mut self.inspector.as_mut()?.context.reader, self.tracker.space(pid)?))
    }

    /// Also follows the threads and descendants that the process has already, and reads their mappings.
    pub fn with_running_threads(mut self, pid: u32) -> io::Result<Self> {
        let tasks = eaves_launch::threads_below([pid]);
        for &task in &tasks {
            for ring in self.rings.iter().filter(|_| task.tid != pid) {
                match ExtraTimer::for_thread(task.tid, ring) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    timer => self.thread_timers.push(timer?),
                }
            }
            let time = eaves_sys::clock::ticks(false);
            self.tracker.absences.add_sleeper(task, time);
            self.tracker.maps.entry(task.pid).or_insert_with(|| {
                let text = std::fs::read(format!("/proc/{}/maps", task.pid)).unwrap_or_default();
                Maps::parse(&text, &mut self.tracker.collector.files)
            });
        }
        // These come last, because they can be done without if file descriptors run out.
        for ring in self.inspector.iter().flat_map(Inspector::rings) {
            let others = tasks.iter().filter(|task| task.tid != pid);
            let timers = others.take(MAX_STACK_TIMERS / self.rings.len());
            self.thread_timers
                .extend(timers.filter_map(|task| ExtraTimer::for_thread(task.tid, ring).ok()));
        }
        Ok(self)
    }

    /// Pauses sampling, or resumes it.
    pub fn toggle(&mut self) {
        self.inspector.iter_mut().for_each(|inspector| inspector.rest(&mut self.tracker));
        self.tracker.pauses.toggle(eaves_sys::clock::ticks(false));
    }

    pub fn note_stop(&mut self, task: eaves_sys::os::Task, span: std::ops::Range<f64>) {
        self.tracker.note_stop(task, span);
    }

    pub fn history(&mut self) -> &mut History {
        &mut self.tracker.collector.history
    }

    pub fn poll(&mut self) -> Duration {
        self.inspector.iter_mut().for_each(|inspector| inspector.stop_some(&mut self.tracker));
        let settled = self.pending.last().map_or(0, |record| record.time);
        let (brief, all) = (self.tracker.brief_seconds, self.tracker.on_cpu_seconds);
        self.read(settled);
        let brief = self.tracker.brief_seconds - brief;
        if brief > BRIEF_SHARE * (self.tracker.on_cpu_seconds - all) {
            self.short_period_until = Instant::now() + SHORT_PERIOD_DURATION;
        }
        self.polls += 1;
        let is_wanted = Instant::now() < self.short_period_until;
        let is_on = is_wanted && self.polls.is_multiple_of(POLLS_PER_SHORT_PERIOD);
        if std::mem::replace(&mut self.are_short_timers_on, is_on) != is_on {
            self.short_timers.iter().for_each(|timer| timer.switch(is_on));
        }
        let pause = if is_wanted { MIN_POLL_INTERVAL } else { self.pause };
        let inspection = self.inspector.as_mut().and_then(|it| it.poll(&mut self.tracker));
        inspection.map_or(pause, |it| it.min(pause))
    }

    pub fn finish(mut self) -> RawSamples {
        self.read(u64::MAX);
        let with_rings = self.inspector.as_ref().filter(|it| !it.rings().is_empty());
        let periods = with_rings
            .map(|it| it.period_nanoseconds)
            .into_iter()
            .chain([self.tracker.period_nanoseconds]);
        let rate: f64 = periods.map(|nanoseconds| 1e9 / nanoseconds as f64).sum();
        let context = self.inspector.map(|inspector| inspector.finish(&mut self.tracker));
        let samples = self.tracker.finish(eaves_sys::clock::ticks(false), context);
        RawSamples { sampling_share: rate * cost::sample_seconds().unwrap_or(0.0), ..samples }
    }

    /// Drains the rings, and applies the records up to the time `until`.
    fn read(&mut self, until: u64) {
        let longest = Duration::from_nanos(MAX_POLL_PERIODS * self.tracker.period_nanoseconds);
        self.pause = (self.pause * 5 / 4).min(longest).min(MAX_POLL_INTERVAL);
        for ring in &mut self.rings {
            let bytes = ring.take();
            // Threads that switch all the time fill a ring within milliseconds.
            if bytes.len() > ring::DATA_BYTES / 8 {
                self.pause = MIN_POLL_INTERVAL;
            }
            let files = &mut self.tracker.collector.files;
            self.pending.extend(records::decode_all(&bytes, ring.cpu, ring.id, files));
        }
        self.pending.sort_by_key(|record| record.time);
        let settled = self.pending.partition_point(|record| record.time <= until);
        self.pending.drain(..settled).for_each(|record| self.tracker.apply(record));
    }
}

#[cfg(test)]
mod tests;
