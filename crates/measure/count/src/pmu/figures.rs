//! Computes a quantity from the raw event counts of a thread or a CPU.

use eaves_pmu::{Event, Method, Schedule};
use eaves_result::{Figure, Origin};
use eaves_shared_counts::EventRecipe;
use eaves_shared_counts::events::Share;

use crate::cause;

/// Gives a value the origin that its share of the time implies. The value must already be scaled
/// up.
pub fn extrapolated(value: f64, share: Share) -> Figure {
    match share {
        Share::All => Figure::new(value, Origin::Measured),
        Share::Part(share) => {
            Figure::Known { value, origin: Origin::Scaled, share: share as f32, error: 0.0 }
        }
        Share::Nothing => Figure::Unavailable(&cause::NEVER_SCHEDULED),
        Share::Unknown => Figure::Unavailable(&cause::OTHER_CORE_KIND),
    }
}

pub fn sum_of_parts(method: &Method, event: impl Fn(&Event) -> Figure) -> Figure {
    let parts = method.parts.iter().map(|part| part.evaluate(&event));
    parts.fold(Figure::new(0.0, Origin::Measured), Figure::plus)
}

/// Computes the figure from `counts`, which are in the schedule's layout. The method must have no
/// uncore events.
pub fn figure(schedule: &Schedule, method: &Method, counts: &[u64]) -> Figure {
    let has_run_on = |kind| {
        schedule.witness(kind).is_some_and(|set| schedule.layout.running_ns(set, counts) != 0)
    };
    if let Some(lacking) = method.lacking.iter().find(|lacking| has_run_on(lacking.kind)) {
        return Figure::Unavailable(lacking.problem.clone().intern());
    }
    sum_of_parts(method, |event| {
        let slot = schedule.place(event).expect("the schedule has every event of its plan").slot;
        let share = schedule.layout.share(slot, counts);
        let part = if let Share::Part(part) = share { part } else { 1.0 };
        extrapolated(event.scale * counts[slot] as f64 / part, share)
    })
}

/// The same computation in the form that `eaves_read` applies inside the program. Returns `None`
/// unless the quantity is a short weighted sum.
pub fn recipe(schedule: &Schedule, method: &Method) -> Option<EventRecipe> {
    let forbidden_sets = method.lacking.iter().filter_map(|lacking| schedule.witness(lacking.kind));
    let mut recipe = EventRecipe {
        forbidden_sets: forbidden_sets.map(|set| 1 << set).sum(),
        ..EventRecipe::default()
    };
    let terms: Vec<_> = method.parts.iter().map(|part| part.weights()).collect::<Option<_>>()?;
    for (index, (event, weight)) in terms.into_iter().flatten().enumerate() {
        let term = (schedule.place(event)?.slot, weight * event.scale);
        *recipe.terms.get_mut(index)? = term;
    }
    Some(recipe)
}
