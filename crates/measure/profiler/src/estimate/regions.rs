//! Estimates one thread's work in a marked region, in whichever of two ways is more precise.
//!
//! Short calls fit into windows, which then give the work of a call. Long calls have samples.

use std::collections::{BTreeMap, HashMap};

use eaves_count::{LoggedCalls, PartState};
use eaves_profile::{Counts, Errors, Measure};
use eaves_window::PartWork;

use super::statistics::{Pair, ratio_error, sampling_error};
use super::threads::{Excess, THREAD_ERROR, held_share};
use super::{Estimator, Selection};

/// The error of a rate that also comes from the same code outside the region.
const SHARED_RATE_ERROR: f64 = 0.3;
/// A call that a window saw whole was counted exactly, but its neighbours may differ a little.
const MIN_CALL_ERROR: f64 = 0.005;

fn relative_error(counts: &Counts) -> f64 {
    let error = counts.errors.unwrap_or_default().of(Measure::Instructions) / counts.instructions;
    if counts.is_unobserved || error.is_nan() { f64::INFINITY } else { error }
}

impl Estimator<'_> {
    pub(super) fn of_part(&self, state: &PartState) -> (Counts, Excess) {
        let number = state.part.number;
        let work = self
            .recording
            .processes
            .iter()
            .flat_map(|it| &it.part_work)
            .filter(|it| it.part == number);
        let work: Vec<&PartWork> = work.collect();
        let mut in_windows = BTreeMap::new();
        work.iter().for_each(|it| *in_windows.entry(it.window).or_default() += it.instructions);

        let (mut excess, mut paused_seconds) = (Excess::default(), 0.0);
        for pause in &self.recording.pauses {
            let seconds = pause.part_seconds.get(number).copied().unwrap_or(0.0);
            (excess.seconds, paused_seconds) =
                (excess.seconds + seconds * held_share(pause), paused_seconds + seconds);
            excess.calls += pause
                .part_calls
                .get(number)
                .filter(|_| pause.window.is_none())
                .map_or(0.0, |&it| it as f64);
        }
        let native_seconds = state.completed_seconds - paused_seconds;
        let mut by_time = self.by_time(state, state.completed_seconds - excess.seconds);
        let seen = self.as_seen_in(state.part.region, &in_windows, 0.0);
        let by_call = self.by_call(state, &work, state.calls as f64 - excess.calls);
        let paused_calls: f64 = self
            .recording
            .pauses
            .iter()
            .filter_map(|it| it.part_calls.get(number))
            .map(|&it| it as f64)
            .sum();

        let native_share =
            1.0 - (paused_calls - excess.calls) / (state.calls as f64 - excess.calls);
        by_time.add(&seen);
        match by_call.filter(|it| relative_error(it) < relative_error(&by_time)) {
            Some(counts) if native_share > 0.0 => {
                // The calls in windows would have taken as long as the others.
                let equivalent = native_seconds * (1.0 / native_share - 1.0);
                excess.seconds = paused_seconds - equivalent;
                excess.error = equivalent * relative_error(&counts).hypot(THREAD_ERROR)
                    + native_seconds * work.len() as f64 / state.calls as f64;
                (counts, excess)
            }
            by_call => {
                let [equivalent, error] = self.equivalent_seconds(state.part.region, &in_windows);
                (
                    by_call.unwrap_or(by_time),
                    Excess { seconds: excess.seconds - equivalent, error, ..excess },
                )
            }
        }
    }

    /// Splits a region's instructions in each window among the rows, as the windows saw them.
    fn split(
        &self,
        region: usize,
        instructions: &BTreeMap<usize, f64>,
    ) -> BTreeMap<usize, BTreeMap<usize, f64>> {
        let mut seen: BTreeMap<usize, BTreeMap<usize, f64>> = BTreeMap::new();
        let mut sums: HashMap<usize, f64> = HashMap::new();
        for (index, row) in self.rows.iter().enumerate() {
            let inside = row.observed.parts.iter().filter(|(it, _)| {
                it.regions.contains(&region) && instructions.contains_key(&it.window)
            });
            for (circumstances, counts) in inside {
                *seen.entry(index).or_default().entry(circumstances.window).or_default() +=
                    counts.instructions;
                *sums.entry(circumstances.window).or_default() += counts.instructions;
            }
        }
        for (window, amount) in seen.values_mut().flatten() {
            *amount *= instructions[window] / sums[window];
        }
        seen
    }

    /// The counts of instructions that are like those that the windows saw in a region.
    fn as_seen_in(&self, region: usize, instructions: &BTreeMap<usize, f64>, error: f64) -> Counts {
        let mut counts = Counts { errors: Some(Errors::default()), ..Counts::default() };
        for (row, by_window) in self.split(region, instructions) {
            self.mixed(&self.rows[row], &by_window, Some(region), error)
                .inspect(|it| counts.add(it));
        }
        counts
    }

    fn equivalent_seconds(&self, region: usize, instructions: &BTreeMap<usize, f64>) -> [f64; 2] {
        let parts = self
            .split(region, instructions)
            .into_iter()
            .flat_map(|(row, windows)| windows.into_iter().map(move |it| (row, it)));
        let seconds =
            parts.map(|(row, (window, it))| self.native_seconds(&self.rows[row], it, window));
        seconds.fold([0.0; 2], |[sum, errors], [seconds, error]| [sum + seconds, errors + error])
    }

    fn by_call(&self, state: &PartState, work: &[&PartWork], calls: f64) -> Option<Counts> {
        let pairs: Vec<Pair> = work
            .iter()
            .map(|it| Pair {
                amount: it.instructions,
                base: it.calls as f64 - it.cuts as f64 / 2.0,
                weight: 1.0,
            })
            .collect();
        let seen: f64 = pairs.iter().map(|it| it.base).sum();
        let cuts = work.iter().map(|it| it.cuts as f64).sum::<f64>() / 2.0;
        let unseen_share = (1.0 - seen / calls).max(0.0);
        let error = (unseen_share * ratio_error(&pairs).max(MIN_CALL_ERROR)).hypot(cuts / seen);
        let mut instructions = BTreeMap::new();
        work.iter().for_each(|it| {
            *instructions.entry(it.window).or_default() += it.instructions * calls / seen
        });
        (seen >= 1.0).then(|| self.as_seen_in(state.part.region, &instructions, error))
    }

    /// The counts of the time that passed natively, from the samples in the calls that were logged.
    fn by_time(&self, state: &PartState, native_seconds: f64) -> Counts {
        let LoggedCalls { calls, period } = &self.recording.logged_calls[state.part.number];
        // A call that is shorter than the period of the log stands for those that were not logged.
        let weight = |call: &std::ops::Range<f64>| (period / (call.end - call.start)).max(1.0);
        let unpaused = |call: &std::ops::Range<f64>| {
            let overlaps = self.recording.pauses.iter().map(|it| it.seconds_within(call));
            call.end - call.start - overlaps.sum::<f64>()
        };
        let scale =
            native_seconds / calls.iter().map(|call| weight(call) * unpaused(call)).sum::<f64>();
        let mut selection = Selection { region: Some(state.part.region), ..Selection::default() };
        let (mut samples, mut in_segments) = (0, BTreeMap::new());
        for &index in self.by_thread.get(&state.part.tid).into_iter().flatten() {
            let (sample, source) = (&self.history[index], self.sources[index]);
            *in_segments.entry(source).or_insert(0.0) += sample.seconds;
            let call = calls[..calls.partition_point(|call| call.start <= sample.time)].last();
            if let Some(call) = call.filter(|call| call.contains(&sample.time) && scale.is_finite())
            {
                *selection.seconds.entry(source).or_default() +=
                    sample.seconds * weight(call) * scale;
                samples += 1;
            }
        }
        let total: f64 = selection.seconds.values().sum();
        let shared: f64 = selection
            .seconds
            .iter()
            .map(|(source, own)| own * (1.0 - own / in_segments[source]).max(0.0))
            .sum();
        let threads = if self.by_thread.len() > 1 { THREAD_ERROR } else { 0.0 };
        selection.error = sampling_error(samples, calls.len().min(samples))
            .hypot(SHARED_RATE_ERROR * shared / total)
            .hypot(threads);
        let mut counts = self.counts(&selection);
        // Without a sample, the thread either slept or was there too briefly.
        let period = self.history.first().map_or(0.0, |sample| sample.seconds);
        let was_missed =
            samples == 0 && calls.iter().map(unpaused).sum::<f64>() < MIN_SLEEP_PERIODS * period;
        counts.is_unobserved |= was_missed && native_seconds > MIN_NATIVE_SECONDS;
        counts
    }
}

/// A thread that has no sample in so many sampling periods has done no work to speak of.
const MIN_SLEEP_PERIODS: f64 = 20.0;
/// A region with less time outside windows lay inside them.
const MIN_NATIVE_SECONDS: f64 = 1e-6;
