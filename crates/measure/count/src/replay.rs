//! `--replay`: merges the counts of an instrumented run with the times of a native run.

use eaves_result::stat::{Scope, Source};
use eaves_result::{Figure, Problem};
use indexmap::IndexMap;

use crate::cause;
use crate::effort::{Effort, Runs};
use crate::measurement::{Region, Thread};
use crate::omission::omissions_of;
use crate::pass::Pass;
use crate::plan::Plan;
use crate::warning::{RegionNames, Warning};

/// Marks the exact counts as unavailable, because the second run was skipped or interrupted.
pub fn leave_out(plan: &Plan, native: &mut Pass, cause: &'static Problem) {
    native.same_work = false;
    for region in &mut native.regions {
        take_counts(plan, region, Err(cause));
    }
}

/// Copies the exact counts into the native run, where both runs did the same work. `code_seconds` is
/// the part of the instrumented run's CPU time that was not the engine's.
pub fn merge(plan: &Plan, native: &mut Pass, instrumented: Pass, code_seconds: Option<f64>) {
    let [native_processes, processes] =
        [&*native, &instrumented].map(|pass| threads_per_process(&pass.regions[0]));
    // Code that has left the engine would look like the engine's own.
    let has_counts =
        exact_columns(plan).any(|it| instrumented.regions[0].total[it].value().is_some());
    let marked_calls = native.regions[1..].iter().filter_map(|it| it.total[Plan::CALLS].value());
    let runs = Runs {
        native: Effort::of(&native.outcome),
        second: Effort::of(&instrumented.outcome),
        code_seconds: code_seconds.filter(|_| has_counts),
        added_seconds: instrumented.added_seconds,
        simulates: plan.simulates(),
        has_threads: processes.iter().any(|&threads| threads > 1),
        marked_calls: marked_calls.sum(),
    };
    let less_work = runs.less_work();
    let (first, later) = (native.outcome.exit, instrumented.outcome.exit);
    let mut warnings = Vec::from_iter(less_work.map(Warning::LessWork));
    warnings.extend((first != later).then_some(Warning::ExitsDiffer { first, later }));
    // The engine sees every process and a native run may miss some, so only fewer in the second run
    // prove a difference. Threads prove none, because runtimes such as Go's start them on demand.
    warnings.extend((processes.len() < native_processes.len()).then_some(Warning::FewerProcesses));
    let mut same_work = warnings.is_empty();
    // The times do not tell in which region the work was left out.
    let same_effort = if less_work.is_some() { Err(&cause::LESS_WORK) } else { Ok(()) };

    let key = |region: &Region| (region.scope, region.name.clone());
    let mut counted: IndexMap<_, _> =
        instrumented.regions.iter().map(|region| (key(region), Some(region))).collect();
    let mut differing = Vec::new();
    for region in &mut native.regions[1..] {
        // Counts from other calls than those that were timed would give a wrong rate.
        let same_calls =
            |other: &&Region| other.total[Plan::CALLS].value() == region.total[Plan::CALLS].value();
        let other = counted.get_mut(&key(region)).and_then(Option::take).filter(same_calls);
        same_work &= other.is_some();
        if other.is_none_or(|other| calls(other) != calls(region)) {
            differing.push(region.name.clone());
        }
        take_counts(plan, region, same_effort.and(other.ok_or(&cause::RUNS_DIFFER)));
    }
    for extra in counted.into_values().skip(1).flatten() {
        same_work = false;
        differing.push(extra.name.clone());
    }
    let whole = if same_work { Ok(&instrumented.regions[0]) } else { Err(&cause::RUNS_DIFFER) };
    take_counts(plan, &mut native.regions[0], same_effort.and(whole));

    warnings.extend(RegionNames(differing).warn(Warning::CallsDiffer));
    native.omissions.extend(instrumented.omissions.into_iter().chain(omissions_of(&warnings)));
    native.warnings.extend(instrumented.warnings);
    native.warnings.extend(warnings.iter().map(Warning::to_string));
    (native.engine, native.same_work) = (instrumented.engine, same_work);
}

/// The number of calls of each thread.
pub fn calls(region: &Region) -> Vec<Option<f64>> {
    region.threads.iter().map(|thread| thread.figures[Plan::CALLS].value()).collect()
}

fn threads_per_process(whole_run: &Region) -> Vec<usize> {
    whole_run.threads.chunk_by(|a, b| a.pid == b.pid).map(<[Thread]>::len).collect()
}

/// Finds the counted threads that correspond to the region's, which they do by their order of creation.
fn matching_threads<'a>(
    region: &Region,
    counted: &'a Region,
) -> Result<&'a [Thread], &'static Problem> {
    if region.scope != Scope::Program {
        return (calls(counted) == calls(region))
            .then_some(&counted.threads[..])
            .ok_or(&cause::RUNS_DIFFER);
    }
    let (own, other) = (threads_per_process(region), threads_per_process(counted));
    // Only the engine sees a process that is made by a bare `clone`, as LeakSanitizer's is. With a
    // single native process, it is still clear which threads are meant.
    let is_match = own == other || own.len() == 1 && other.starts_with(&own);
    is_match.then_some(&counted.threads[..]).ok_or(&cause::THREADS_DIFFER)
}

fn exact_columns(plan: &Plan) -> impl Iterator<Item = usize> {
    (0..plan.choices.len()).filter(|&column| plan.choices[column].source == Ok(Source::Exact))
}

fn take_counts(plan: &Plan, region: &mut Region, counted: Result<&Region, &'static Problem>) {
    let copy = |figures: &mut [Figure], from: Result<&Vec<Figure>, &'static Problem>| {
        for column in exact_columns(plan) {
            figures[column] = from.map_or_else(Figure::Unavailable, |from| from[column]);
        }
    };
    copy(&mut region.total, counted.map(|counted| &counted.total));
    let threads = counted.and_then(|counted| matching_threads(region, counted));
    for (index, thread) in region.threads.iter_mut().enumerate() {
        copy(&mut thread.figures, threads.map(|threads| &threads[index].figures));
    }
}
