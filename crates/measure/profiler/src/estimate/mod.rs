//! Estimates what a program did from its samples, its anchors and its windows.
//!
//! Each sample stands for some CPU time in some code. `segments` gives that code's instructions per second
//! at that time, and `observed` gives what each instruction does. So any set of samples has its counts: a
//! loop's, a thread's, or those inside a region.

mod in_windows;
mod intrusion;
mod observed;
mod ratios;
mod regions;
mod segments;
mod statistics;
mod threads;

use std::collections::{BTreeMap, HashMap};

use eaves_profile::{Counts, Errors, Measure};
use eaves_result::Simulation;
use eaves_sample::TimedSample;
use eaves_window::Recording;

pub use self::intrusion::Intrusion;
pub use self::observed::Observations;
use self::observed::Observed;
use self::segments::{OTHER_TIME_ERROR, Rates, seconds_of};
use self::statistics::{Pair, ratio_error, sampling_error};
use crate::code_map::WAITING;

/// The error of a rate that is taken from the times around.
const BETWEEN_ERROR: f64 = 0.1;
/// The error of a rate that is taken from another process, and from other code.
const OTHER_PROCESS_ERROR: f64 = 0.3;
const OTHER_CODE_ERROR: f64 = 0.8;
/// Time that the kernel or the hypervisor takes from a thread is not all told apart from its own.
const TIMING_ERROR: f64 = 0.02;
/// Around a window, work goes uncounted and the program runs slower. This is the error from that, if windows
/// take as long as the program itself.
const DISTURBANCE_ERROR: f64 = 0.06;
/// A thread runs a little slower just after a stop.
const PACE_ERROR: f64 = 0.05;

/// One loop or function in one process.
pub struct Row {
    pub code: usize,
    pub observed: Observed,
    rates: Rates,
    /// Its sampled CPU time.
    seconds: f64,
    bytes_per_instruction: f64,
}

pub struct Estimator<'a> {
    recording: &'a Recording,
    history: &'a [TimedSample],
    pub simulation: Option<Simulation>,
    rows: Vec<Row>,
    /// Where each sample's rate comes from.
    sources: Vec<Source>,
    by_code: HashMap<usize, Vec<usize>>,
    by_thread: HashMap<u32, Vec<usize>>,
    /// The mean rate of instructions of all code that has one.
    mean_rate: Option<f64>,
    /// The time that all work in windows would have taken natively, and its error.
    window_seconds: f64,
    window_error_seconds: f64,
    /// The sampled CPU time of all code that does not wait.
    working_seconds: f64,
    /// The factor from each code's sampled time to its whole time.
    factors: HashMap<usize, f64>,
    /// The relative error that every count and time has.
    timing_error: f64,
    /// The share of the sampled time that was the sampler's own, and the time in which any thread had samples.
    pub sampling_share: f64,
    pub busy_seconds: f64,
    pub intrusion: Intrusion,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    code: usize,
    /// The row that gives its mixture. There is none if no window saw the code.
    row: Option<usize>,
    /// The segment of that row that gives its rate.
    segment: Option<usize>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Own,
    /// The rate was measured shortly before and shortly after.
    Between,
    OtherTime,
    OtherProcess,
}

/// Some samples, each with the seconds that it stands for.
#[derive(Default)]
struct Selection {
    seconds: BTreeMap<Source, f64>,
    /// A further relative error of the instructions.
    error: f64,
    region: Option<usize>,
}

impl<'a> Estimator<'a> {
    /// `codes` has each sample's code, and `in_pauses` the samples during pauses with theirs.
    pub fn new(
        recording: &'a Recording,
        history: &'a [TimedSample],
        codes: &[usize],
        observed: Observations,
        in_pauses: Option<&[(TimedSample, usize)]>,
    ) -> Self {
        let process_of = |sample: &TimedSample| {
            let own =
                || recording.processes.iter().enumerate().filter(|(_, it)| it.pid == sample.pid);
            let earlier = own()
                .filter(|(_, it)| it.since <= sample.time)
                .max_by(|(_, a), (_, b)| a.since.total_cmp(&b.since));
            earlier.or(own().next()).map(|(index, _)| index)
        };
        let (mut by_code, mut by_thread) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let mut by_row: HashMap<(usize, usize), Vec<usize>> = HashMap::new();
        for (index, (sample, &code)) in history.iter().zip(codes).enumerate() {
            by_code.entry(code).or_default().push(index);
            by_thread.entry(sample.tid).or_default().push(index);
            process_of(sample)
                .inspect(|&process| by_row.entry((process, code)).or_default().push(index));
        }
        let row = |((process, code), observed): ((usize, usize), Observed)| {
            let own = by_row.remove(&(process, code)).unwrap_or_default();
            let seconds = seconds_of(history, &own);
            let rates = Rates::new(
                &recording.processes[process],
                &observed,
                history,
                own,
                &recording.pauses,
            );
            let seen = observed.total();
            let bytes_per_instruction = seen.amount(Measure::Accesses) / seen.instructions;
            Row { code, observed, rates, seconds, bytes_per_instruction }
        };
        let rows: Vec<Row> = observed.into_iter().map(row).collect();
        let mut estimator = Self {
            recording,
            history,
            simulation: recording.blocks.as_ref().ok().and_then(|blocks| blocks.simulation()),
            sources: sources(&rows, history, codes),
            rows,
            by_code,
            by_thread,
            mean_rate: None,
            window_seconds: 0.0,
            window_error_seconds: 0.0,
            working_seconds: 0.0,
            factors: HashMap::new(),
            timing_error: 0.0,
            sampling_share: 0.0,
            busy_seconds: 0.0,
            intrusion: Intrusion::default(),
        };
        let in_windows: f64 = recording.windows().map(|(pause, _)| pause.seconds()).sum();
        let disturbance = (in_windows / estimator.sampled_elapsed_seconds()).min(1.0);
        estimator.timing_error = TIMING_ERROR.hypot(DISTURBANCE_ERROR * disturbance);
        estimator.find_mean_rate();
        estimator.add_work_in_windows(in_pauses);
        estimator
    }

    fn find_mean_rate(&mut self) {
        let (mut instructions, mut seconds) = (0.0, 0.0);
        for (row, segment) in
            self.rows.iter().flat_map(|row| row.rates.segments.iter().map(move |it| (row, it)))
        {
            let own = seconds_of(self.history, &segment.samples);
            instructions += own * segment.executions_per_second * row.rates.ratio(segment);
            seconds += own;
        }
        self.mean_rate = Some(instructions / seconds).filter(|&rate| rate > 0.0);
    }

    /// The likely instructions per second of code that has no anchor.
    fn guessed_rate(&self, row: &Row) -> f64 {
        const TYPICAL_RATE: f64 = 5e9;
        /// One string instruction can move megabytes, so the bytes limit the rate too.
        const TYPICAL_BYTE_RATE: f64 = 6e10;
        self.mean_rate.unwrap_or(TYPICAL_RATE).min(TYPICAL_BYTE_RATE / row.bytes_per_instruction)
    }

    fn sampled_elapsed_seconds(&self) -> f64 {
        self.unpaused_seconds(&self.recording.span)
    }

    /// The factor from some code's sampled time to its whole time.
    pub fn factor(&self, code: usize) -> f64 {
        self.factors.get(&code).copied().unwrap_or(1.0)
    }

    /// Selects samples, with the work in windows that they stand for.
    fn select(&self, samples: impl Iterator<Item = usize>) -> Selection {
        let mut selection = Selection::default();
        for index in samples {
            let source = self.sources[index];
            *selection.seconds.entry(source).or_default() +=
                self.history[index].seconds * self.factor(source.code);
        }
        selection
    }

    /// The counts of one loop or function. Code that has no sample has only what the windows saw.
    pub fn of_code(&self, code: usize) -> Counts {
        let Some(samples) = self.by_code.get(&code) else {
            return self.seen_only_in_windows(|row| row.code == code);
        };
        let mut counts = self.counts(&self.select(samples.iter().copied()));
        let (mut runs, mut seconds) = (0, BTreeMap::<usize, f64>::new());
        for &index in samples {
            let (tid, own) = (self.history[index].tid, &self.by_thread[&self.history[index].tid]);
            let before =
                own.binary_search(&index).ok().and_then(|position| position.checked_sub(1));
            runs +=
                usize::from(before.is_none_or(|position| self.sources[own[position]].code != code));
            *seconds.entry(tid as usize).or_default() += self.history[index].seconds;
        }
        let per_second = counts.instructions / seconds.values().sum::<f64>();
        counts.instructions_by_slot =
            seconds.into_iter().map(|(tid, it)| (tid, it * per_second)).collect();
        let anchors =
            self.rows.iter().filter(|row| row.code == code).flat_map(|row| &row.rates.anchors);
        let distortion = anchors.map(|it| it.distortion).next().unwrap_or(0.0);
        counts.time_error =
            sampling_error(samples.len(), runs).hypot(distortion).hypot(self.timing_error);
        counts
    }

    /// How much some code's instructions for each execution of its anchors vary, as a relative standard deviation.
    pub fn ratio_spread(&self, code: usize) -> f64 {
        let (mut variance, mut all) = (0.0, 0.0);
        for Row { rates, .. } in self.rows.iter().filter(|row| row.code == code) {
            let spreads: Vec<f64> = rates.anchors.iter().map(|it| it.ratios.spread()).collect();
            for segment in &rates.segments {
                let samples = segment.samples.len() as f64;
                (variance, all) =
                    (variance + samples * spreads[segment.anchor].powi(2), all + samples);
            }
        }
        (variance / all.max(1.0)).sqrt()
    }

    /// The counts of the samples with these indices.
    pub fn of_samples(&self, samples: &[usize]) -> Counts {
        self.counts(&self.select(samples.iter().copied()))
    }

    /// The sampled time from the start of the recording up to a moment.
    pub fn sampled_until(&self, time: f64) -> f64 {
        self.unpaused_seconds(&(self.recording.span.start..time.min(self.recording.span.end)))
    }

    fn seen_only_in_windows(&self, is_wanted: impl Fn(&Row) -> bool) -> Counts {
        let mut counts = Counts { errors: Some(Errors::default()), ..Counts::default() };
        for row in
            self.rows.iter().filter(|row| !self.by_code.contains_key(&row.code) && is_wanted(row))
        {
            let mut seen = row.observed.total();
            // It may have run natively for up to a few sampling periods as well.
            let native =
                self.mean_rate.unwrap_or(0.0) * self.history.first().map_or(0.0, |it| it.seconds);
            let error = (native / seen.instructions).min(1.0);
            seen.errors = Some(Errors(Measure::ALL.map(|it| {
                error.max(if let Measure::Lines(_) = it { 0.5 } else { 0.0 }) * seen.amount(it)
            })));
            counts.add(&seen);
        }
        counts
    }

    /// The counts of some samples. Code that no window saw is taken to be like the rest.
    fn counts(&self, selection: &Selection) -> Counts {
        let entries: Vec<(Source, f64)> =
            selection.seconds.iter().map(|(&source, &seconds)| (source, seconds)).collect();
        let (mut total, mut squares) = (Counts::default(), Errors::default());
        let (mut known_seconds, mut unknown_seconds) = (0.0, 0.0);
        for own in entries
            .chunk_by(|(a, _), (b, _)| (a.code, a.row) == (b.code, b.row))
            .filter(|own| own[0].0.code != WAITING)
        {
            let seconds: f64 = own.iter().map(|(_, seconds)| seconds).sum();
            match own[0].0.row.and_then(|row| self.counts_of_row(&self.rows[row], own, selection)) {
                Some(counts) => {
                    squares = squares.with(counts.errors.unwrap_or_default(), f64::hypot);
                    total.add(&counts);
                    known_seconds += seconds;
                }
                None => unknown_seconds += seconds,
            }
        }
        // The rows' errors are partly independent, and partly those of a common anchor or window.
        let errors = total.errors.unwrap_or_default().with(squares, f64::midpoint);
        let unknown = if known_seconds > 0.0 { unknown_seconds / known_seconds } else { 0.0 };
        let guessed = Errors(Measure::ALL.map(|measure| unknown * total.amount(measure)));
        let mut counts = Counts::default();
        counts.add_scaled(&total, 1.0 + unknown);
        counts.errors = Some(errors.with(guessed, |a, b| a + b));
        counts.is_unobserved = known_seconds == 0.0 && unknown_seconds > 0.0;
        counts
    }

    /// The counts of one row's part of a selection.
    fn counts_of_row(
        &self,
        row: &Row,
        entries: &[(Source, f64)],
        selection: &Selection,
    ) -> Option<Counts> {
        let mut by_window: BTreeMap<usize, f64> = BTreeMap::new();
        let mut pairs: Vec<Vec<Pair>> =
            row.rates.anchors.iter().map(|it| it.ratios.pairs()).collect();
        let (mut total, mut borrowed_error, mut pace_error) = (0.0, 0.0, 0.0f64);
        let mut lent: BTreeMap<Option<usize>, f64> = BTreeMap::new();
        for &(source, seconds) in entries {
            let Some(segment) = source.segment.map(|index| &row.rates.segments[index]) else {
                // Only the sum of all code can use so rough a guess.
                let (instructions, seen) =
                    (seconds * self.guessed_rate(row), &row.observed.instructions);
                seen.by_window().into_iter().for_each(|(window, it)| {
                    *by_window.entry(window).or_default() += instructions * it / seen.total()
                });
                (total, borrowed_error) =
                    (total + instructions, borrowed_error + OTHER_CODE_ERROR * instructions);
                continue;
            };
            let [amount, base] = row.rates.sums(segment);
            let weight = seconds * segment.executions_per_second / base;
            for &index in &segment.windows {
                let ratios::Ratio { window, pair, .. } =
                    row.rates.anchors[segment.anchor].ratios.all[index];
                *by_window.entry(window).or_default() += weight * pair.amount;
                pairs[segment.anchor][index].weight += weight;
            }
            total += weight * amount;
            if source.kind != Kind::Own && segment.pace_error.is_none() {
                *lent.entry(source.segment).or_default() +=
                    weight * amount * segment.sampling_error();
            }
            pace_error = pace_error.hypot(weight * amount * segment.pace_error.unwrap_or(0.0));
            borrowed_error += weight
                * amount
                * match source.kind {
                    Kind::Own => 0.0,
                    Kind::Between => {
                        BETWEEN_ERROR.hypot(row.rates.anchors[segment.anchor].distortion / 2.0)
                    }
                    Kind::OtherTime => {
                        OTHER_TIME_ERROR.hypot(row.rates.anchors[segment.anchor].distortion)
                    }
                    Kind::OtherProcess => OTHER_PROCESS_ERROR,
                };
        }
        let anchor_error = |(fitted, pairs): (&segments::Fitted, &Vec<Pair>)| {
            let instructions: f64 = pairs.iter().map(|it| it.weight * it.amount).sum();
            // A window may end just before or just after an execution of the anchor.
            let edges = fitted.ratios.cycle_error.unwrap_or(1.0)
                * pairs.iter().map(|it| it.weight.powi(2)).sum::<f64>().sqrt()
                / pairs.iter().map(|it| it.weight * it.base).sum::<f64>().max(1.0);
            let is_paced = row.rates.segments.iter().any(|it| it.pace_error.is_some());
            let bias = if pairs.len() < 3 && fitted.ratios.cycle_error.is_none() {
                fitted.ratios.misfit
            } else {
                0.0
            } + if is_paced { PACE_ERROR } else { 0.0 };
            instructions * ratio_error(pairs).max(edges).hypot(bias)
        };
        let borrowed_error = lent.into_values().fold(borrowed_error, f64::hypot);
        let ratio_error: f64 = row.rates.anchors.iter().zip(&pairs).map(anchor_error).sum();
        let error = (ratio_error.hypot(pace_error).hypot(borrowed_error) / total)
            .hypot(selection.error)
            .hypot(self.timing_error);
        self.mixed(row, &by_window, selection.region, error).filter(|_| total > 0.0)
    }

    /// The counts of a row's instructions, whose number has this relative error.
    fn mixed(
        &self,
        row: &Row,
        instructions: &BTreeMap<usize, f64>,
        region: Option<usize>,
        error: f64,
    ) -> Option<Counts> {
        let observed::Mixture { mut counts, errors } =
            row.observed.mixture(instructions, region, self.simulation.as_ref()?);
        counts.errors = Some(Errors(
            Measure::ALL.map(|it| counts.amount(it) * error.hypot(errors[it.index()])),
        ));
        Some(counts)
    }
}

fn sources(rows: &[Row], history: &[TimedSample], codes: &[usize]) -> Vec<Source> {
    /// A prime spreads consecutive samples over the segments that lend.
    const STRIDE: usize = 37;
    // A process without a window of its own borrows from the one that has spent most time in the code.
    let mut lenders: HashMap<usize, usize> = HashMap::new();
    let rank = |row: &Row| (!row.rates.segments.is_empty(), row.seconds);
    for (index, row) in rows.iter().enumerate() {
        let lender = lenders.entry(row.code).or_insert(index);
        *lender = if rank(row) > rank(&rows[*lender]) { index } else { *lender };
    }
    let borrowed = |(sample, &code): (&TimedSample, &usize)| {
        let row = lenders.get(&code).copied();
        Source {
            code,
            row,
            segment: row.and_then(|it| rows[it].rates.nearest(sample.time)),
            kind: Kind::OtherProcess,
        }
    };
    let mut sources: Vec<Source> = history.iter().zip(codes).map(borrowed).collect();
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| !row.rates.segments.is_empty()) {
        let source = |segment, kind| Source { code: row.code, row: Some(index), segment, kind };
        for (number, segment) in row.rates.segments.iter().enumerate() {
            segment
                .samples
                .iter()
                .for_each(|&sample| sources[sample] = source(Some(number), Kind::Own));
        }
        for (count, &sample) in row.rates.uncovered.iter().enumerate() {
            let time = history[sample].time;
            let kind =
                if row.rates.is_steady_around(time) { Kind::Between } else { Kind::OtherTime };
            sources[sample] = source(row.rates.lender(time, count * STRIDE), kind);
        }
    }
    sources
}
