//! Samples a program, and opens windows when they are due.

use std::time::{Duration, SystemTime};

use eaves_count::{PartState, RegionWatch};
use eaves_exact::Caches;
use eaves_launch::Usage;
use eaves_result::Problem;
use eaves_sample::{RawSamples, Sampler, now};
use eaves_sys::clock::thread_cpu_time;
use eaves_sys::os::Task;

use crate::recording::{Pause, Recording, Window};
use crate::schedule::{Occasion, Schedule, Slot};
use crate::tracer::Tracer;
use crate::unknown::UnknownCode;

/// Probes are read this often at first, and ever less often in a long run.
const MIN_READING_INTERVAL: f64 = 0.003;
const READINGS_PER_DOUBLING: f64 = 400.0;
/// How long to wait for a thread to be in the code that a window is for.
const MAX_WAIT_FOR_CODE: Duration = Duration::from_millis(40);
const GATE_INTERVAL: Duration = Duration::from_micros(500);

/// What to record.
#[derive(Debug, Clone)]
pub struct Request {
    /// The caches that windows simulate, or why there are to be no windows.
    pub caches: Result<Caches, &'static Problem>,
    pub part: Excerpt,
    /// Whether windows must coincide with those of other ranks.
    pub is_in_step: bool,
    /// Whether to keep bursts of the trace, and to find out which data it uses.
    pub keeps_bursts: bool,
}

/// The part of a run that is recorded. By default it is all.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Excerpt {
    pub delay: Duration,
    pub duration: Option<Duration>,
    /// The name of a region. Only the time in which some thread is in it is recorded.
    pub region: Option<String>,
}

pub struct Recorder {
    root: u32,
    sampler: Sampler,
    tracer: Result<Tracer, &'static Problem>,
    regions: Option<RegionWatch>,
    part: Excerpt,
    schedule: Schedule,
    unknown: UnknownCode,
    is_in_step: bool,
    start: f64,
    pauses: Vec<Pause>,
    paused_seconds: f64,
    /// The state at the start of the current pause.
    pause: Option<(f64, Vec<PartState>)>,
    /// The usage during pauses. During one, it is all the other usage.
    paused_usage: Usage,
    /// The CPU time of the polls outside pauses.
    own_seconds: f64,
    last_reading: f64,
    last_window: f64,
    is_released: bool,
}

impl Recorder {
    /// `sampler` must be attached to `root`.
    pub fn new(
        root: u32,
        sampler: Sampler,
        request: Request,
        regions: Option<RegionWatch>,
    ) -> Self {
        let start = now();
        let mut recorder = Self {
            root,
            sampler,
            tracer: request.caches.and_then(|caches| Tracer::new(caches, request.keeps_bursts)),
            regions,
            part: request.part,
            schedule: Schedule::default(),
            unknown: UnknownCode::default(),
            is_in_step: request.is_in_step,
            start,
            pauses: Vec::new(),
            paused_seconds: 0.0,
            pause: None,
            paused_usage: Usage::default(),
            own_seconds: 0.0,
            last_reading: start,
            last_window: start,
            is_released: false,
        };
        recorder.follow_gate();
        recorder
    }

    /// Whether the time that was asked for has passed.
    pub fn is_done(&self) -> bool {
        self.part
            .duration
            .is_some_and(|it| now() - self.start >= (self.part.delay + it).as_secs_f64())
    }

    /// Does what is due, and returns the time after which the same thread should call it again.
    pub fn poll(&mut self) -> Duration {
        let (before, was_paused) = (thread_cpu_time(), self.pause.is_some());
        let pause = self.do_what_is_due();
        self.own_seconds +=
            if was_paused { 0.0 } else { (thread_cpu_time() - before).as_secs_f64() };
        pause
    }

    fn do_what_is_due(&mut self) -> Duration {
        let pause = self.sampler.poll();
        self.follow_gate();
        if self.is_done() {
            self.release();
        }
        let has_gate = self.part.region.is_some() && !self.is_released;
        let pause = if has_gate { pause.min(GATE_INTERVAL) } else { pause };
        if self.pause.is_some() || self.tracer.is_err() {
            return pause;
        }
        let time = now() - self.start - self.paused_seconds;
        let interval = (time / READINGS_PER_DOUBLING).max(MIN_READING_INTERVAL);
        if now() >= self.last_reading + interval {
            self.read_probes(true);
            // The latest samples are still on their way.
            let recent = self.sampler.samples_since(now() - interval - 3.0 * pause.as_secs_f64());
            let since = now();
            if let Some(task) = self.tracer.as_mut().ok().and_then(|tracer| tracer.pulse(recent)) {
                self.sampler.note_stop(task, since);
            }
            if !self.is_in_step
                && let Some(occasion) = self.occasion(time)
            {
                self.window_of_own(occasion, time);
            }
        }
        let until_slot = if self.is_in_step { self.window_in_step() } else { interval };
        pause.min(Duration::from_secs_f64(interval.min(until_slot)))
    }

    /// Opens a window if all ranks have one now. Returns the time until the next.
    fn window_in_step(&mut self) -> f64 {
        let clock = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let Slot { start, length } = Slot::around(clock(), now() - self.start);
        if clock() >= start {
            self.window(start + length - clock());
        }
        (start - clock()).max(0.0)
    }

    fn is_wanted(&self) -> bool {
        let is_open = |name: &String| {
            self.regions.as_ref().is_some_and(|regions| {
                let (states, names) = (regions.states(), regions.names());
                states
                    .iter()
                    .any(|it| it.open_seconds.is_some() && names[it.part.region].name == *name)
            })
        };
        now() - self.start >= self.part.delay.as_secs_f64()
            && !self.is_done()
            && self.part.region.as_ref().is_none_or(is_open)
    }

    fn follow_gate(&mut self) {
        match (self.is_wanted(), &self.pause) {
            (false, None) => self.begin_pause(),
            (true, Some(_)) => self.end_pause(None),
            _ => {}
        }
    }

    /// Tells whether a window is due. If there is code that needs one, it also waits for a thread to be there.
    fn occasion(&mut self, time: f64) -> Option<Occasion> {
        let (tracer, samples) =
            (self.tracer.as_mut().ok()?, self.sampler.samples_since(self.unknown.until));
        let need = self.unknown.add(samples, |it| tracer.knows(it.pid, it.address));
        let occasions =
            [Some(Occasion::Regular), need.map(|it| Occasion::NewCode { share: it.share })];
        let occasion =
            occasions.into_iter().flatten().find(|&it| self.schedule.allows(it, time))?;
        if let Some(need) = need {
            self.unknown.serve(need);
            self.sampler.wait_for(MAX_WAIT_FOR_CODE, |sample| need.contains(sample));
        }
        // A program without samples only sleeps, or is in the kernel.
        (self.unknown.until > self.last_window).then_some(occasion)
    }

    fn window_of_own(&mut self, occasion: Occasion, time: f64) {
        if eaves_launch::threads_below([self.root]).into_iter().any(Task::is_running) {
            let length = self.schedule.length(occasion, time);
            // A window in which nothing could be traced costs little, but must not be repeated at once.
            let seconds = self.window(length).max(length / 8.0);
            self.schedule.add(occasion, time, seconds);
        }
    }

    /// Returns the time that the window took.
    fn window(&mut self, length: f64) -> f64 {
        let (index, start, length) =
            (self.pauses.len(), now(), Duration::from_secs_f64(length.max(0.0)));
        let before = thread_cpu_time();
        self.begin_pause();
        let Self { tracer: Ok(tracer), sampler, regions, root, is_in_step, .. } = self else {
            return 0.0;
        };
        let mut meanwhile = || {
            sampler.poll();
            *is_in_step && !eaves_launch::threads_of(*root).into_iter().all(Task::has_ended)
        };
        let mut window = tracer.window(*root, index, length, regions.as_ref(), &mut meanwhile);
        let placing = now();
        if tracer.place_anchors(sampler) {
            window.held_seconds += now() - placing;
        }
        tracer.name_data(sampler);
        self.schedule.has_found_work |= tracer.has_anchors();
        if self.is_in_step && window.held_seconds > 0.0 {
            // What this rank did not spend in the code cache, it spent waiting for ranks that did.
            window.held_seconds = now() - start;
        }
        self.end_pause(Some(window));
        self.own_seconds -= (thread_cpu_time() - before).as_secs_f64();
        self.last_window = now();
        self.last_window - start
    }

    fn read_probes(&mut self, was_sampled: bool) {
        self.tracer.iter_mut().for_each(|tracer| tracer.read_probes(was_sampled));
        self.last_reading = now();
    }

    fn part_states(&self) -> Vec<PartState> {
        self.regions.as_ref().map(RegionWatch::states).unwrap_or_default()
    }

    fn toggle(&mut self) {
        self.paused_usage = eaves_launch::usage_below(self.root).without(self.paused_usage);
        self.sampler.toggle_pause();
    }

    fn begin_pause(&mut self) {
        self.toggle();
        self.read_probes(true);
        self.pause = Some((now(), self.part_states()));
    }

    fn end_pause(&mut self, window: Option<Window>) {
        let Some((start, before)) = self.pause.take() else { return };
        self.toggle();
        self.read_probes(false);
        let (after, span) = (self.part_states(), start..now());
        let seconds = |it: &PartState| it.completed_seconds + it.open_seconds.unwrap_or(0.0);
        let before = |number| before.get(number);
        let parts = || after.iter().map(|it| (before(it.part.number), it));
        self.paused_seconds += span.end - span.start;
        self.pauses.push(Pause {
            window,
            part_seconds: parts()
                .map(|(old, new)| {
                    (seconds(new) - old.map_or(0.0, seconds)).clamp(0.0, span.end - span.start)
                })
                .collect(),
            part_calls: parts()
                .map(|(old, new)| new.calls.saturating_sub(old.map_or(0, |it| it.calls)))
                .collect(),
            span,
        });
    }

    /// Leaves the program as it was.
    fn release(&mut self) {
        if !std::mem::replace(&mut self.is_released, true) {
            self.tracer.iter_mut().for_each(|tracer| tracer.release(self.root));
        }
    }

    /// Ends the recording, and returns it with the samples of the time outside its pauses. A program
    /// that has ended must not have been reaped yet.
    pub fn finish(mut self) -> (Recording, std::io::Result<RawSamples>) {
        self.end_pause(None);
        self.read_probes(true);
        let (span, parts) = (self.start..now(), self.part_states());
        self.sampler.toggle_pause();
        self.release();
        let bursts = self.tracer.as_mut().map(Tracer::take_bursts).unwrap_or_default();
        let (blocks, processes) =
            self.tracer.map_or_else(|problem| (Err(problem), Vec::new()), Tracer::finish);
        let recording = Recording {
            span,
            pauses: self.pauses,
            paused_usage: self.paused_usage,
            own_seconds: self.own_seconds.max(0.0),
            blocks,
            processes,
            bursts,
            parts,
            logged_calls: self.regions.as_ref().map(RegionWatch::logged_calls).unwrap_or_default(),
            thread_lives: self.regions.as_ref().map(RegionWatch::thread_lives).unwrap_or_default(),
            region_names: self.regions.as_ref().map(RegionWatch::names).unwrap_or_default(),
        };
        (recording, self.sampler.finish())
    }
}
