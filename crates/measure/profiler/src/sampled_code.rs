//! Gives the code that ran its samples, and its counts from windows or from an instrumented run.

use std::collections::HashMap;
use std::io;

use eaves_binary::generated::GeneratedFunction;
use eaves_count::{Measurement, Plan};
use eaves_exact::ProfileMemory;
use eaves_profile::data::Data;
use eaves_profile::snippets::Snippets;
use eaves_profile::{CodeKind, Sampling, Windows};
use eaves_result::Problem;
use eaves_sample::{Location, Samples, Stack, TimedSample};
use eaves_window::Recording;

use crate::blocks::Seen;
use crate::code_map::{CodeMap, WAITING};
use crate::estimate::{Estimator, Intrusion};
use crate::{blocks, data, regions, samples, snippets, stacks};

static NO_PROFILE: Problem = Problem::fixed(
    "the instrumented run gave no profile",
    "see the warnings, and the output of `eaves stat -g MEM -- true`",
);
static OVERFLOW: Problem = Problem::fixed(
    "the program ran more code, or more threads at once, than the profile has room for",
    "raise `ulimit -v` and `ulimit -f`, or report on a smaller part of the program",
);

/// The code that ran, with its samples and its counts.
pub struct SampledCode {
    pub(crate) map: CodeMap,
    pub(crate) missing_counts: Option<Problem>,
    pub(crate) sampling: Result<Sampling, Problem>,
    pub(crate) windows: Option<Windows>,
    pub(crate) snippets: Snippets,
    pub(crate) data: Data,
    /// The processes of the JVM and of Node.js, which may have left perf maps.
    pub runtimes: Vec<u32>,
}

impl SampledCode {
    /// Joins the samples of a native run and the counts of an instrumented one, which had the engine's
    /// profile switched on.
    pub fn replayed(measurement: &Measurement, samples: &io::Result<Samples>) -> Self {
        let (mut this, codes) = Self::new(counted_code(measurement), samples);
        this.add_stacks(samples, &codes, &[], None);
        this
    }

    /// Estimates the code's counts from windows, and completes the measurement of the same run.
    pub fn estimated(
        recording: &Recording,
        samples: &io::Result<Samples>,
        plan: &Plan,
        measurement: &mut Measurement,
    ) -> Self {
        let (mut this, codes, estimator, seen) = Self::with_estimator(recording, samples);
        measurement.apply(plan, &estimator);
        let allocations;
        (this.data, allocations) = data::of(&recording.processes, &seen, &mut this.map);
        if this.missing_counts.is_none() {
            let mut corrections = vec![Default::default(); this.map.code.len()];
            for (index, code) in
                this.map.code.iter_mut().enumerate().filter(|&(index, _)| index != WAITING)
            {
                let seen = std::mem::replace(&mut code.counts, estimator.of_code(index));
                corrections[index] = snippets::miss_correction(&seen, &code.counts);
                if seen.chained_instructions == 0.0 {
                    code.counts.chained_instructions = 0.0;
                }
                if let CodeKind::Loop { iterations, .. } = &mut code.kind {
                    *iterations *= code.counts.instructions / seen.instructions.max(1.0);
                }
            }
            this.snippets = snippets::of(recording, &seen, &this.map, &corrections);
        }
        if let Ok(sampling) = &mut this.sampling {
            let sum = |sampling: &Sampling| {
                sampling.samples.iter().map(|it| it.time.cpu_seconds).sum::<f64>()
            };
            let before = sum(sampling);
            for sample in &mut sampling.samples {
                let factor = estimator.factor(sample.code) * (1.0 - estimator.sampling_share);
                sample.time.cpu_seconds *= factor;
                sample.time.wall_seconds *= factor;
            }
            sampling.busy_seconds *= sum(sampling) / before.max(f64::MIN_POSITIVE);
        }
        let stretch =
            regions::elapsed_seconds(measurement).map(|it| it / estimator.sampled_until(f64::MAX));
        let stretch = stretch.filter(|it| it.is_normal()).unwrap_or(1.0);
        this.add_stacks(
            samples,
            &codes,
            &allocations,
            Some(stacks::Estimates { estimator: &estimator, stretch }),
        );
        let windows = || recording.windows().filter(|(_, window)| window.held_seconds > 0.0);
        this.windows = Some(Windows {
            count: windows().count(),
            seconds: windows().fold(0.0, |sum, (_, it)| sum + it.held_seconds),
        });
        this
    }

    /// Only completes the measurement.
    pub fn estimate_only(
        recording: &Recording,
        samples: &io::Result<Samples>,
        plan: &Plan,
        measurement: &mut Measurement,
    ) {
        measurement.apply(plan, &Self::with_estimator(recording, samples).2);
    }

    fn with_estimator<'a>(
        recording: &'a Recording,
        samples: &'a io::Result<Samples>,
    ) -> (Self, HashMap<Location, usize>, Estimator<'a>, Seen<'a>) {
        let read = |blocks: &'a ProfileMemory| {
            blocks::read_windows(blocks.shared_profile()?, &recording.processes, generated(samples))
        };
        let (map, mut seen) = match recording.blocks.as_ref().map(read) {
            Ok(Some((map, seen))) => (Ok(map), seen),
            Ok(None) => (Err(&NO_PROFILE), Seen::default()),
            Err(&problem) => (Err(problem), Seen::default()),
        };
        let observed = std::mem::take(&mut seen.observations);
        let (this, by_location) = Self::new(map, samples);
        let history = samples.as_ref().map_or(&[][..], |samples| &samples.history);
        let codes: Vec<usize> = history
            .iter()
            .map(|it| by_location.get(&it.location).copied().unwrap_or(WAITING))
            .collect();
        let coded = |it: &TimedSample| Some((*it, *by_location.get(&it.location)?));
        let in_pauses = samples.as_ref().ok().and_then(|it| it.in_pauses.as_ref());
        let in_pauses: Option<Vec<_>> = in_pauses.map(|it| it.iter().filter_map(coded).collect());
        let mut estimator =
            Estimator::new(recording, history, &codes, observed, in_pauses.as_deref());
        // Without windows, the times stay as they were measured.
        if let (Ok(samples), true) = (samples, recording.blocks.is_ok()) {
            estimator.sampling_share = samples.sampling_share;
            estimator.busy_seconds = samples.busy_seconds;
            estimator.intrusion = Intrusion::new(
                [recording.own_seconds, samples.preempted_seconds],
                history.iter().map(|it| it.seconds).sum(),
                samples.busy_seconds,
            );
        }
        (this, by_location, estimator, seen)
    }

    fn add_stacks(
        &mut self,
        samples: &io::Result<Samples>,
        codes: &HashMap<Location, usize>,
        allocations: &[Stack],
        estimates: Option<stacks::Estimates<'_>>,
    ) {
        if let (Ok(samples), Ok(sampling)) = (samples, &mut self.sampling) {
            sampling.stacks = stacks::divide(
                samples,
                &sampling.samples,
                codes,
                allocations,
                &mut self.map,
                estimates,
            );
        }
    }

    /// Also returns the code at each sampled location.
    fn new(
        counted: Result<CodeMap, &'static Problem>,
        samples: &io::Result<Samples>,
    ) -> (Self, HashMap<Location, usize>) {
        let missing_counts = counted.as_ref().err().map(|&problem| problem.clone());
        let mut map = counted.unwrap_or_else(|_| CodeMap::new(generated(samples)));
        let (sampling, codes) =
            match samples.as_ref().map(|samples| samples::attribute(samples, &mut map)) {
                Ok((sampling, codes)) => (Ok(sampling), codes),
                Err(error) => (Err(no_samples(error)), HashMap::new()),
            };
        let runtimes =
            samples.iter().flat_map(|it| &it.context.jit_processes.runtimes).copied().collect();
        (
            Self {
                map,
                missing_counts,
                sampling,
                windows: None,
                snippets: Snippets::default(),
                data: Data::default(),
                runtimes,
            },
            codes,
        )
    }
}

fn generated(samples: &io::Result<Samples>) -> &[GeneratedFunction] {
    samples.as_ref().map_or(&[], |samples| &samples.context.generated)
}

fn no_samples(error: &io::Error) -> Problem {
    Problem::new(
        format!("the kernel refuses both perf_event_open and ptrace: {error}"),
        "allow one: `sudo sysctl kernel.perf_event_paranoid=2`, or `kernel.yama.ptrace_scope=1`",
    )
}

/// Reads the code that the instrumented run executed, with its counts.
fn counted_code(measurement: &Measurement) -> Result<CodeMap, &'static Problem> {
    let engine = measurement.engine.as_ref().filter(|engine| engine.caches.is_some());
    match engine.and_then(|engine| engine.shared_profile()) {
        Some(shared) if shared.header().overflowed.get() != 0 => Err(&OVERFLOW),
        Some(shared) => blocks::read(shared).ok_or(&NO_PROFILE),
        None if measurement.was_interrupted => Err(&eaves_profile::INTERRUPTED),
        None => Err(regions::why_uncounted(measurement).unwrap_or(&NO_PROFILE)),
    }
}
