//! Finds the in-core time of traced code, by sending snippets through a model of an out-of-order core.
//!
//! Each kind of stall can be switched off, which tells what curing it would gain.

mod costs;
mod ports;
mod recurrence;
mod schedule;
mod stall;
#[cfg(test)]
mod tests;

use eaves_profile::snippets::{Execution, Snippets, Step};
use eaves_result::Problem;

use self::costs::Costs;
pub use self::recurrence::Recurrence;
use self::schedule::Schedule;
pub use self::stall::Stall;
use crate::processor::Processor;

/// The time of these first steps of a snippet is that of filling the pipeline.
const WARM_UP_STEPS: usize = 500;

/// The cycles that some steps took.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cycles {
    pub steps: f64,
    /// The steps whose cost the model does not know.
    pub unknown_steps: f64,
    pub all: f64,
    /// The cycles for which the load ports were busy.
    pub loading: f64,
    /// What would be left without any stall, and without each one of [`Stall::ALL`].
    pub unstalled: f64,
    pub without: [f64; Stall::ALL.len()],
}

impl Cycles {
    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        self.steps += factor * other.steps;
        self.unknown_steps += factor * other.unknown_steps;
        self.all += factor * other.all;
        self.loading += factor * other.loading;
        self.unstalled += factor * other.unstalled;
        self.without.iter_mut().zip(other.without).for_each(|(sum, own)| *sum += factor * own);
    }
}

pub struct Simulation {
    /// The cycles of each instruction of the snippets, from the retirement of the one before it to its own.
    pub cycles: Vec<Cycles>,
    /// The loop-carried dependency chain that each one lies on.
    pub recurrences: Vec<Option<Recurrence>>,
}

/// Fails if the machine file lacks the costs of the snippets' arithmetic or misses.
pub fn simulate(
    snippets: &Snippets,
    processor: &Processor,
) -> Result<Simulation, &'static Problem> {
    let recurrences = recurrence::find(snippets);
    let costs = Costs::new(snippets, &recurrences, processor)?;
    let mut cycles = vec![Cycles::default(); snippets.instructions.len()];
    for path in &snippets.paths {
        let run = |cured: &[Stall]| Schedule::new(&costs, cured).run(path);
        let occurs =
            |stall: &Stall| path.iter().any(|step| stall.affects(step, costs.of(step).is_carried));
        let stalls = Vec::from_iter(Stall::ALL.into_iter().filter(occurs));
        let all = run(&[]);
        let without = Stall::ALL.map(|stall| stalls.contains(&stall).then(|| run(&[stall])));
        let unstalled = (stalls.len() > 1).then(|| run(&stalls));
        let unstalled = unstalled.iter().chain(without.iter().flatten()).next().unwrap_or(&all);
        for (at, step @ Step { instruction, .. }) in path.iter().enumerate().skip(WARM_UP_STEPS) {
            let own = |retired: &Vec<f64>| retired[at] - retired[at - 1];
            let is_unknown =
                snippets.instructions[*instruction as usize].execution == Execution::Unknown;
            let own = Cycles {
                steps: 1.0,
                unknown_steps: is_unknown.into(),
                all: own(&all),
                loading: costs.of(step).loading(),
                unstalled: own(unstalled),
                without: without.each_ref().map(|it| own(it.as_ref().unwrap_or(&all))),
            };
            cycles[*instruction as usize].add_scaled(&own, 1.0);
        }
    }
    Ok(Simulation { cycles, recurrences })
}
