//! What one run of the program counts, and where in a sample each quantity is.

use eaves_pmu::Method;
use eaves_result::stat::Source;
use eaves_shared_counts::{Counter, Recipe, SlotSet, Slots};
use eaves_sys::os;

use super::{Choice, Plan};
use crate::quantity::{FromKernel, Quantity};

/// The part of a plan that one run counts.
pub(crate) struct PassPlan<'a> {
    pub plan: &'a Plan,
    pub slots: Slots,
    sources: &'static [Source],
}

impl Plan {
    /// The run that gives the times, and the one that follows it under `--replay`.
    pub(crate) fn passes(&self) -> (PassPlan<'_>, Option<PassPlan<'_>>) {
        match (self.uses(Source::Exact), self.request.replay) {
            (false, _) => (PassPlan::new(self, &[Source::Os, Source::Pmu]), None),
            (true, false) => (PassPlan::new(self, &[Source::Os, Source::Exact]), None),
            (true, true) => (
                PassPlan::new(self, &[Source::Os, Source::Pmu]),
                Some(PassPlan::new(self, &[Source::Exact])),
            ),
        }
    }
}

impl<'a> PassPlan<'a> {
    pub fn new(plan: &'a Plan, sources: &'static [Source]) -> Self {
        let mut pass = Self { plan, slots: Slots::default(), sources };
        for choice in &plan.choices {
            let quantity = choice.quantity;
            match (pass.source_of(choice), quantity.os) {
                (Some(Source::Os), Some(FromKernel::Usage(_))) => pass.slots.usage = true,
                // The total of migrations is trusted only if the threads' CPU time adds up, so that
                // is read too.
                (Some(Source::Os), Some(FromKernel::Migrations)) => {
                    (pass.slots.usage, pass.slots.migrations) = (true, true)
                }
                (Some(Source::Pmu), _) => pass.slots.pmu = plan.events.schedule.layout.slots(),
                (Some(Source::Exact), _) => {
                    let counters = quantity
                        .exact
                        .iter()
                        .copied()
                        .chain(quantity.gap.map(Counter::Unclassified));
                    counters.for_each(|counter| pass.slots.exact.insert(counter));
                }
                _ => {}
            }
        }
        if pass.is_instrumented() && !plan.simulates() {
            Counter::OVERHEAD.into_iter().for_each(|counter| pass.slots.exact.insert(counter));
        }
        pass
    }

    pub fn is_instrumented(&self) -> bool {
        !self.slots.exact.is_empty()
    }

    /// Returns `None` unless this run counts the quantity.
    pub fn source_of(&self, choice: &Choice) -> Option<Source> {
        choice.source.ok().filter(|source| self.sources.contains(source))
    }

    /// Returns `None` unless this run counts the column with events.
    pub fn method(&self, column: usize) -> Option<&'a Method> {
        self.plan.events.methods[column].as_ref().filter(|_| self.sources.contains(&Source::Pmu))
    }

    pub fn methods(&self) -> impl Iterator<Item = &'a Method> {
        (0..self.plan.choices.len()).filter_map(|column| self.method(column))
    }

    /// Whether this run counts the column for each socket, and not for each thread.
    pub fn is_per_socket(&self, column: usize) -> bool {
        self.sources.contains(&Source::Pmu) && self.plan.is_shared(column)
    }

    /// Whether this run reads uncore events or energy.
    pub fn reads_sockets(&self) -> bool {
        (0..self.plan.choices.len()).any(|column| self.is_per_socket(column))
    }

    /// How to compute the quantity from a sample. Returns `None` for calls, seconds and events, and
    /// for what this run does not count.
    pub fn recipe(&self, choice: &Choice) -> Option<Recipe> {
        let (slots, quantity) = (&self.slots, choice.quantity);
        let counts = |sum| Recipe { sum, unclassified: 0, per_unit: 1 };
        Some(match (self.source_of(choice)?, quantity.os) {
            (Source::Os, Some(FromKernel::Usage(parts))) => Recipe {
                per_unit: if parts == [os::CPU_NANOSECONDS] { 1_000_000_000 } else { 1 },
                ..counts(parts.iter().map(|part| 1 << (slots.usage_range().start + part)).sum())
            },
            (Source::Os, Some(FromKernel::Migrations)) => {
                counts(Slots::set_of(slots.migrations_range()))
            }
            (Source::Os | Source::Pmu | Source::Windows, _) => return None,
            (Source::Exact, _) => Recipe {
                unclassified: self.exact_slots(quantity.gap.map(Counter::Unclassified)),
                ..counts(self.exact_slots(quantity.exact.iter().copied()))
            },
        })
    }

    fn exact_slots(&self, counters: impl IntoIterator<Item = Counter>) -> SlotSet {
        self.positions(counters) << self.slots.exact_range().start
    }

    fn positions(&self, counters: impl IntoIterator<Item = Counter>) -> u64 {
        counters
            .into_iter()
            .filter_map(|counter| self.slots.exact.position(counter))
            .fold(0, |set, position| set | 1 << position)
    }

    /// The counters that measure a thread's work, as a bit for each position. FLOPs are best,
    /// because spin-waiting adds none.
    pub fn work_counters(&self) -> u64 {
        let of = |names: &[&str]| {
            self.positions(
                names
                    .iter()
                    .filter_map(|name| Quantity::named(name))
                    .flat_map(|found| found.exact)
                    .copied(),
            )
        };
        let candidates = [
            of(&["flops_dp", "flops_sp"]),
            of(&["instructions"]),
            of(&["loads", "stores", "branches"]),
        ];
        candidates.into_iter().find(|&set| set != 0).unwrap_or(!self.positions(Counter::OVERHEAD))
    }
}
