//! What LIKWID's tables have no room for: where figures come from, and why some are missing.

use std::collections::BTreeMap;

use super::Sets;
use super::columns::{Columns, Span};
use super::result::{Counted, Region};
use crate::layout::joined;
use crate::sets::Source;

const REPLAY: &str = "add --replay, or set EAVES_LIKWID_STAT=--replay, for a second, native run";
const ORIGINS: [(&str, &str); 3] = [
    ("exact", "counted by instrumentation"),
    ("simulated", "from a simulation of the caches"),
    ("scaled", "extrapolated, since the events took turns on the counters"),
];

/// The events that each remark is about.
#[derive(Default)]
struct Remarks<'a>(BTreeMap<String, Vec<&'a str>>);

impl<'a> Remarks<'a> {
    fn add(&mut self, remark: String, event: &'a str) {
        let events = self.0.entry(remark).or_default();
        if !events.contains(&event) {
            events.push(event);
        }
    }

    fn say(self, prefix: &str) {
        for (remark, events) in self.0 {
            crate::note(&format!("{prefix}{}: {remark}", events.join(", ")));
        }
    }
}

/// One line for the report itself, if a figure is not simply measured or counted.
pub fn origin_line<'a>(regions: impl Iterator<Item = &'a Region> + Clone) -> Option<String> {
    let weak = [
        ("simulated", "simulated caches"),
        ("perturbed", "perturbed times"),
        ("scaled", "scaled counts"),
    ];
    let present = weak.iter().filter(|(origin, _)| regions.clone().any(|it| it.has_origin(origin)));
    Some(joined(present.map(|(_, words)| words), "; ")).filter(|line| !line.is_empty())
}

/// On standard error.
pub fn explain(sets: &Sets, counted: &Counted, regions: &[Columns], span: Span) {
    explain_events(sets, counted, regions);
    explain_times(counted, regions);
    explain_columns(regions, span);
}

fn explain_events(sets: &Sets, counted: &Counted, regions: &[Columns]) {
    let (mut origins, mut missing) = (Remarks::default(), Remarks::default());
    for set in &sets.all {
        for (counter, source) in set.set.counters.iter().zip(&set.translation.sources) {
            let event = counter.event.as_str();
            if let Source::Absent(why) | Source::Unknown(why) = source {
                missing.add(why.clone(), event);
            }
            for name in source.figures() {
                let has = |origin| {
                    regions
                        .iter()
                        .any(|it| it.region.origin.get(name).is_some_and(|own| own == origin))
                };
                for (origin, meaning) in ORIGINS.into_iter().filter(|&(origin, _)| has(origin)) {
                    origins.add(format!("{origin}: {meaning}"), event);
                }
                let figure = counted.figures.get(name);
                for caveat in figure.iter().flat_map(|it| &it.caveats) {
                    origins.add(format!("caveat: {caveat}"), event);
                }
                let whole = figure.and_then(|it| {
                    Some(format!("{}\n  fix: {}", it.cause.as_ref()?, it.remedy.as_ref()?))
                });
                let of_interval =
                    || regions.iter().find_map(|it| it.region.causes.get(name).cloned());
                let unseen = || {
                    let why = "eaves did not see all threads, so it cannot split the total by CPU\n  fix: use `eaves stat`";
                    regions.iter().any(|it| it.has_unseen(name)).then(|| why.to_owned())
                };
                if let Some(why) = whole.or_else(of_interval).or_else(unseen) {
                    missing.add(why, event);
                }
            }
        }
    }
    origins.say("");
    missing.say("no value for ");
}

fn explain_times(counted: &Counted, regions: &[Columns]) {
    // Neither a job nor a timeline can be replayed.
    let is_single_run = counted.ranks.is_empty()
        && eaves_mpi::rank::Rank::of_this_process().is_none_or(|rank| rank.size == 1)
        && regions.iter().all(|it| it.region.time.is_none());
    let fix = if is_single_run { REPLAY } else { "for true times, run it again with -g CLOCK" };
    if regions.iter().any(|it| it.region.is_slowed_by_simulation()) {
        crate::note(&format!(
            "no times or rates: the simulation slows the program several times\n  fix: {fix}"
        ));
    } else if regions.iter().any(|it| it.region.has_origin("perturbed")) {
        crate::note(&format!(
            "times and rates are perturbed: instrumentation slows the program\n  fix: {fix}"
        ));
    }
}

/// What the columns do not show as it was.
fn explain_columns(regions: &[Columns], span: Span) {
    if span == Span::Marked && regions.is_empty() {
        crate::note("warning: the program marked no region; was it built with -DLIKWID_PERFMON?");
    }
    let left_out = regions.iter().map(|it| it.left_out).max().unwrap_or(0);
    if left_out > 0 {
        crate::note(&format!(
            "warning: {left_out} of the threads ended on other CPUs, so counts are missing\n  fix: pin with -C, or give -c all CPUs"
        ));
    }
    if span == Span::Marked && regions.iter().any(Columns::has_shared_cpu) {
        crate::note(
            "warning: threads shared a CPU, so its column has their sum, and no time or rates\n  fix: `eaves stat -m` has each thread's",
        );
    }
}
