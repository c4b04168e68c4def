//! Explains on standard error what LIKWID's tables have no room for: where figures come from, and
//! why some are missing.

use std::collections::BTreeMap;

use eaves_result::{MaybeProblem, Origin, Problem};

use super::TranslatedSets;
use super::columns::{Columns, Coverage};
use super::results::{Region, Results};
use crate::layout::joined;
use crate::messages::{note, warn};
use crate::sets::Source;

const ORIGINS: [(Origin, &str); 4] = [
    (
        Origin::Estimated,
        "scaled up from short instrumented windows; `eaves stat` shows their errors",
    ),
    (Origin::Exact, "counted by instrumentation"),
    (Origin::Simulated, "from a simulation of the caches"),
    (Origin::Scaled, "extrapolated, because the counters were multiplexed"),
];
const UNSEEN_THREADS: Problem = Problem::fixed(
    "eaves did not see all threads, so it cannot split the total by CPU",
    "use `eaves stat`",
);

/// Notes about events. The events that have the same note share one line.
#[derive(Default)]
struct EventNotes<'a> {
    events_by_note: BTreeMap<String, Vec<&'a str>>,
}

impl<'a> EventNotes<'a> {
    fn add(&mut self, text: String, event: &'a str) {
        let events = self.events_by_note.entry(text).or_default();
        if !events.contains(&event) {
            events.push(event);
        }
    }

    fn print(self, prefix: &str) {
        for (text, events) in self.events_by_note {
            note(format!("{prefix}{}: {text}", events.join(", ")));
        }
    }
}

/// The text of the report's `Origin` line, or `None` if every figure was measured or counted.
pub fn origin_line<'a>(regions: impl Iterator<Item = &'a Region> + Clone) -> Option<String> {
    let is_exact = |region: &Region| {
        region.origins.iter().any(|(name, origin)| name != "calls" && *origin == Origin::Exact)
    };
    let has_exact_counts = regions.clone().any(is_exact);
    let weak = [
        (Origin::Simulated, "simulated caches"),
        (
            Origin::Estimated,
            if has_exact_counts { "estimated times" } else { "estimated from windows" },
        ),
        (Origin::Perturbed, "perturbed kernel counts"),
        (Origin::Scaled, "scaled counts"),
    ];
    let present =
        weak.iter().filter(|&&(origin, _)| regions.clone().any(|it| it.has_origin(origin)));
    Some(joined(present.map(|(_, words)| words), "; ")).filter(|line| !line.is_empty())
}

/// Prints all the notes about these regions.
pub fn explain(sets: &TranslatedSets, results: &Results, regions: &[Columns], coverage: Coverage) {
    explain_events(sets, results, regions);
    explain_times(results, regions);
    explain_columns(regions, coverage);
}

fn explain_events(sets: &TranslatedSets, results: &Results, regions: &[Columns]) {
    let (mut origins, mut missing) = (EventNotes::default(), EventNotes::default());
    for set in &sets.all {
        for (counter, source) in set.events.counters.iter().zip(&set.translation.sources) {
            let event = counter.event.as_str();
            if let Source::Absent(why) | Source::Unknown(why) = source {
                missing.add(why.clone(), event);
            }
            for name in source.figures() {
                let has =
                    |origin| regions.iter().any(|it| it.region.origins.get(name) == Some(&origin));
                for (origin, meaning) in ORIGINS.into_iter().filter(|&(origin, _)| has(origin)) {
                    origins.add(format!("{}: {meaning}", origin.name()), event);
                }
                let figure = results.figures.get(name);
                for caveat in figure.iter().flat_map(|it| &it.caveats) {
                    origins.add(format!("caveat: {caveat}"), event);
                }
                let of_run = figure.and_then(|it| {
                    let MaybeProblem(problem) = &it.problem;
                    problem.as_ref().map(Problem::to_string)
                });
                let of_interval =
                    || regions.iter().find_map(|it| it.region.causes.get(name).cloned());
                let unseen = || {
                    regions.iter().any(|it| it.has_unseen(name)).then(|| UNSEEN_THREADS.to_string())
                };
                if let Some(why) = of_run.or_else(of_interval).or_else(unseen) {
                    missing.add(why, event);
                }
            }
        }
    }
    origins.print("");
    missing.print("no value for ");
}

fn explain_times(results: &Results, regions: &[Columns]) {
    let of_run = results.figures.get("seconds").and_then(|it| it.problem.0.as_ref());
    let of_interval = || regions.iter().find_map(|it| it.region.causes.get("seconds").cloned());
    let for_this_run = |problem: &Problem| match eaves_run::rank::among_several() {
        Some(_) => Problem::new(
            problem.cause.clone(),
            eaves_job::remedy_in_a_job(&problem.remedy).to_owned(),
        )
        .to_string(),
        None => problem.to_string(),
    };
    if let Some(why) = of_run.map(for_this_run).or_else(of_interval) {
        note(format!("no value for times and rates: {why}"));
    }
}

/// Warns about regions and threads that the columns cannot show faithfully.
fn explain_columns(regions: &[Columns], coverage: Coverage) {
    if coverage == Coverage::MarkedRegions && regions.is_empty() {
        warn("the program marked no region; was it built with -DLIKWID_PERFMON?");
    }
    let left_out = regions.iter().map(|it| it.left_out).max().unwrap_or(0);
    if left_out > 0 {
        warn(Problem::new(
            format!("{left_out} of the threads ended on other CPUs, so counts are missing"),
            "pin with -C, or list all CPUs in -c",
        ));
    }
    if coverage == Coverage::MarkedRegions && regions.iter().any(Columns::has_shared_cpu) {
        warn(Problem::new(
            "threads shared a CPU, so its column has their sum, and no time or rates",
            "use `eaves stat -m`, which lists each thread",
        ));
    }
}
