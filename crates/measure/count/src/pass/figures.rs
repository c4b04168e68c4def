//! Turns raw counts into the plan's quantities.

use eaves_result::stat::Source;
use eaves_result::{Figure, Origin, Problem};
use eaves_shared_counts::{
    Incident, Reading, Recipe, SharedCounts, SlotSet, Slots, UnclassifiedKind,
};

use super::raw_counts::RawCounts;
use crate::cause;
use crate::escape::escaped_text;
use crate::plan::{PassPlan, Plan};
use crate::pmu;

/// Converts the raw counts of one run to figures.
pub struct FigureBuilder<'a> {
    pass: &'a PassPlan<'a>,
    seconds_per_tick: f64,
    recipes: Vec<Option<Recipe>>,
    /// The cause for each kind of unclassified instruction.
    unclassified: [&'static Problem; UnclassifiedKind::ALL.len()],
    /// Caches are shared, so one thread that was not simulated invalidates the traffic of all.
    simulated_all: bool,
}

impl<'a> FigureBuilder<'a> {
    pub fn new(
        pass: &'a PassPlan<'a>,
        shared_counts: SharedCounts<'_>,
        seconds_per_tick: f64,
    ) -> Self {
        let unclassified = UnclassifiedKind::ALL.map(|gap| {
            let place = escaped_text(shared_counts.header().unclassified(gap).text());
            let cause = format!("the program ran instructions that eaves cannot classify for this figure, the first being {place}");
            Problem::new(cause, "mark regions that leave those instructions out").intern()
        });
        let recipes = pass.plan.choices.iter().map(|choice| pass.recipe(choice)).collect();
        let simulated_all = shared_counts.header().incident(Incident::UnsimulatedThread).get() == 0;
        Self { pass, seconds_per_tick, recipes, unclassified, simulated_all }
    }

    /// A time or a kernel count. Under instrumentation it includes the engine's work, which
    /// `overhead` later takes out of the times.
    pub fn kernel_figure(&self, value: f64) -> Figure {
        Figure::new(
            value,
            if self.pass.is_instrumented() { Origin::Perturbed } else { Origin::Measured },
        )
    }

    /// The slots that a column is made from.
    pub fn slots_of(&self, column: usize) -> SlotSet {
        let events = self.pass.method(column).filter(|method| !method.is_uncore());
        let events = events.map_or(0, |_| Slots::set_of(self.pass.slots.pmu_range()));
        self.recipes[column].map_or(events, |recipe| recipe.sum)
    }

    pub fn figures(&self, raw: &RawCounts) -> Vec<Figure> {
        (0..self.recipes.len()).map(|column| self.figure(column, raw)).collect()
    }

    pub fn figure(&self, column: usize, raw: &RawCounts) -> Figure {
        let choice = &self.pass.plan.choices[column];
        if let Some(cause) = raw.why_missing(self.slots_of(column)) {
            return Figure::Unavailable(cause);
        }
        if self.pass.is_per_socket(column) {
            return Figure::Unavailable(&cause::OF_SOCKETS);
        }
        if let Some(method) = self.pass.method(column) {
            let counts = &raw.counts[self.pass.slots.pmu_range()];
            return pmu::figures::figure(self.pass.plan.schedule(), method, counts);
        }
        let recipe = match (column, self.recipes[column]) {
            (Plan::CALLS, _) => return Figure::new(raw.calls as f64, Origin::Exact),
            _ if self.pass.plan.is_time(column) => {
                let seconds =
                    self.kernel_figure(raw.counts[Slots::TICKS] as f64 * self.seconds_per_tick);
                return raw.why_missing(1 << Slots::TICKS).map_or(seconds, Figure::Unavailable);
            }
            (_, Some(recipe)) => recipe,
            (_, None) if choice.source == Ok(Source::Windows) => {
                return Figure::Unavailable(&cause::NOT_ESTIMATED_YET);
            }
            // A quantity that the other run of a replay counts is filled in from that run later.
            (_, None) => {
                return Figure::Unavailable(choice.source.err().unwrap_or(&cause::NOT_REPLAYED));
            }
        };
        match (recipe.apply(&raw.counts, 0), choice.source) {
            (Reading::Complete(value), Ok(Source::Exact)) if choice.quantity.is_simulated() => {
                match self.simulated_all {
                    true => Figure::new(value, Origin::Simulated),
                    false => Figure::Unavailable(&cause::UNSIMULATED_THREAD),
                }
            }
            (Reading::Complete(value), Ok(Source::Exact)) => Figure::new(value, Origin::Exact),
            (Reading::Complete(value), _) => self.kernel_figure(value),
            (Reading::Unread, _) => Figure::Unavailable(&cause::UNREAD),
            (Reading::Incomplete, _) => Figure::Unavailable(
                self.unclassified[choice.quantity.gap.map_or(0, |gap| gap as usize)],
            ),
        }
    }
}
