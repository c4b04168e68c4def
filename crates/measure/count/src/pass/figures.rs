//! Turns raw counts into the plan's quantities.

use eaves_shared_counts::{
    Gap, Incident, MAX_SLOTS, Reading, Recipe, Sample, SharedCounts, SlotSet, Slots, Totals,
};

use super::text;
use crate::cause::{self};
use crate::plan::{PassPlan, Plan, Source};
use crate::pmu;
use eaves_result::Problem;
use eaves_result::{Figure, Origin};

/// One thread's raw counts, in a region or over its life.
#[derive(Clone)]
pub struct Tally {
    pub calls: u64,
    pub counts: Sample,
    /// Slots that hold no count, and why.
    pub gaps: Vec<(SlotSet, &'static Problem)>,
}

impl Tally {
    pub fn new(calls: u64) -> Self {
        Self { calls, counts: [0; MAX_SLOTS], gaps: Vec::new() }
    }

    pub fn of(totals: &Totals) -> Self {
        Self { calls: totals.calls, counts: totals.counts, gaps: Vec::new() }
    }

    /// Stores counts in these slots, or notes why there are none.
    pub fn fill(
        &mut self,
        slots: std::ops::Range<usize>,
        counts: Result<&[u64], &'static Problem>,
    ) {
        match counts {
            Ok(counts) => self.counts[slots.clone()].copy_from_slice(&counts[..slots.len()]),
            Err(cause) => self.gaps.push((Slots::set_of(slots), cause)),
        }
    }

    pub fn gap_in(&self, slots: SlotSet) -> Option<&'static Problem> {
        self.gaps.iter().find(|(gap, _)| gap & slots != 0).map(|&(_, cause)| cause)
    }

    pub fn add(&mut self, other: &Self) {
        self.calls = self.calls.wrapping_add(other.calls);
        self.counts
            .iter_mut()
            .zip(other.counts)
            .for_each(|(sum, count)| *sum = sum.wrapping_add(count));
        self.gaps.extend(&other.gaps);
    }
}

pub struct Maker<'a> {
    pass: &'a PassPlan<'a>,
    seconds_per_tick: f64,
    recipes: Vec<Option<Recipe>>,
    /// By `Gap`.
    unclassified: [&'static Problem; Gap::ALL.len()],
    /// Caches are shared, so a thread that was left out spoils the traffic of all.
    simulated_all: bool,
}

impl<'a> Maker<'a> {
    pub fn new(
        pass: &'a PassPlan<'a>,
        shared_counts: SharedCounts<'_>,
        seconds_per_tick: f64,
    ) -> Self {
        let unclassified = Gap::ALL.map(|gap| {
            let place = text(shared_counts.header().unclassified(gap).text());
            let cause = format!("the program ran instructions whose share in it eaves cannot tell, the first being {place}");
            Problem::new(cause, "mark regions that leave those instructions out").intern()
        });
        let recipes = pass.plan.choices.iter().map(|choice| pass.recipe(choice)).collect();
        let simulated_all = shared_counts.header().incident(Incident::UnsimulatedThread).get() == 0;
        Self { pass, seconds_per_tick, recipes, unclassified, simulated_all }
    }

    /// Times and the kernel's counts include the engine's work.
    pub fn kernel_figure(&self, value: f64) -> Figure {
        Figure::new(
            value,
            if self.pass.is_instrumented() { Origin::Perturbed } else { Origin::Measured },
        )
    }

    /// The slots that a column is made from.
    pub fn slots_of(&self, column: usize) -> SlotSet {
        let events = self.pass.method(column).filter(|method| !method.is_shared());
        let events = events.map_or(0, |_| Slots::set_of(self.pass.slots.pmu_range()));
        self.recipes[column].map_or(events, |recipe| recipe.sum)
    }

    pub fn figures(&self, tally: &Tally) -> Vec<Figure> {
        (0..self.recipes.len()).map(|column| self.figure(column, tally)).collect()
    }

    pub fn figure(&self, column: usize, tally: &Tally) -> Figure {
        let choice = &self.pass.plan.choices[column];
        if let Some(cause) = tally.gap_in(self.slots_of(column)) {
            return Figure::Unavailable(cause);
        }
        if let Some(method) = self.pass.method(column) {
            let counts = &tally.counts[self.pass.slots.pmu_range()];
            return pmu::figures::figure(self.pass.plan.schedule(), method, counts);
        }
        let recipe = match (column, self.recipes[column]) {
            (Plan::CALLS, _) => return Figure::new(tally.calls as f64, Origin::Exact),
            _ if self.pass.plan.is_time(column) => {
                let seconds =
                    self.kernel_figure(tally.counts[Slots::TICKS] as f64 * self.seconds_per_tick);
                return tally.gap_in(1 << Slots::TICKS).map_or(seconds, Figure::Unavailable);
            }
            (_, Some(recipe)) => recipe,
            // What the other run of a replay counts is filled in from there.
            (_, None) => {
                return Figure::Unavailable(choice.source.err().unwrap_or(&cause::NOT_REPLAYED));
            }
        };
        match (recipe.apply(&tally.counts, 0), choice.source) {
            (Reading::Whole(value), Ok(Source::Exact)) if choice.quantity.is_simulated() => {
                match self.simulated_all {
                    true => Figure::new(value, Origin::Simulated),
                    false => Figure::Unavailable(&cause::UNSIMULATED_THREAD),
                }
            }
            (Reading::Whole(value), Ok(Source::Exact)) => Figure::new(value, Origin::Exact),
            (Reading::Whole(value), _) => self.kernel_figure(value),
            (Reading::Unread, _) => Figure::Unavailable(&cause::UNREAD),
            (Reading::Spoiled, _) => Figure::Unavailable(
                self.unclassified[choice.quantity.gap.map_or(0, |gap| gap as usize)],
            ),
        }
    }
}
