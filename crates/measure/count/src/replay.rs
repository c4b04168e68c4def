//! `--replay`: merges the counts of an instrumented run with the times of a native run.

use eaves_result::stat::Source;
use eaves_result::{Figure, Problem};
use indexmap::IndexMap;

use crate::cause;
use crate::measurement::Region;
use crate::pass::Pass;
use crate::plan::Plan;
use crate::warning::{RegionNames, Warning};

/// Copies the exact counts into the native run. `instrumented` is `None` if that run was skipped or
/// interrupted.
pub fn merge(plan: &Plan, native: &mut Pass, instrumented: Option<Pass>, same_input: bool) {
    let is_exact: Vec<_> =
        plan.choices.iter().map(|choice| choice.source == Ok(Source::Exact)).collect();
    let Some(instrumented) = instrumented else {
        native.same_work = false;
        return native
            .regions
            .iter_mut()
            .for_each(|region| take_counts(region, None, &is_exact, &cause::NOT_REPLAYED));
    };
    let (first, second) = (native.outcome.exit, instrumented.outcome.exit);
    let key = |region: &Region| (region.scope, region.name.clone());
    let mut counted: IndexMap<_, _> =
        instrumented.regions.iter().map(|region| (key(region), Some(region))).collect();
    let mut differing = Vec::new();
    // The engine sees every thread and a native run may miss some, so only fewer threads in the
    // second run prove a difference.
    let native_threads = native.regions[0].threads.len();
    let instrumented_threads = instrumented.regions[0].threads.len();
    let mut same_work = same_input && first == second && instrumented_threads >= native_threads;
    if native_threads != 0 && native_threads != instrumented_threads {
        differing.push(native.regions[0].name.clone());
    }
    for region in &mut native.regions[1..] {
        // Counts from other calls than those that were timed would give a wrong rate.
        let same_calls =
            |other: &&Region| other.total[Plan::CALLS].value() == region.total[Plan::CALLS].value();
        let other = counted.get_mut(&key(region)).and_then(Option::take).filter(same_calls);
        same_work &= other.is_some();
        if other.is_none_or(|other| calls(other) != calls(region)) {
            differing.push(region.name.clone());
        }
        take_counts(region, other, &is_exact, &cause::RUNS_DIFFER);
    }
    for extra in counted.into_values().skip(1).flatten() {
        same_work = false;
        differing.push(extra.name.clone());
    }
    take_counts(
        &mut native.regions[0],
        instrumented.regions.first().filter(|_| same_work),
        &is_exact,
        &cause::RUNS_DIFFER,
    );

    let exits = (first != second).then_some(Warning::ExitsDiffer { first, later: second });
    native.warnings.extend(instrumented.warnings);
    native
        .omissions
        .extend(instrumented.omissions.into_iter().chain(crate::omission::omissions_of(&exits)));
    (native.engine, native.same_work) = (instrumented.engine, same_work);
    native.warnings.extend(
        exits
            .into_iter()
            .chain(RegionNames(differing).warn(Warning::CallsDiffer))
            .map(|warning| warning.to_string()),
    );
}

/// The number of calls of each thread.
pub fn calls(region: &Region) -> Vec<Option<f64>> {
    region.threads.iter().map(|thread| thread.figures[Plan::CALLS].value()).collect()
}

fn take_counts(
    region: &mut Region,
    counted: Option<&Region>,
    is_exact: &[bool],
    otherwise: &'static Problem,
) {
    let copy = |figures: &mut [Figure], from: Option<&Vec<Figure>>| {
        for (column, figure) in
            figures.iter_mut().enumerate().filter(|&(column, _)| is_exact[column])
        {
            *figure = from.map_or(Figure::Unavailable(otherwise), |from| from[column]);
        }
    };
    copy(&mut region.total, counted.map(|counted| &counted.total));
    // Threads correspond by their order of creation.
    let counted = counted.filter(|counted| calls(counted) == calls(region));
    for (index, thread) in region.threads.iter_mut().enumerate() {
        copy(&mut thread.figures, counted.map(|counted| &counted.threads[index].figures));
    }
}
