//! Merges the reports of a job's ranks into one report, taking them one by one.

mod row;
mod rows;
mod waiting;

use std::collections::BTreeMap;

use eaves_job::{Flaw, MergeError, Roster, ranges};
use eaves_profile::Module;
use eaves_result::schema;
use eaves_result::stat::RankIdentity;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::rows::Rows;
use crate::call_tree::{CallTree, TreeBuilder, TreeLane};
use crate::document::{Document, RankTime, Roofs, Row, TimeBudget};
use crate::kinds::{ActivityKind, Scope, VerdictKind};
use crate::stacks::{self, MAX_ACTIVITIES, MAX_CALLERS};
use crate::totals::{MAX_FUNCTIONS, MAX_LOOPS};

/// The fields that tell a rank's report from other documents.
#[derive(Deserialize)]
struct Header {
    rank: Option<RankIdentity>,
    timing: Option<IgnoredAny>,
    ranks: Option<IgnoredAny>,
}

#[derive(Default)]
pub struct ReportMerger {
    roster: Roster,
    /// The report of the first rank, without its rows.
    first: Option<Document>,
    regions: Rows,
    nests: Rows,
    activities: Rows,
    callers: Rows,
    data: Rows,
    loops: Rows,
    functions: Rows,
    ranks: BTreeMap<u32, RankTime>,
    /// The CPU time that time shares refer to.
    all_seconds: f64,
    time: Option<TimeBudget>,
    tree: TreeBuilder,
}

impl ReportMerger {
    /// Whether a text is the report of one rank, as opposed to a result of `eaves stat`.
    pub fn takes(text: &str) -> bool {
        serde_json::from_str(text).is_ok_and(|it: Header| it.timing.is_some())
    }

    /// `origin` names the text in messages.
    pub fn add(&mut self, origin: &str, text: &str) -> Result<(), MergeError> {
        let unreadable = |flaw| MergeError::Unreadable { origin: origin.into(), flaw };
        let mut document: Document =
            schema::parse(text).map_err(|error| unreadable(error.into()))?;
        let header: Header =
            serde_json::from_str(text).map_err(|error| unreadable(Flaw::Truncated(error)))?;
        let identity = match header {
            Header { ranks: Some(_), .. } => {
                return Err(MergeError::Merged { origin: origin.into() });
            }
            Header { rank: None, .. } => return Err(unreadable(Flaw::NoRank)),
            Header { rank: Some(identity), .. } => identity,
        };
        if document.regions.is_empty() {
            return Err(unreadable(Flaw::NoRegions));
        }
        let damaged = |cause| unreadable(Flaw::Truncated(serde::de::Error::custom(cause)));
        document.call_tree.as_ref().map_or(Ok(()), CallTree::check).map_err(damaged)?;
        let other_command = self
            .first
            .as_ref()
            .filter(|first| first.has_counts_only() != document.has_counts_only());
        let difference = other_command.map(|_| "are from different commands of eaves".into());
        self.roster.add(origin, &identity, difference)?;
        let RankIdentity { rank, host, size, .. } = identity;
        let waiting = document.loops.iter().find(|row| row.scope == Scope::Waiting);
        let (seconds, waiting_share) = (
            document.regions[0].value("seconds"),
            waiting.map_or(Some(0.0), |row| row.value("time_share")),
        );
        let in_activities = |time: &TimeBudget, test: fn(ActivityKind) -> bool| {
            time.activities
                .iter()
                .filter(|(kind, _)| kind.known().is_some_and(test))
                .map(|(_, it)| it)
                .sum::<f64>()
        };
        let mpi_seconds =
            document.time.as_ref().map(|it| in_activities(it, |kind| kind == ActivityKind::Mpi));
        let working_seconds = document
            .time
            .as_ref()
            .map(|it| it.computing_seconds + in_activities(it, ActivityKind::is_work));
        self.ranks.insert(
            rank,
            RankTime { rank, host, seconds, waiting_share, mpi_seconds, working_seconds },
        );
        document
            .time
            .take()
            .into_iter()
            .for_each(|own| add_budget(self.time.get_or_insert_default(), own));
        document
            .call_tree
            .take()
            .into_iter()
            .for_each(|own| add_tree(&mut self.tree, own, rank, size));
        let hottest = document.loops.first();
        self.all_seconds += hottest
            .and_then(|row| Some(100.0 * row.value("cpu_seconds")? / row.value("time_share")?))
            .unwrap_or(0.0);
        join_generated_loops(&mut document);
        self.regions.add(rank, std::mem::take(&mut document.regions));
        let loops = self.loops.add(rank, std::mem::take(&mut document.loops));
        document.nests.iter_mut().for_each(|nest| {
            nest.parts = nest.parts.iter().filter_map(|&it| loops.get(it).copied()).collect()
        });
        self.nests.add(rank, std::mem::take(&mut document.nests));
        self.activities.add(rank, std::mem::take(&mut document.activities));
        self.callers.add(rank, std::mem::take(&mut document.callers));
        self.data.add(rank, std::mem::take(&mut document.data));
        self.functions.add(rank, std::mem::take(&mut document.functions));
        self.roster.add_warnings(rank, std::mem::take(&mut document.warnings));
        match &mut self.first {
            Some(first) => add_run(first, document),
            None => self.first = Some(document),
        }
        Ok(())
    }

    /// Returns `None` if no rank has been added.
    pub fn finish(self) -> Option<Document> {
        let mut document = self.first?;
        let (count, all_seconds, notes) =
            (self.ranks.len(), self.all_seconds, &mut IndexMap::new());
        let thread_seconds = self.time.as_ref().map_or(all_seconds, |time| time.thread_seconds);
        let loops = self.loops.hottest(MAX_LOOPS, count, all_seconds, notes);
        let mut finish = |rows: Rows, limit, seconds| {
            rows.hottest(limit, count, seconds, notes).into_values().collect()
        };
        document.functions = finish(self.functions, MAX_FUNCTIONS, all_seconds);
        document.nests = finish(self.nests, MAX_LOOPS, thread_seconds);
        document.activities = finish(self.activities, MAX_ACTIVITIES, thread_seconds);
        document.callers = finish(self.callers, MAX_CALLERS, thread_seconds);
        document.regions = self.regions.in_order(count, notes);
        document.data = self.data.in_order(count, notes);
        crate::data::keep_busiest(&mut document.data);
        for nest in &mut document.nests {
            nest.parts = nest.parts.iter().filter_map(|part| loops.get_index_of(part)).collect();
            nest.parts.sort_unstable();
        }
        document.loops = loops.into_values().collect();
        document.call_tree = self.time.is_some().then(|| {
            let mut tree = self.tree.finish();
            tree.timeline.sort_by_key(|lane| {
                lane.name.split([' ', ',']).nth(1).and_then(|it| it.parse::<u32>().ok())
            });
            tree
        });
        document.time = self.time;
        document.figures = std::mem::take(notes);
        document.roofs.iter_mut().for_each(|roofs| multiply(roofs, count));
        // The CPUs of different hosts have the same numbers.
        document.placement.clear();
        let missing: Vec<u32> = self.roster.missing().collect();
        if !missing.is_empty() {
            document.warnings.push(format!(
                "no result from {}, so totals are those of the other {count}",
                ranges(&missing)
            ));
        }
        let of_ranks = |(warning, ranks): (String, Vec<u32>)| {
            if ranks.len() == count { warning } else { format!("{}: {warning}", ranges(&ranks)) }
        };
        let warnings = self.roster.into_warnings();
        let others = warnings.len().saturating_sub(MAX_WARNINGS);
        document.warnings.extend(warnings.into_iter().take(MAX_WARNINGS).map(of_ranks));
        document.warnings.extend(
            (others != 0).then(|| format!("the ranks' own reports have {others} more warnings")),
        );
        document.complete = Some(missing.is_empty());
        document.ranks = self.ranks.into_values().collect();
        drop_unfounded_imbalance(&mut document);
        stacks::add_verdicts(&mut document);
        waiting::add_verdicts(&mut document);
        Some(document)
    }
}

const MAX_WARNINGS: usize = 8;

/// A job's timeline has at most this many lanes, and about this many samples.
const MAX_LANES: usize = 64;
const MAX_SAMPLES: usize = 32_000;

/// A rank that had no window in a function has no rows for its loops, which then only seem out of balance.
fn drop_unfounded_imbalance(document: &mut Document) {
    let function_of =
        |row: &Row| row.place.as_ref().map(|it| (it.module.clone(), it.function.clone()));
    let unseen = document.functions.iter().filter(|row| row.value("instructions").is_none());
    let unseen: Vec<_> = unseen.map(function_of).collect();
    for row in document.loops.iter_mut().chain(&mut document.nests) {
        if unseen.contains(&function_of(row)) {
            row.verdicts.retain(|it| it.kind != VerdictKind::Imbalance);
        }
    }
}

/// Generated code has other addresses in each rank, so its loops cannot be matched and its functions replace them.
fn join_generated_loops(document: &mut Document) {
    let is_generated = |row: &Row| {
        row.scope == Scope::Generated
            || row.place.as_ref().is_some_and(|it| it.module == Module::GENERATED)
    };
    let functions = document.functions.iter().filter(|row| is_generated(row));
    let whole: Vec<Row> = functions
        .map(|row| Row { scope: Scope::Generated.into(), place: None, ..row.clone() })
        .collect();
    let mut kept = 0..;
    let indices: Vec<_> =
        document.loops.iter().map(|row| (!is_generated(row)).then(|| kept.next())?).collect();
    for rows in [&mut document.loops, &mut document.nests] {
        rows.retain(|row| !is_generated(row));
        rows.iter_mut().for_each(|row| {
            row.parts = row.parts.iter().filter_map(|&it| *indices.get(it)?).collect()
        });
        rows.extend(whole.iter().cloned());
    }
}

fn add_budget(sum: &mut TimeBudget, own: TimeBudget) {
    sum.thread_seconds += own.thread_seconds;
    sum.computing_seconds += own.computing_seconds;
    sum.sleeping_pool_seconds += own.sleeping_pool_seconds;
    sum.idle_threads = sum.idle_threads.saturating_add(own.idle_threads);
    own.activities
        .into_iter()
        .for_each(|(kind, seconds)| *sum.activities.entry(kind).or_default() += seconds);
    sum.activities.sort_by(|_, a, _, b| b.total_cmp(a));
}

fn add_tree(sum: &mut TreeBuilder, own: CallTree, rank: u32, size: u32) {
    let (nodes, size) = (sum.add_tree(&own), size.max(1) as usize);
    let lanes = (MAX_LANES / size).max(1).min(own.timeline.len());
    let is_shown = (rank as usize).is_multiple_of(size.div_ceil(MAX_LANES));
    for lane in own.timeline.iter().take(lanes).filter(|_| is_shown) {
        let step = (lane.samples.len() * lanes * size.min(MAX_LANES)).div_ceil(MAX_SAMPLES).max(1);
        sum.timeline.push(TreeLane {
            name: if lanes == 1 {
                format!("rank {rank}")
            } else {
                format!("rank {rank}, {}", lane.name)
            },
            start_seconds: lane.start_seconds,
            interval_seconds: lane.interval_seconds * step as f64,
            samples: lane.samples.iter().step_by(step).map(|&node| nodes[node]).collect(),
        });
    }
}

/// Adds what a rank's report says about its run as a whole.
fn add_run(sum: &mut Document, rank: Document) {
    if sum.exit.is_none_or(|exit| {
        exit.is_success() || exit.was_stopped() && rank.exit.is_some_and(|it| !it.is_success())
    }) {
        sum.exit = rank.exit;
    }
    sum.incomplete.get_or_insert_default().extend(rank.incomplete.into_iter().flatten());
    if sum.machine.is_none() {
        (sum.machine, sum.roofs) = (rank.machine, rank.roofs);
    }
    sum.simulation = sum.simulation.take().or(rank.simulation);
    if let (Some(sum), Some(own)) = (&mut sum.timing, rank.timing) {
        sum.samples += own.samples;
        sum.user_seconds += own.user_seconds;
        sum.kernel_seconds += own.kernel_seconds;
        // The ranks have their windows at the same times.
        sum.windows =
            [sum.windows, own.windows].into_iter().flatten().max_by_key(|windows| windows.count);
    }
}

fn multiply(roofs: &mut Roofs, ranks: usize) {
    roofs.cores = roofs.cores.saturating_mul(ranks as u32);
    let rates = roofs
        .peaks
        .values_mut()
        .chain(roofs.bandwidths.values_mut())
        .chain(roofs.read_bandwidths.values_mut());
    rates.for_each(|rate| *rate *= ranks as f64);
}
