//! Divides the samples of one loop or function in one process into segments, each with its own rate of
//! instructions.
//!
//! An anchor gives its executions during a segment. The nearest windows give the code's instructions for
//! each of those.

use std::ops::Range;

use eaves_sample::TimedSample;
use eaves_window::{Anchor, AnchorCounts, Pause, Pulse, Reading, Traced, anchor_cost};

use super::observed::Observed;
use super::ratios::Ratios;
use super::statistics::{mean_error, sampling_error};

/// A segment has at least this many samples and executions of its anchor, and this many pulses.
const MIN_SAMPLES: usize = 20;
const MIN_EXECUTIONS: f64 = 10.0;
const MIN_PULSES: usize = 4;
/// If more of a segment's pulses fail, the loop's runs have become too short for the others too.
const MAX_FAILED_PULSES: f64 = 0.4;
/// Code has gone on without its anchor once it has this many times the usual samples for one execution.
const SILENCE_FACTOR: f64 = 5.0;
const MAX_COST: f64 = 0.45;
/// The error of a rate that is taken from another time.
pub const OTHER_TIME_ERROR: f64 = 0.25;
/// If an outer loop iterates this much faster or slower than in the windows, its inner loops have probably
/// changed their length. An anchor with few instructions for each execution has no inner loops.
const MAX_MISMATCH: f64 = 1.25;
const MAX_INNER_RATIO: f64 = 100.0;
/// A timer fires at most once in this many instructions.
const MIN_CLOCK_RATIO: f64 = 1e4;
const MIN_WINDOW_SLOWDOWN: f64 = 2.5;
/// No core retires more instructions in a second.
const MAX_INSTRUCTION_RATE: f64 = 3.5e10;
/// Samples of a loop can skid into the short function that it calls, and leave it this many times too little time.
/// That is believed of an anchor that fits this well.
const MAX_SKID_FACTOR: f64 = 3.0;
const MAX_MISFIT_WITH_SKID: f64 = 0.05;
/// A segment's ratio comes from at least this many windows and executions of the anchor, if there are any.
const MIN_WINDOWS: usize = 2;
const MIN_WINDOW_EXECUTIONS: f64 = 300.0;
/// A window at which the code ran twice as fast counts as if it were this many windows further away.
const WINDOWS_PER_DOUBLING: f64 = 4.0;

pub struct Segment {
    /// The indices of its samples.
    pub samples: Vec<usize>,
    pub time: f64,
    /// The index of its anchor in [`Rates::anchors`].
    pub anchor: usize,
    /// The anchor's executions for each second of the code's CPU time.
    pub executions_per_second: f64,
    /// The relative error of that, where it was not counted.
    pub pace_error: Option<f64>,
    /// The windows that give its ratio, as indices into its anchor's.
    pub windows: Vec<usize>,
    /// The factor by which the anchor ran faster or slower than at the times of those windows.
    mismatch: f64,
}

impl Segment {
    /// The relative error of its rate, which comes from the time in it. It cancels out for its own samples.
    pub fn sampling_error(&self) -> f64 {
        sampling_error(self.samples.len(), self.samples.chunk_by(|a, b| a + 1 == *b).count())
    }
}

/// An anchor that some segments use.
pub struct Fitted {
    /// Its index in the process's anchors.
    pub index: usize,
    pub distortion: f64,
    pub ratios: Ratios,
}

#[derive(Default)]
pub struct Rates {
    pub anchors: Vec<Fitted>,
    /// The segments, in the order of their times.
    pub segments: Vec<Segment>,
    /// The samples that no anchor covers.
    pub uncovered: Vec<usize>,
    /// The sampled time that the inner probes of pairs have added.
    pub excess_seconds: f64,
}

impl Rates {
    /// `own` are the indices of the code's samples in `history`.
    pub fn new(
        traced: &Traced,
        observed: &Observed,
        history: &[TimedSample],
        own: Vec<usize>,
        pauses: &[Pause],
    ) -> Self {
        let in_window = |(&window, instructions): (&usize, &f64)| {
            Some(instructions / pauses[window].window?.thread_seconds)
        };
        let by_window = observed.instructions.by_window();
        let window_rate = by_window.iter().filter_map(in_window).fold(0.0, f64::max);
        let mut ranked = Vec::new();
        for (index, anchor) in traced.anchors.iter().enumerate() {
            let cost =
                |misfit| anchor_cost(misfit, anchor.distortion, observed.busiest.0, anchor.address);
            let max_misfit = MAX_COST - cost(0.0);
            if let Some(ratios) =
                Ratios::new(&observed.instructions, anchor, traced, pauses, max_misfit)
            {
                let distortion = anchor.distortion;
                ranked.push((cost(ratios.misfit), Fitted { index, distortion, ratios }));
            }
        }
        ranked.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let mut rates = Self { uncovered: own, ..Self::default() };
        let (mut unseen, slowed) = (Vec::new(), slowed_spans(traced, observed));
        for (cost, fitted) in ranked {
            // A poor anchor is worse than the rate that a better one gave at another time.
            if cost > OTHER_TIME_ERROR && !rates.segments.is_empty() {
                break;
            }
            let first = rates.segments.len();
            rates.claim(&traced.anchors[fitted.index], traced.pid, history);
            unseen.extend(rates.drop_slowed(first, &slowed, history));
            if rates.segments.len() > first {
                choose_windows(&mut rates.segments[first..], &fitted.ratios);
                rates.anchors.push(fitted);
                unseen.extend(rates.drop_doubtful(first, window_rate));
            }
        }
        rates.uncovered.append(&mut unseen);
        rates.segments.sort_by(|a, b| a.time.total_cmp(&b.time));
        rates
    }

    /// Removes those segments from `first` on that overlap the `slowed` spans, notes how much longer they took than
    /// their neighbours, and returns their samples.
    fn drop_slowed(
        &mut self,
        first: usize,
        slowed: &[Range<f64>],
        history: &[TimedSample],
    ) -> Vec<usize> {
        let is_slowed = |it: &Segment| {
            let next = slowed.partition_point(|span| span.end < history[it.samples[0]].time);
            slowed
                .get(next)
                .is_some_and(|span| span.start <= history[it.samples[it.samples.len() - 1]].time)
        };
        if self.segments[first..].iter().all(is_slowed) {
            return Vec::new();
        }
        let dropped: Vec<_> = self.segments.extract_if(first.., |it| is_slowed(it)).collect();
        for segment in &dropped {
            let usual = speed_at(&self.segments[first..], segment.time);
            self.excess_seconds += seconds_of(history, &segment.samples)
                * (1.0 - segment.executions_per_second / usual);
        }
        dropped.into_iter().flat_map(|it| it.samples).collect()
    }

    /// Removes those segments from `first` on whose anchor cannot be trusted, and frees their samples. Returns
    /// the samples of work that no window has seen, which another anchor would get wrong too.
    ///
    /// `window_rate` is the most instructions that the code has run in a second of a window.
    fn drop_doubtful(&mut self, first: usize, window_rate: f64) -> Vec<usize> {
        let (mut unseen, last) = (Vec::new(), self.segments.split_off(first));
        let fits = self.anchors.last().is_some_and(|it| it.ratios.misfit <= MAX_MISFIT_WITH_SKID);
        let max_rate = MAX_INSTRUCTION_RATE * if fits { MAX_SKID_FACTOR } else { 1.0 };
        for segment in last {
            let (ratio, chance) =
                (self.ratio(&segment), 1.0 + 2.0 / (segment.samples.len() as f64).sqrt());
            let rate = segment.executions_per_second * ratio;
            // Only an anchor that follows the clock makes code seem as slow natively as in a window.
            let follows_clock = ratio > MIN_CLOCK_RATIO && rate < MIN_WINDOW_SLOWDOWN * window_rate;
            let is_too_short = first > 0 && segment.samples.len() < MIN_SAMPLES;
            if ratio > MAX_INNER_RATIO && segment.mismatch > MAX_MISMATCH * chance {
                unseen.extend(segment.samples);
            } else if rate <= chance * max_rate && !follows_clock && !is_too_short {
                self.segments.push(segment);
            } else {
                self.uncovered.extend(segment.samples);
            }
        }
        self.uncovered.sort_unstable();
        if self.segments.len() == first {
            self.anchors.pop();
        }
        unseen
    }

    /// Makes segments of the uncovered samples that an anchor covers.
    fn claim(&mut self, anchor: &Anchor, pid: u32, history: &[TimedSample]) {
        let mut claim = Claim {
            history,
            free: &self.uncovered,
            covered: self.covered(history),
            anchor: self.anchors.len(),
            segments: Vec::new(),
        };
        match &anchor.counts {
            AnchorCounts::Counted(readings) => claim.by_count(readings),
            AnchorCounts::Pace { code, pulses } => {
                claim.by_pace(pulses, |it| it.pid == pid && code.contains(&it.address))
            }
        }
        let mut segments = claim.segments;
        let mut taken: Vec<usize> =
            segments.iter().flat_map(|it| it.samples.iter().copied()).collect();
        taken.sort_unstable();
        self.uncovered.retain(|sample| taken.binary_search(sample).is_err());
        self.segments.append(&mut segments);
    }

    fn covered(&self, history: &[TimedSample]) -> Vec<Range<f64>> {
        let span = |it: &Segment| {
            history[it.samples[0]].time..history[it.samples[it.samples.len() - 1]].time
        };
        let mut spans: Vec<_> = self.segments.iter().map(span).collect();
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        // The executions between two segments are in one of them, unless the gap has free samples.
        let has_free = |start, end| {
            let first = self.uncovered.partition_point(|&index| history[index].time < start);
            self.uncovered.get(first).is_some_and(|&index| history[index].time < end)
        };
        spans.dedup_by(|next, last| {
            let joins = !has_free(last.end, next.start);
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        spans
    }

    /// The code's instructions for each execution of a segment's anchor.
    pub fn ratio(&self, segment: &Segment) -> f64 {
        let [instructions, executions] = self.sums(segment);
        instructions / executions
    }

    /// The instructions and the executions in a segment's windows.
    pub fn sums(&self, segment: &Segment) -> [f64; 2] {
        let pairs = segment
            .windows
            .iter()
            .map(|&index| self.anchors[segment.anchor].ratios.all[index].pair);
        pairs.fold([0.0; 2], |[amount, base], it| [amount + it.amount, base + it.base])
    }

    /// The index of the segment that is nearest in time.
    pub fn nearest(&self, time: f64) -> Option<usize> {
        let after = self.segments.partition_point(|segment| segment.time < time);
        let around = after.saturating_sub(1)..self.segments.len().min(after + 1);
        around.min_by(|&a, &b| {
            (self.segments[a].time - time).abs().total_cmp(&(self.segments[b].time - time).abs())
        })
    }

    /// The segment whose rate an uncovered sample gets. Several near ones take turns, because each has few samples.
    pub fn lender(&self, time: f64, turn: usize) -> Option<usize> {
        const ENOUGH_SAMPLES: usize = 100;
        let nearest = self.nearest(time)?;
        let (mut near, mut samples) = (nearest..nearest + 1, self.segments[nearest].samples.len());
        while samples < ENOUGH_SAMPLES && near.len() < self.segments.len() {
            let distance = |index: usize| {
                self.segments.get(index).map_or(f64::MAX, |it| (it.time - time).abs())
            };
            let before = near.start.wrapping_sub(1);
            let next = if distance(before) < distance(near.end) { before } else { near.end };
            near = near.start.min(next)..near.end.max(next + 1);
            samples += self.segments[next].samples.len();
        }
        // Each lends as often as it has samples, which gives their common rate.
        let mut left = turn % samples;
        near.find(|&index| {
            left.checked_sub(self.segments[index].samples.len()).map(|it| left = it).is_none()
        })
    }

    /// Whether the segments before and after some time have nearly the same rate.
    pub fn is_steady_around(&self, time: f64) -> bool {
        const MAX_RATIO: f64 = 1.2;
        let after = self.segments.partition_point(|segment| segment.time < time);
        let Some([a, b]) =
            after.checked_sub(1).and_then(|before| self.segments.get(before..=after))
        else {
            return false;
        };
        let [a, b] = [a, b].map(|it| it.executions_per_second * self.ratio(it));
        a.max(b) <= MAX_RATIO * a.min(b)
    }

    /// The instructions for each second of CPU time, around some time.
    pub fn rate_at(&self, time: f64) -> Option<f64> {
        let segment = &self.segments[self.nearest(time)?];
        Some(segment.executions_per_second * self.ratio(segment)).filter(|&rate| rate > 0.0)
    }
}

/// The CPU time of the samples with these indices.
pub fn seconds_of(history: &[TimedSample], samples: &[usize]) -> f64 {
    samples.iter().map(|&index| history[index].seconds).sum()
}

/// The times at which the inner probe of a pair was on in some code, in order.
fn slowed_spans(traced: &Traced, observed: &Observed) -> Vec<Range<f64>> {
    const REACH_BYTES: u64 = 1024;
    let is_inner = |it: &&Anchor| {
        it.address.abs_diff(observed.busiest.0) <= REACH_BYTES
            && traced.anchors.iter().any(|outer| outer.inner == Some(it.address))
    };
    let readings = traced.anchors.iter().filter(is_inner).flat_map(|it| match &it.counts {
        AnchorCounts::Counted(readings) => &readings[..],
        AnchorCounts::Pace { .. } => &[],
    });
    let mut spans: Vec<_> =
        readings.filter(|it| it.executions != 0).map(|it| it.span.clone()).collect();
    spans.sort_by(|a, b| a.start.total_cmp(&b.start));
    spans
}

/// The executions per second of the segment that is nearest to a time.
fn speed_at(segments: &[Segment], time: f64) -> f64 {
    let nearest =
        segments.iter().min_by(|a, b| (a.time - time).abs().total_cmp(&(b.time - time).abs()));
    nearest.map_or(1.0, |segment| segment.executions_per_second)
}

/// Gives each segment the ratios that are nearest to it, in time and in the speed of the code.
fn choose_windows(segments: &mut [Segment], ratios: &Ratios) {
    let times: Vec<f64> = ratios.all.iter().map(|it| it.time).collect();
    let speeds: Vec<f64> = times.iter().map(|&time| speed_at(segments, time)).collect();
    for segment in segments {
        let position = times.partition_point(|&time| time < segment.time) as f64 - 0.5;
        let distance = |index: usize| {
            (index as f64 - position).abs()
                + WINDOWS_PER_DOUBLING
                    * (speeds[index] / segment.executions_per_second).log2().abs()
        };
        let mut order: Vec<usize> = (0..times.len()).collect();
        order.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        let (mut executions, mut seconds) = (0.0, 0.0);
        for index in order {
            if segment.windows.len() >= MIN_WINDOWS && executions >= MIN_WINDOW_EXECUTIONS {
                break;
            }
            executions += ratios.all[index].pair.base;
            seconds += ratios.all[index].pair.base / speeds[index];
            segment.windows.push(index);
        }
        let factor = segment.executions_per_second * seconds / executions;
        segment.mismatch = factor.max(1.0 / factor);
    }
}

/// One anchor's claim on the samples that are still free.
struct Claim<'a> {
    history: &'a [TimedSample],
    free: &'a [usize],
    /// The times from the first to the last sample of each earlier segment, in order.
    covered: Vec<Range<f64>>,
    anchor: usize,
    segments: Vec<Segment>,
}

impl<'a> Claim<'a> {
    fn between(&self, start: f64, end: f64) -> &'a [usize] {
        let position =
            |time: f64| self.free.partition_point(|&index| self.history[index].time < time);
        &self.free[position(start)..position(end).max(position(start))]
    }

    /// Whether a better anchor has counted some of a reading's time already.
    fn is_covered(&self, reading: &Reading) -> bool {
        let next = self.covered.partition_point(|it| it.end < reading.span.start);
        self.covered.get(next).is_some_and(|it| it.start <= reading.span.end)
    }

    fn add(&mut self, samples: Vec<usize>, executions: f64, pace_error: Option<f64>) {
        let (time, seconds) =
            (self.history[samples[samples.len() / 2]].time, seconds_of(self.history, &samples));
        let (anchor, executions_per_second) = (self.anchor, executions / seconds);
        self.segments.push(Segment {
            samples,
            time,
            anchor,
            executions_per_second,
            pace_error,
            windows: Vec::new(),
            mismatch: 1.0,
        });
    }

    fn by_count(&mut self, readings: &[Reading]) {
        let samples_of = |reading: &Reading| self.between(reading.span.start, reading.span.end);
        let executions: f64 = readings.iter().map(|it| it.executions as f64).sum();
        let usual =
            readings.iter().map(|it| samples_of(it).len()).sum::<usize>() as f64 / executions;
        let mut groups: Vec<(Vec<usize>, f64)> = Vec::new();
        let is_whole = |(samples, executions): &(Vec<usize>, f64)| {
            samples.len() >= MIN_SAMPLES && *executions >= MIN_EXECUTIONS
        };
        for reading in readings.iter().filter(|it| !self.is_covered(it)) {
            let samples = samples_of(reading);
            if reading.executions == 0
                && samples.len() as f64 > (SILENCE_FACTOR * usual).max(MIN_SAMPLES as f64 / 2.0)
            {
                continue;
            }
            if groups.last().is_none_or(is_whole) {
                groups.push(Default::default());
            }
            let (all, sum) = groups.last_mut().expect("there is a group");
            all.extend_from_slice(samples);
            *sum += reading.executions as f64;
        }
        if groups.len() > 1
            && let Some((samples, executions)) = groups.pop_if(|it| !is_whole(it))
        {
            let (all, sum) = groups.last_mut().expect("there were several");
            all.extend(samples);
            *sum += executions;
        }
        for (samples, executions) in
            groups.into_iter().filter(|(samples, sum)| !samples.is_empty() && *sum > 0.0)
        {
            self.add(samples, executions, None);
        }
    }

    fn by_pace(&mut self, pulses: &[Pulse], is_paced: impl Fn(&TimedSample) -> bool) {
        let count = (pulses.len() / MIN_PULSES).max(1);
        let group = |index: usize| {
            &pulses[index * pulses.len() / count..(index + 1) * pulses.len() / count]
        };
        for (index, own) in (0..count).map(group).enumerate().filter(|(_, own)| !own.is_empty()) {
            let rates: Vec<f64> = own.iter().filter_map(|pulse| pulse.rate).collect();
            let end =
                if index + 1 == count { own[own.len() - 1].time } else { group(index + 1)[0].time };
            // A lone pulse still stands for the samples around it.
            let (start, end) = (
                own[0].time - if index == 0 { PULSE_REACH } else { 0.0 },
                end + if index + 1 == count { PULSE_REACH } else { 0.0 },
            );
            let position = |time: f64| self.history.partition_point(|it| it.time < time);
            let in_loop =
                self.history[position(start)..position(end)].iter().filter(|it| is_paced(it));
            let (paced_seconds, samples) =
                (in_loop.map(|it| it.seconds).sum::<f64>(), self.between(start, end));
            let is_steady = rates.len() as f64 >= (1.0 - MAX_FAILED_PULSES) * own.len() as f64;
            if is_steady && !samples.is_empty() && paced_seconds > 0.0 {
                let rate = rates.iter().sum::<f64>() / rates.len() as f64;
                self.add(samples.to_vec(), rate * paced_seconds, Some(mean_error(&rates)));
            }
        }
    }
}

/// How long before the first pulse and after the last the pace is taken to be the same, in seconds.
const PULSE_REACH: f64 = 0.05;
