//! Divides the threads' time, and the code's counts, among call stacks.

mod lanes;
mod matching;
mod observed;
mod pools;
mod symbols;

use std::collections::{BTreeMap, HashMap};

use eaves_profile::{Measure, Path, Sample, SampledTime, Stacks, ThreadState, Work};
use eaves_sample::{Location, Outside, Samples, Stack, TimedSample};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::lanes::Piece;
use self::matching::Matcher;
use self::observed::Observed;
use self::symbols::Symbols;
use crate::code_map::{CodeMap, WAITING};
use crate::estimate::Estimator;

/// A caller with this share of all time gets rates of its own for the code that it calls.
const MIN_OWN_RATE_SHARE: f64 = 0.002;
/// The rates of instructions at which two callers run one loop usually differ by about this much.
const USUAL_RATE_SPREAD: f64 = 0.12;

type PerMeasure = [f64; Measure::ALL.len()];

/// A path's stack, state and code, and whether the stack is another function's.
type PathKey = (Option<usize>, ThreadState, Option<usize>, bool);

/// What windows add to the samples.
#[derive(Clone, Copy)]
pub struct Estimates<'a> {
    pub estimator: &'a Estimator<'a>,
    /// The run's time, divided by the part of it that was sampled.
    pub stretch: f64,
}

#[derive(Default)]
struct Paths {
    all: IndexMap<PathKey, Path, FxBuildHasher>,
    threads: BTreeMap<u32, lanes::Thread>,
}

/// The samples of some code that have the same callers.
#[derive(Default)]
struct Group {
    /// Their indices in the history.
    samples: Vec<usize>,
    seconds_by_path: FxHashMap<usize, f64>,
}

impl Paths {
    /// Adds a thread's time at a moment, and returns the index of its path.
    fn add(&mut self, new: Path, [pid, tid]: [u32; 2], moment: f64, time: SampledTime) -> usize {
        let key = (
            new.stack,
            new.state,
            new.work.map(|it| it.code),
            new.work.is_some_and(|it| it.stacks == 0),
        );
        let is_on_cpu = !matches!(new.state, ThreadState::Asleep(_) | ThreadState::Preempted);
        let entry = self.all.entry(key);
        let (index, thread) = (entry.index(), self.threads.entry(tid).or_default());
        *entry.or_insert(new).threads.entry(tid).or_default() += time;
        thread.pid = pid;
        thread.cpu_seconds += if is_on_cpu { time.cpu_seconds } else { 0.0 };
        thread.pieces.push(Piece {
            time: moment,
            seconds: time.cpu_seconds as f32,
            path: index as u32,
        });
        index
    }
}

/// `totals` are the final times of the code, and `codes` has the code at each sampled location.
pub fn divide(
    samples: &Samples,
    totals: &[Sample],
    codes: &HashMap<Location, usize>,
    allocations: &[Stack],
    map: &mut CodeMap,
    estimates: Option<Estimates<'_>>,
) -> Stacks {
    let mut symbols = Symbols::new(samples, map);
    let mut observed: Vec<Observed<'_>> = (samples.context.stacks.samples.iter())
        .map(|sample| Observed {
            sample,
            callers: symbols.callers(sample.stack.callers, sample.stack.leaf),
            function: symbols.function_at(sample.stack.leaf),
            starter: None,
        })
        .collect();
    pools::graft_workers(&mut observed, &mut symbols, |it| {
        codes.get(&it.sample.stack.leaf) == Some(&WAITING)
    });
    let (matcher, mut paths) = (Matcher::new(&observed, |it| symbols.module(it)), Paths::default());
    let groups = add_user_time(samples, totals, codes, &matcher, &mut symbols, &mut paths);
    let least_seconds =
        MIN_OWN_RATE_SHARE * totals.iter().map(|it| it.time.cpu_seconds).sum::<f64>();
    for (code, groups) in groups {
        share_counts(
            code,
            groups.into_values().collect(),
            least_seconds,
            estimates.map(|it| it.estimator),
            &mut paths,
        );
    }
    let stretch = estimates.map_or(1.0, |it| it.stretch);
    add_absences(samples, stretch, &matcher, &mut symbols, &mut paths);
    let since_start =
        |time| estimates.map_or(time, |it| stretch * it.estimator.sampled_until(time));
    let (interval_seconds, lanes) = lanes::of(paths.threads, since_start);
    Stacks {
        allocations: allocations.iter().map(|&it| symbols.call_sites(it)).collect(),
        frames: symbols.frames.into_iter().collect(),
        nodes: symbols.nodes.into_iter().collect(),
        paths: paths.all.into_values().collect(),
        interval_seconds,
        lanes,
    }
}

/// Lists the history, and a stand-in for each location whose code and thread it lacks, as it does brief threads'.
fn with_stand_ins(samples: &Samples, codes: &HashMap<Location, usize>) -> Vec<TimedSample> {
    let known: rustc_hash::FxHashSet<_> =
        samples.history.iter().map(|it| (codes.get(&it.location), it.tid)).collect();
    let moments: FxHashMap<u32, f64> = samples.history.iter().map(|it| (it.tid, it.time)).collect();
    let end = samples.history.last().map_or(0.0, |it| it.time);
    let lacking = samples
        .times
        .iter()
        .filter(|((location, tid), _)| !known.contains(&(codes.get(location), *tid)));
    let stand_ins = lacking.map(|(&(location, tid), time)| TimedSample {
        time: moments.get(&tid).copied().unwrap_or(end),
        seconds: time.cpu_seconds,
        in_parallel: 1.0,
        pid: samples.threads.get(&tid).map_or(tid, |thread| thread.pid),
        tid,
        address: 0,
        location,
    });
    samples.history.iter().copied().chain(stand_ins).collect()
}

/// Returns the samples by code and callers.
fn add_user_time(
    samples: &Samples,
    totals: &[Sample],
    codes: &HashMap<Location, usize>,
    matcher: &Matcher<'_>,
    symbols: &mut Symbols<'_>,
    paths: &mut Paths,
) -> FxHashMap<usize, FxHashMap<Option<usize>, Group>> {
    let history = with_stand_ins(samples, codes);
    let coded = || {
        history
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it, *codes.get(&it.location)?)))
    };
    let own = |sample: &TimedSample| SampledTime {
        samples: 1,
        cpu_seconds: sample.seconds,
        wall_seconds: sample.seconds / f64::from(sample.in_parallel),
    };
    let mut sums: FxHashMap<(usize, u32), SampledTime> = FxHashMap::default();
    coded()
        .for_each(|(_, sample, code)| *sums.entry((code, sample.tid)).or_default() += own(sample));
    let totals: FxHashMap<_, _> = totals.iter().map(|it| ((it.code, it.thread), it.time)).collect();
    let mut groups: FxHashMap<usize, FxHashMap<_, Group>> = FxHashMap::default();
    let mut changes = FxHashMap::default();
    for (index, sample, code) in coded() {
        let (Some(total), sum) = (totals.get(&(code, sample.tid)), sums[&(code, sample.tid)])
        else {
            continue;
        };
        let time = SampledTime {
            // A stand-in, or a sample that a long run has kept, is several.
            samples: (total.samples as f64 * sample.seconds / sum.cpu_seconds).round() as u64,
            cpu_seconds: sample.seconds * total.cpu_seconds / sum.cpu_seconds,
            wall_seconds: own(sample).wall_seconds * total.wall_seconds / sum.wall_seconds,
        };
        let function = symbols.function_at(sample.location);
        let found = matcher.for_sample(function, symbols.module(function), sample.tid, sample.time);
        let callers = found.map_or_else(|| symbols.unknown_callers(), |it| it.callers);
        let leaf = found
            .filter(|it| it.function != function)
            .map_or(sample.location, |it| it.sample.stack.leaf);
        let work = Some(Work {
            code,
            shares: PerMeasure::default(),
            is_by_time: true,
            stacks: matcher.stacks_in(function),
            changes: *changes.entry(function).or_insert_with(|| matcher.changes_in(function)),
        });
        let new = Path {
            stack: symbols.with_leaf(callers, leaf),
            state: ThreadState::User,
            threads: BTreeMap::new(),
            work,
        };
        let path = paths.add(new, [sample.pid, sample.tid], sample.time, time);
        let group = groups.entry(code).or_default().entry(callers).or_default();
        group.samples.extend((index < samples.history.len()).then_some(index));
        *group.seconds_by_path.entry(path).or_default() += time.cpu_seconds;
    }
    groups
}

/// Divides one code's counts among its paths. Two callers may run it at different rates, as on data of
/// different sizes, which the estimator knows from the times of their samples.
fn share_counts(
    code: usize,
    groups: Vec<Group>,
    least_seconds: f64,
    estimator: Option<&Estimator<'_>>,
    paths: &mut Paths,
) {
    let seconds = |group: &Group| group.seconds_by_path.values().sum::<f64>();
    let rates_of = |group: &Group| {
        let is_worth_it =
            groups.len() > 1 && seconds(group) >= least_seconds && !group.samples.is_empty();
        let counts = estimator.filter(|_| is_worth_it)?.of_samples(&group.samples);
        (counts.instructions > 0.0)
            .then(|| Measure::ALL.map(|it| counts.amount(it) / seconds(group)))
    };
    let mut rates: Vec<Option<PerMeasure>> = groups.iter().map(rates_of).collect();
    let mean_of = |rates: &[Option<PerMeasure>], measure: usize| {
        let known = || {
            groups
                .iter()
                .zip(rates)
                .filter_map(|(group, rates)| Some((seconds(group), (*rates)?[measure])))
        };
        known().map(|(seconds, rate)| seconds * rate).sum::<f64>()
            / known().map(|(it, _)| it).sum::<f64>()
    };
    if let Some(estimator) = estimator.filter(|_| rates.iter().any(Option::is_some)) {
        // If trip counts vary, a caller at which an outer anchor runs faster may only have shorter loops.
        let trust = 1.0 / (1.0 + (estimator.ratio_spread(code) / USUAL_RATE_SPREAD).powi(2));
        let (index, mean) =
            (Measure::Instructions.index(), mean_of(&rates, Measure::Instructions.index()));
        for own in rates.iter_mut().flatten() {
            *own = own.map(|it| it * (trust + (1.0 - trust) * mean / own[index]));
        }
    }
    for (group, _) in groups.iter().zip(&rates).filter(|(_, rates)| rates.is_some()) {
        group
            .seconds_by_path
            .keys()
            .for_each(|&path| paths.all[path].work.iter_mut().for_each(|it| it.is_by_time = false));
    }
    for measure in 0..Measure::ALL.len() {
        let mean = mean_of(&rates, measure);
        let weight = |rates: &Option<PerMeasure>| {
            rates.filter(|_| mean > 0.0).map_or(1.0, |it| it[measure] / mean)
        };
        let all: f64 = groups.iter().map(seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        for (group, rates) in groups.iter().zip(&rates) {
            for (&path, seconds) in &group.seconds_by_path {
                paths.all[path]
                    .work
                    .iter_mut()
                    .for_each(|it| it.shares[measure] += weight(rates) * seconds / all);
            }
        }
    }
}

fn add_absences(
    samples: &Samples,
    stretch: f64,
    matcher: &Matcher<'_>,
    symbols: &mut Symbols<'_>,
    paths: &mut Paths,
) {
    for (task, outside, span, seconds) in samples.context.states.iter() {
        let mut add = |stack, state, share: f64| {
            let time =
                SampledTime { cpu_seconds: share * stretch * seconds, ..SampledTime::default() };
            let new = Path { stack, state, threads: BTreeMap::new(), work: None };
            paths.add(new, [task.pid, task.tid], span.start.midpoint(span.end), time);
        };
        let found = matcher.for_absence(task.tid, outside, &span);
        for (stack, share) in &found {
            add(
                symbols.with_leaf(stack.callers, stack.sample.stack.leaf),
                stack.sample.state,
                *share,
            );
        }
        match outside {
            _ if !found.is_empty() => {}
            Outside::Kernel => add(None, ThreadState::Kernel(None), 1.0),
            Outside::Asleep => add(None, ThreadState::Asleep(None), 1.0),
            Outside::Preempted => add(None, ThreadState::Preempted, 1.0),
        }
    }
}
