//! What the windows saw of one loop or function in one process, and what that says about each of its
//! instructions.

use std::collections::BTreeMap;

use eaves_profile::{Counts, Measure};
use eaves_result::Simulation;
use eaves_window::{Circumstances, Series};

use super::statistics::{Pair, ratio_error};

/// A window must have seen this many of the code's instructions with warm caches to give its traffic.
const MIN_WARM_INSTRUCTIONS: f64 = 1000.0;
/// The errors of traffic that was only seen while the private caches, and the last, were cold.
const COLD_ERROR: f64 = 0.15;
const COLD_LAST_LEVEL_ERROR: f64 = 0.4;
/// The simulation in windows differs this much from a whole one, because the caches miss what happens in
/// between.
const STITCHING_ERROR: f64 = 0.02;
const LAST_LEVEL_STITCHING_ERROR: f64 = 0.08;
/// It differs more while a part of the last cache still holds the lines of earlier windows.
const PARTLY_REFILLED_ERROR: f64 = 0.25;

/// Two windows saw the same kind of work if their requests to the last cache differ by less than this factor.
const MAX_LIKENESS: f64 = 1.25;

/// What the windows saw, by the indices of the process and the code.
pub type Observations = BTreeMap<(usize, usize), Observed>;

#[derive(Default)]
pub struct Observed {
    pub parts: Vec<(Circumstances, Counts)>,
    /// Its instructions over time.
    pub instructions: Series,
    /// The address of its busiest block, and that block's instructions.
    pub busiest: (u64, f64),
}

/// Counts, with the relative error of each measure for a given number of instructions.
pub struct Mixture {
    pub counts: Counts,
    pub errors: [f64; Measure::ALL.len()],
}

type ByWindow = BTreeMap<usize, Counts>;

/// The entry of the window that is nearest to this one.
fn nearest<T>(windows: &BTreeMap<usize, T>, window: usize) -> Option<(usize, &T)> {
    let around =
        windows.range(..window).next_back().into_iter().chain(windows.range(window..).next());
    around.min_by_key(|(other, _)| other.abs_diff(window)).map(|(&other, it)| (other, it))
}

impl Observed {
    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.parts.iter().for_each(|(_, counts)| total.add(counts));
        total
    }

    fn by_window(&self, least: f64, is_wanted: impl Fn(&Circumstances) -> bool) -> ByWindow {
        let mut windows = ByWindow::new();
        for (circumstances, counts) in self.parts.iter().filter(|(it, _)| is_wanted(it)) {
            windows.entry(circumstances.window).or_default().add(counts);
        }
        windows.retain(|_, counts| counts.instructions >= least);
        windows
    }

    /// Returns the counts of some instructions. `instructions` says how many each window stands for.
    /// What was seen inside `region` is preferred.
    pub fn mixture(
        &self,
        instructions: &BTreeMap<usize, f64>,
        region: Option<usize>,
        simulation: &Simulation,
    ) -> Mixture {
        let last = simulation.caches.len() - 1;
        let region =
            region.filter(|region| self.parts.iter().any(|(it, _)| it.regions.contains(region)));
        let is_inside =
            |it: &Circumstances| region.is_none_or(|region| it.regions.contains(&region));
        let all = self.by_window(1.0, is_inside);
        let warm = self.by_window(MIN_WARM_INSTRUCTIONS, |it| is_inside(it) && !it.is_cold);
        let mut settled = self
            .by_window(MIN_WARM_INSTRUCTIONS, |it| is_inside(it) && !it.is_cold && !it.is_filling);
        let full = self.by_window(1.0, |it| is_inside(it) && !it.is_filling);

        let mut mixture = blend(&all, instructions);
        let private = blend(if warm.is_empty() { &all } else { &warm }, instructions);
        let floor = if warm.is_empty() { COLD_ERROR } else { STITCHING_ERROR };
        (0..last).for_each(|level| mixture.take_traffic(&private, level, floor));
        mixture.counts.strided_misses = private.counts.strided_misses.clone();
        let refilled = self.by_window(MIN_WARM_INSTRUCTIONS, |it| is_inside(it) && it.is_refilled);
        // A short window hits lines of earlier ones that the program has long replaced. So it counts only if it saw
        // another kind of work than those that refilled the caches, or enough for its hits to be its own.
        let capacity = (simulation.caches[last].bytes / u64::from(simulation.line_bytes)) as f64;
        let requests = |it: &Counts| it.caches[last.saturating_sub(1)].loaded_lines;
        settled.retain(|_, own| {
            let factor = |other: &Counts| {
                requests(own) / own.instructions * other.instructions / requests(other)
            };
            requests(own) >= capacity
                || !refilled.values().any(|it| factor(it).ln().abs() < MAX_LIKENESS.ln())
        });
        let refilled_share = refilled.values().map(|it| it.instructions).sum::<f64>()
            / settled.values().map(|it| it.instructions).sum::<f64>().max(1.0);
        let floor = PARTLY_REFILLED_ERROR
            + refilled_share.min(1.0) * (LAST_LEVEL_STITCHING_ERROR - PARTLY_REFILLED_ERROR);
        settled.extend(refilled);
        match [(&settled, floor), (&full, COLD_LAST_LEVEL_ERROR)]
            .into_iter()
            .find(|(it, _)| !it.is_empty())
        {
            Some((windows, floor)) => {
                mixture.take_traffic(&blend(windows, instructions), last, floor)
            }
            None => mixture.take_first_uses(&all, if warm.is_empty() { &all } else { &warm }, last),
        }
        mixture
    }
}

/// Scales each window's counts to the instructions that it stands for.
fn blend(windows: &ByWindow, instructions: &BTreeMap<usize, f64>) -> Mixture {
    let mut factors: BTreeMap<usize, f64> = windows.keys().map(|&window| (window, 0.0)).collect();
    for (&window, amount) in instructions {
        if let Some((window, counts)) = nearest(windows, window) {
            *factors.entry(window).or_default() += amount / counts.instructions;
        }
    }
    let mut counts = Counts::default();
    windows
        .values()
        .zip(factors.values())
        .for_each(|(own, &factor)| counts.add_scaled(own, factor));
    let error = |measure| {
        let pair = |(own, &weight): (&Counts, &f64)| Pair {
            amount: own.amount(measure),
            base: own.instructions,
            weight,
        };
        let pairs: Vec<_> = windows.values().zip(factors.values()).map(pair).collect();
        if measure == Measure::Instructions { 0.0 } else { ratio_error(&pairs) }
    };
    Mixture { counts, errors: Measure::ALL.map(error) }
}

impl Mixture {
    fn take_traffic(&mut self, from: &Self, level: usize, floor: f64) {
        let index = Measure::Lines(level).index();
        (self.counts.caches[level], self.errors[index]) =
            (from.counts.caches[level], from.errors[index].hypot(floor));
    }

    /// The cache never filled, so each miss was a line's first use, which a whole run has only once too.
    /// But the rest of the run may use new lines as fast as the last window did.
    fn take_first_uses(&mut self, all: &ByWindow, warm: &ByWindow, level: usize) {
        let (measure, mut seen) = (Measure::Lines(level), Counts::default());
        all.values().for_each(|counts| seen.add(counts));
        let share = (self.counts.instructions / seen.instructions).min(1.0);
        let rate = warm.values().next_back().map_or(0.0, |it| it.amount(measure) / it.instructions);
        let mut traffic = Counts::default();
        traffic.add_scaled(&seen, share);
        // One line keeps the relative error finite.
        traffic.caches[level].loaded_lines += 1.0;
        self.counts.caches[level] = traffic.caches[level];
        let lines = self.counts.amount(measure);
        self.errors[measure.index()] = (2.0 * rate * self.counts.instructions / lines).max(1.0);
    }
}
