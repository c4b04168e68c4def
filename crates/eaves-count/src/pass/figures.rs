//! Turns raw counts into the plan's quantities.

use eaves_ledger::{Gap, MAX_SLOTS, Reading, Recipe, Sample, SlotSet, Slots};

use super::{Remains, text};
use crate::cause::{self, Cause};
use crate::figure::{Figure, Origin};
use crate::plan::{PassPlan, Plan, Source};
use crate::quantity::FromKernel;

/// One thread's raw counts, in a region or over its life.
#[derive(Clone)]
pub struct Tally {
    pub calls: u64,
    pub counts: Sample,
    /// Slots that hold no count, and why.
    pub gaps: Vec<(SlotSet, &'static Cause)>,
}

impl Tally {
    pub fn new(calls: u64) -> Self {
        Self { calls, counts: [0; MAX_SLOTS], gaps: Vec::new() }
    }

    /// Stores counts in these slots, or notes why there are none.
    pub fn fill(&mut self, slots: std::ops::Range<usize>, counts: Result<&[u64], &'static Cause>) {
        match counts {
            Ok(counts) => self.counts[slots.clone()].copy_from_slice(&counts[..slots.len()]),
            Err(cause) => self.gaps.push((Slots::set_of(slots), cause)),
        }
    }

    pub fn gap_in(&self, slots: SlotSet) -> Option<&'static Cause> {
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
    unclassified: [&'static Cause; Gap::ALL.len()],
}

impl<'a> Maker<'a> {
    pub fn new(remains: &Remains<'a>) -> Self {
        let pass = remains.pass;
        let unclassified = Gap::ALL.map(|gap| {
            let place = text(remains.ledger.header().unclassified(gap).text());
            let cause = format!("the program ran instructions whose share in it eaves cannot tell, the first being {place}");
            Cause::new(cause, "mark regions that leave those instructions out")
        });
        let recipes = pass.plan.choices.iter().map(|choice| pass.recipe(choice)).collect();
        Self { pass, seconds_per_tick: remains.seconds_per_tick, recipes, unclassified }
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
        self.recipes[column].map_or(0, |recipe| recipe.sum)
    }

    pub fn figures(&self, tally: &Tally) -> Vec<Figure> {
        (0..self.recipes.len()).map(|column| self.figure(column, tally)).collect()
    }

    pub fn figure(&self, column: usize, tally: &Tally) -> Figure {
        let choice = &self.pass.plan.choices[column];
        let recipe = match (column, self.recipes[column]) {
            (Plan::CALLS, _) => return Figure::new(tally.calls as f64, Origin::Exact),
            _ if column == Plan::SECONDS || self.is_call_seconds(column) => {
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
        if let Some(cause) = tally.gap_in(recipe.sum) {
            return Figure::Unavailable(cause);
        }
        match (recipe.apply(&self.pass.slots, &tally.counts, 0), choice.source) {
            (Reading::Whole(value), Ok(Source::Exact)) if choice.quantity.is_simulated() => {
                Figure::new(value, Origin::Simulated)
            }
            (Reading::Whole(value), Ok(Source::Exact)) => Figure::new(value, Origin::Exact),
            (Reading::Whole(value), _) => self.kernel_figure(value),
            (Reading::Scaled { value, share }, _) => {
                Figure::Known { value, origin: Origin::Scaled, share: share as f32 }
            }
            (Reading::NeverScheduled, _) => Figure::Unavailable(&cause::NEVER_SCHEDULED),
            (Reading::Unread, _) => Figure::Unavailable(&cause::UNREAD),
            (Reading::Spoiled, Ok(Source::Pmu)) => Figure::Unavailable(&cause::OTHER_CORE_KIND),
            (Reading::Spoiled, _) => Figure::Unavailable(
                self.unclassified[choice.quantity.gap.map_or(0, |gap| gap as usize)],
            ),
        }
    }

    fn is_call_seconds(&self, column: usize) -> bool {
        self.pass.plan.choices[column].quantity.os == Some(FromKernel::CallSeconds)
    }

    /// For a total whose calls are not the threads' added up, but calls that they all shared.
    pub fn share_calls(&self, total: &mut [Figure], calls: Figure, seconds: Figure) {
        for (column, figure) in total.iter_mut().enumerate() {
            if column == Plan::SECONDS || self.is_call_seconds(column) {
                *figure = seconds;
            }
        }
        total[Plan::CALLS] = calls;
    }

    /// Counts add up; the time is the slowest thread's.
    pub fn total<'f>(&self, threads: impl Iterator<Item = &'f Vec<Figure>> + Clone) -> Vec<Figure> {
        let column_total = |column: usize| {
            let operation = if column == Plan::SECONDS { f64::max } else { |a, b| a + b };
            let total = threads
                .clone()
                .map(|figures| figures[column])
                .reduce(|a, b| a.combine(b, operation));
            total.unwrap_or(Figure::Unavailable(&cause::UNSEEN_THREADS))
        };
        (0..self.recipes.len()).map(column_total).collect()
    }
}
