//! Adds the work that was done during windows, traced or not, to the time of the samples outside them.

use std::collections::HashMap;

use eaves_sample::TimedSample;
use eaves_window::Recording;

use super::segments::{OTHER_TIME_ERROR, seconds_of};
use super::{Estimator, OTHER_CODE_ERROR, Row};
use crate::code_map::WAITING;

impl Estimator<'_> {
    /// The time that some of a row's instructions take natively, and its error.
    pub(super) fn native_seconds(&self, row: &Row, instructions: f64, window: usize) -> [f64; 2] {
        let (rate, error) = match row.rates.rate_at(self.recording.pauses[window].span.start) {
            Some(rate) => (rate, OTHER_TIME_ERROR / 2.0),
            None => (self.guessed_rate(row), OTHER_CODE_ERROR),
        };
        [instructions / rate, error * instructions / rate]
    }

    /// Each code's samples also stand for the work that it did in windows, and for its share of the moments
    /// in them that passed natively. They do not stand for the time that its inner probes took.
    pub(super) fn add_work_in_windows(&mut self, in_pauses: Option<&[(TimedSample, usize)]>) {
        let mut window_seconds: HashMap<usize, f64> = HashMap::new();
        for row in &self.rows {
            for (window, instructions) in row.observed.instructions.by_window() {
                let [seconds, error] = self.native_seconds(row, instructions, window);
                *window_seconds.entry(row.code).or_default() += seconds;
                self.window_error_seconds += error;
            }
        }
        for row in self.rows.iter().filter(|row| row.rates.excess_seconds != 0.0) {
            *window_seconds.entry(row.code).or_default() -= row.rates.excess_seconds;
        }
        self.window_seconds = window_seconds.values().sum();
        let sampled = |samples: &[usize]| seconds_of(self.history, samples);
        self.factors = (self.by_code.iter())
            .map(|(&code, samples)| {
                (code, 1.0 + window_seconds.get(&code).unwrap_or(&0.0) / sampled(samples))
            })
            .collect();
        // Threads wait for each other in windows as they do outside.
        let working: f64 = self
            .by_code
            .iter()
            .filter(|(code, _)| **code != WAITING)
            .map(|(_, it)| sampled(it))
            .sum();
        self.factors
            .insert(WAITING, 1.0 + if working > 0.0 { self.window_seconds / working } else { 0.0 });
        let mut native = self.native_moments();
        // One thread runs on while another is being caught or released, and eaves may take the CPU of all.
        for (code, seconds) in in_pauses.map(|it| self.sampled_in_windows(it)).unwrap_or_default() {
            self.window_seconds += seconds - native.insert(code, seconds).unwrap_or(0.0);
        }
        for (code, seconds) in native {
            *self.factors.entry(code).or_insert(1.0) += seconds / sampled(&self.by_code[&code]);
        }
        self.working_seconds = working;
    }

    /// The CPU time for which each working code in a file ran natively during windows.
    fn sampled_in_windows(&self, in_pauses: &[(TimedSample, usize)]) -> HashMap<usize, f64> {
        let in_files = self.by_code.iter().filter(|&(&code, samples)| {
            code != WAITING && !self.history[samples[0]].location.is_generated()
        });
        let mut seconds: HashMap<usize, f64> = in_files.map(|(&code, _)| (code, 0.0)).collect();
        let position = |time: f64| in_pauses.partition_point(|(it, _)| it.time < time);
        for (pause, _) in self.recording.windows() {
            for (sample, code) in &in_pauses[position(pause.span.start)..position(pause.span.end)] {
                seconds.entry(*code).and_modify(|it| *it += sample.seconds);
            }
        }
        seconds
    }

    /// Each code's CPU time in the moments of windows in which no thread was held, if those are like the
    /// time just before and after their window.
    fn native_moments(&self) -> HashMap<usize, f64> {
        const REACH_SECONDS: f64 = 0.05;
        let (Recording { span, pauses, .. }, mut seconds) = (self.recording, HashMap::new());
        let position = |time: f64| self.history.partition_point(|it| it.time < time);
        for (index, pause) in pauses.iter().enumerate() {
            let Some(window) = pause.window else { continue };
            let earliest = pauses[..index].last().map_or(span.start, |it| it.span.end);
            let latest = pauses.get(index + 1).map_or(span.end, |it| it.span.start);
            let start = earliest.max(pause.span.start - REACH_SECONDS);
            let end = latest.min(pause.span.end + REACH_SECONDS);
            let share =
                (pause.seconds() - window.held_seconds).max(0.0) / (end - start - pause.seconds());
            for sample in (position(start)..position(end)).filter(|_| share.is_finite()) {
                *seconds.entry(self.sources[sample].code).or_default() +=
                    share * self.history[sample].seconds;
            }
        }
        seconds
    }
}
