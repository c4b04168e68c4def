//! Measures how fast a long loop advances, from its own counter in a register.
//!
//! A probe would slow a tight loop, and cannot be put into generated code. So a window finds a register
//! that counts the iterations, and later the native thread is stopped to read it.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use eaves_sys::os::Task;
use libc::user_regs_struct as Registers;

use crate::engine::catch::catch;
use crate::engine::code_cache::CodeCache;
use crate::engine::decode::Step;
use crate::engine::process::Process;
use crate::recording::Pulse;

/// A loop's blocks lie within this distance of each other.
const REACH: u64 = 1024;
/// The native time of the work that fills a trace buffer is at least this.
const BUFFER_SECONDS: f64 = 2e-6;
/// The CPU time that a stop adds varies by tens of microseconds.
const MIN_PULSE: f64 = 300e-6;
const MAX_PULSE: f64 = 2e-3;
const INTERVAL_PER_PULSE: Duration = Duration::from_micros(700);
const SHORT_INTERVAL: Duration = Duration::from_micros(20);
/// A loop must run for this many pulses before it starts again.
const MIN_PULSES_PER_RUN: f64 = 1.5;
/// A pulse is this share of a run, so that few pulses see the loop start again.
const PULSE_SHARE: f64 = 0.15;
/// Fewer breaks than this may all come from the ends of a window.
const MIN_TELLING_BREAKS: u64 = 8;
/// The counter must advance at least this much for each buffer.
const MIN_EXECUTIONS_PER_BUFFER: f64 = 0.5;
/// A window sees little of a loop that stalls. If that has not started again in this many buffers, its runs may
/// be long enough, so it gets a pacer on trial.
const MIN_TRIAL_BUFFERS: u64 = 12;
/// On trial, a pulse must find the same rate twice, within this factor, and this many may fail in a row.
const MAX_TRIAL_RATIO: f64 = 1.2;
const MAX_TRIAL_FAILURES: u32 = 3;
/// No loop iterates faster.
const MAX_RATE: f64 = 2e10;

/// How well a register has counted a loop's iterations.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// The buffers over which it changed exactly as the step's executions say.
    buffers: u64,
    executions: u64,
    breaks: u64,
    /// The code that ran in those buffers.
    code: Option<Range<u64>>,
}

#[derive(Debug, Clone)]
pub struct Pacer {
    pub step: Step,
    pub code: Range<u64>,
    pulse: Duration,
    /// At least how often the step is executed before the loop starts again.
    executions_per_run: f64,
    /// Whether no window has shown that a run is longer than a pulse.
    is_on_trial: bool,
    failures: u32,
    pulses: u32,
    next_pulse: Instant,
}

impl Evidence {
    pub fn add(&mut self, other: Self) {
        self.buffers += other.buffers;
        self.executions += other.executions;
        self.breaks += other.breaks;
        self.code = hull(self.code.take().into_iter().chain(other.code));
    }

    pub fn is_unbroken(&self) -> bool {
        self.breaks == 0
    }

    pub fn pacer(&self, step: Step) -> Option<Pacer> {
        let run_seconds = BUFFER_SECONDS * self.buffers as f64 / (self.breaks + 1) as f64;
        let is_fine = self.executions as f64 >= MIN_EXECUTIONS_PER_BUFFER * self.buffers as f64;
        let is_on_trial = run_seconds < MIN_PULSES_PER_RUN * MIN_PULSE;
        let may_be_long = self.is_unbroken() && self.buffers >= MIN_TRIAL_BUFFERS;
        let code = self.code.clone().filter(|_| is_fine && (may_be_long || !is_on_trial))?;
        let executions_per_run = self.executions as f64 / (self.breaks + 1) as f64;
        let (pulse, next_pulse) = (pulse_for(run_seconds), Instant::now());
        Some(Pacer {
            step,
            code,
            pulse,
            executions_per_run,
            is_on_trial,
            failures: 0,
            pulses: 0,
            next_pulse,
        })
    }
}

fn pulse_for(run_seconds: f64) -> Duration {
    Duration::from_secs_f64((PULSE_SHARE * run_seconds).clamp(MIN_PULSE, MAX_PULSE))
}

impl Pacer {
    /// Takes over what a later window has found out about the same step. Returns whether it is still of use.
    pub fn renew(&mut self, evidence: &Evidence) -> bool {
        let Some(later) = evidence.pacer(self.step) else {
            return evidence.breaks < MIN_TELLING_BREAKS;
        };
        self.is_on_trial &= later.is_on_trial;
        self.code = self.code.start.min(later.code.start)..self.code.end.max(later.code.end);
        self.executions_per_run = match evidence.breaks < MIN_TELLING_BREAKS {
            true => self.executions_per_run.max(later.executions_per_run),
            false => later.executions_per_run,
        };
        true
    }

    pub fn has_failed(&self) -> bool {
        self.is_on_trial && self.failures >= MAX_TRIAL_FAILURES
    }

    pub fn is_due(&self) -> bool {
        self.next_pulse <= Instant::now()
    }

    /// Fits the length of later pulses to the rate that one has found. They also become rarer, because each
    /// holds the thread up.
    pub fn learn(&mut self, pulse: Pulse) {
        self.pulses += 1;
        self.failures = if pulse.rate.is_some() { 0 } else { self.failures + 1 };
        self.next_pulse = Instant::now() + self.pulses * INTERVAL_PER_PULSE;
        self.pulse =
            pulse.rate.map_or(self.pulse, |rate| pulse_for(self.executions_per_run / rate));
    }
}

fn hull(ranges: impl Iterator<Item = Range<u64>>) -> Option<Range<u64>> {
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// Compares a thread's registers with its blocks' executions, from one buffer to the next.
#[derive(Default)]
pub struct Search {
    previous: Option<Registers>,
    /// The steps that matched in the last buffer.
    matched: Vec<Step>,
    pub evidence: HashMap<Step, Evidence>,
}

/// A block near the thread.
pub struct Nearby {
    pub place: u64,
    /// Its executions in the current buffer.
    pub executions: u64,
    range: Range<u64>,
    steps: Vec<Step>,
}

impl Search {
    /// Forgets the last state, because the thread has run natively since.
    pub fn restart(&mut self) {
        (self.previous, self.matched) = (None, Vec::new());
    }

    /// The blocks whose executions [`Self::compare`] needs. There are none if the thread has moved on.
    pub fn nearby(&self, cache: &CodeCache, state: &Registers) -> Vec<Nearby> {
        let stays = self
            .previous
            .is_some_and(|it| it.rip.abs_diff(state.rip) <= REACH && it.rsp == state.rsp);
        let blocks =
            cache.blocks_in(state.rip.saturating_sub(REACH)..state.rip.saturating_add(REACH));
        let blocks =
            stays.then_some(blocks).into_iter().flatten().filter(|block| !block.is_waiting);
        blocks
            .map(|it| Nearby {
                place: it.place,
                executions: 0,
                range: it.range.clone(),
                steps: it.steps.clone(),
            })
            .collect()
    }

    pub fn compare(&mut self, mut nearby: Vec<Nearby>, state: &Registers) {
        nearby.retain(|block| block.executions != 0);
        let mut executions: HashMap<Step, u64> =
            self.matched.iter().map(|&step| (step, 0)).collect();
        for block in &nearby {
            block
                .steps
                .iter()
                .for_each(|&step| *executions.entry(step).or_default() += block.executions);
        }
        let code = hull(nearby.iter().map(|block| block.range.clone()));
        let previous = self.previous.replace(*state).filter(|_| code.is_some());
        self.matched.clear();
        for (step, executions) in executions {
            let evidence = self.evidence.entry(step).or_default();
            match previous.and_then(|it| step.executions(&it, state)) == Some(executions) {
                true => {
                    evidence.add(Evidence {
                        buffers: 1,
                        executions,
                        breaks: 0,
                        code: code.clone(),
                    });
                    self.matched.push(step);
                }
                false => evidence.breaks += 1,
            }
        }
    }
}

/// Takes one pulse of a thread, and returns it with the index of its pacer. Returns `None` unless the
/// thread is in one of the loops at every stop, and has stayed in user space.
///
/// A stop adds CPU time. So a very short interval is measured first, and taken from the long one.
pub fn pulse(process: &Process, task: Task, pacers: &[&Pacer]) -> Option<(usize, Pulse)> {
    let read = || {
        let (thread, registers) = catch(process, task).ok()?;
        let (seconds, faults) = (task.schedstat()?.cpu_ns as f64 * 1e-9, task.page_faults()?);
        drop(thread);
        Some(Stop { registers, seconds, faults })
    };
    let first = read()?;
    let index = pacers.iter().position(|pacer| pacer.code.contains(&first.registers.rip))?;
    let Pacer { step, code, pulse, is_on_trial, .. } = pacers[index];
    let read_after = |pause| {
        std::thread::sleep(pause);
        read().filter(|it| code.contains(&it.registers.rip) && it.faults == first.faults)
    };
    let second = read_after(SHORT_INTERVAL)?;
    let third = read_after(*pulse)?;
    let between = |before: &Stop, after: &Stop| {
        let executions = step.executions(&before.registers, &after.registers);
        executions.filter(|_| before.registers.rsp == after.registers.rsp)
    };
    let short = between(&first, &second)?;
    let rate_between = |before: &Stop, after: &Stop| {
        let seconds = (after.seconds - before.seconds) - (second.seconds - first.seconds);
        let executions =
            between(before, after).filter(|&long| long > short).map(|long| long - short);
        (seconds >= MIN_PULSE / 2.0)
            .then(|| executions.map(|it| it as f64 / seconds).filter(|&rate| rate < MAX_RATE))
    };
    // A loop that starts again between two stops gives a rate at random.
    let fourth = if *is_on_trial { Some(read_after(*pulse)?) } else { None };
    let mut rate = rate_between(&second, &third)?;
    if let Some(fourth) = fourth {
        let pair = rate.zip(rate_between(&third, &fourth)?);
        rate = pair
            .filter(|(a, b)| a.max(*b) <= MAX_TRIAL_RATIO * a.min(*b))
            .map(|(a, b)| a.midpoint(b));
    }
    Some((index, Pulse { time: eaves_sample::now(), rate }))
}

struct Stop {
    registers: Registers,
    /// The thread's CPU time.
    seconds: f64,
    faults: u64,
}
