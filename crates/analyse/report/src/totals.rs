//! Sums a profile's samples and counts by loop and by function, and picks those that a report lists.

use std::collections::BTreeMap;

use eaves_profile::{Counts, Errors, Measure, Profile, SampledTime};

/// A row needs this share of the time, the FLOPs or the traffic.
const MIN_SHARE: f64 = 0.002;
/// Any program loads nearly this many cache lines as it starts.
const MIN_LINES: f64 = 20_000.0;
pub const MAX_LOOPS: usize = 100;
pub const MAX_FUNCTIONS: usize = 500;

/// The samples that fell in some code.
#[derive(Default, Clone)]
pub struct Time {
    pub sum: SampledTime,
    /// The CPU time by thread id.
    pub by_thread: BTreeMap<u32, f64>,
}

impl Time {
    pub fn add_all(&mut self, other: &Self) {
        self.sum += other.sum;
        other
            .by_thread
            .iter()
            .for_each(|(&tid, seconds)| *self.by_thread.entry(tid).or_default() += seconds);
    }

    pub fn add(&mut self, thread: u32, time: SampledTime) {
        self.sum += time;
        *self.by_thread.entry(thread).or_default() += time.cpu_seconds;
    }

    /// The elapsed time. It is at least the busiest thread's, even if others were busy elsewhere.
    pub fn seconds(&self) -> f64 {
        self.by_thread.values().copied().fold(self.sum.wall_seconds, f64::max)
    }
}

/// Widens the errors of counts that leave out `seconds` of their time, in which no more than the same is taken to be done.
pub fn allow_for_uncounted(counts: &mut Counts, time: &Time, seconds: f64) {
    const ROUNDING: f64 = 1e-4;
    if seconds > 0.0 {
        let counted = time.sum.cpu_seconds - seconds;
        counts.is_unobserved = counted <= ROUNDING * seconds;
        let share = if counts.is_unobserved { 0.0 } else { seconds / counted };
        let rest = Errors(Measure::ALL.map(|it| share * counts.amount(it)));
        counts.errors = Some(counts.errors.unwrap_or_default().with(rest, f64::hypot));
    }
}

#[derive(Default, Clone)]
pub struct FunctionTotal {
    pub counts: Counts,
    pub time: Time,
}

/// Exclusive totals: each sample counts for the code that it fell in.
pub struct Totals {
    /// The time of each entry of the profile's code.
    pub code: Vec<Time>,
    /// The time and counts of each of the profile's functions.
    pub functions: Vec<FunctionTotal>,
    /// The CPU time of all samples.
    pub cpu_seconds: f64,
}

/// The code and the functions that a report lists, as indices into the profile, the hottest first.
pub struct Selection {
    pub code: Vec<usize>,
    pub functions: Vec<usize>,
}

/// What rows are picked and sorted by, in order of priority.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Weight {
    cpu_seconds: f64,
    flops: f64,
    l1_misses: f64,
    l3_misses: f64,
}

impl Totals {
    pub fn of(profile: &Profile) -> Self {
        let mut code = vec![Time::default(); profile.code.len()];
        let mut functions = vec![FunctionTotal::default(); profile.functions.len()];
        if let Ok(sampling) = &profile.sampling {
            for sample in &sampling.samples {
                let index = sample.code;
                code[index].add(sample.thread, sample.time);
                if let Some(function) = profile.code[index].function {
                    functions[function].time.add(sample.thread, sample.time);
                }
            }
        }
        let mut uncounted = vec![0.0; functions.len()];
        for (code, time) in profile.code.iter().zip(&code) {
            match code.function {
                Some(it) if code.counts.is_unobserved => uncounted[it] += time.sum.cpu_seconds,
                Some(it) => functions[it].counts.add(&code.counts),
                None => {}
            }
        }
        for (function, seconds) in functions.iter_mut().zip(uncounted) {
            allow_for_uncounted(&mut function.counts, &function.time, seconds);
        }
        let cpu_seconds = code.iter().map(|time| time.sum.cpu_seconds).sum();
        Self { code, functions, cpu_seconds }
    }

    pub fn select(&self, profile: &Profile) -> Selection {
        let code = profile.code.iter().zip(&self.code);
        let code: Vec<_> = code.map(|(code, time)| Weight::of(&code.counts, time)).collect();
        let functions: Vec<_> =
            self.functions.iter().map(|it| Weight::of(&it.counts, &it.time)).collect();
        // Functions of equal weight are listed in the order of their addresses.
        let mut by_address: Vec<usize> = (0..functions.len()).collect();
        by_address.sort_by_key(|&index| {
            (profile.functions[index].module, profile.functions[index].address)
        });
        Selection {
            code: heaviest((0..code.len()).collect(), &code, MAX_LOOPS),
            functions: heaviest(by_address, &functions, MAX_FUNCTIONS),
        }
    }
}

impl Weight {
    pub fn of(counts: &Counts, time: &Time) -> Self {
        let notable = |lines: f64| if lines >= MIN_LINES { lines } else { 0.0 };
        let [l1, _, l3] = counts.caches;
        Self {
            cpu_seconds: time.sum.cpu_seconds,
            flops: counts.mix.flops(),
            l1_misses: notable(l1.loaded_lines),
            l3_misses: notable(l3.loaded_lines),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            cpu_seconds: self.cpu_seconds + other.cpu_seconds,
            flops: self.flops + other.flops,
            l1_misses: self.l1_misses + other.l1_misses,
            l3_misses: self.l3_misses + other.l3_misses,
        }
    }

    fn is_notable_in(self, total: Self) -> bool {
        self.cpu_seconds > MIN_SHARE * total.cpu_seconds
            || self.flops > MIN_SHARE * total.flops
            || self.l1_misses > MIN_SHARE * total.l1_misses
            || self.l3_misses > MIN_SHARE * total.l3_misses
    }
}

/// Keeps up to `limit` of the indices whose weights are notable, the heaviest first.
pub fn heaviest(mut indices: Vec<usize>, weights: &[Weight], limit: usize) -> Vec<usize> {
    let total = weights.iter().copied().fold(Weight::default(), Weight::plus);
    indices.retain(|&index| weights[index].is_notable_in(total));
    indices
        .sort_by(|&a, &b| weights[b].partial_cmp(&weights[a]).unwrap_or(std::cmp::Ordering::Equal));
    indices.truncate(limit);
    indices
}
