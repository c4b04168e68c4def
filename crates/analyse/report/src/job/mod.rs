//! Merges the reports of a job's ranks into one report, taking them one by one.

mod row;

use std::collections::BTreeMap;

use eaves_job::{Flaw, MergeError, Roster, ranges};
use eaves_profile::Module;
use eaves_result::schema;
use eaves_result::stat::RankIdentity;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::row::RowSum;
use crate::document::{Document, RankTime, Roofs, Row};
use crate::kinds::Scope;
use crate::totals::{MAX_FUNCTIONS, MAX_LOOPS};

/// The fields that tell a rank's report from other documents.
#[derive(Deserialize)]
struct Header {
    rank: Option<RankIdentity>,
    timing: Option<IgnoredAny>,
    ranks: Option<IgnoredAny>,
}

/// What identifies a row across ranks. A function is at the same address of its file in every process.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    name: String,
    is_loop: bool,
    scope: Option<String>,
    place: Option<(String, u64)>,
}

#[derive(Default)]
struct Rows(IndexMap<Key, RowSum>);

#[derive(Default)]
pub struct ReportMerger {
    roster: Roster,
    /// The report of the first rank, without its rows.
    first: Option<Document>,
    regions: Rows,
    loops: Rows,
    functions: Rows,
    ranks: BTreeMap<u32, RankTime>,
    /// The CPU time that time shares refer to.
    all_seconds: f64,
}

impl Rows {
    fn add(&mut self, rank: u32, rows: Vec<Row>) {
        for row in rows {
            // A rank that had no window in a function does not know its loops, or that it has any.
            let scope = row.place.is_none().then(|| row.scope.name().into());
            let place = row.place.as_ref().map(|place| (place.module.clone(), place.address));
            let name = if place.is_some() { String::new() } else { row.name.clone() };
            self.0
                .entry(Key { name, is_loop: row.scope == Scope::Loop, scope, place })
                .or_default()
                .add(rank, row);
        }
    }

    fn hottest(self, limit: usize) -> impl Iterator<Item = RowSum> {
        let mut rows: Vec<_> = self.0.into_values().collect();
        rows.sort_by(|a, b| b.cpu_seconds().total_cmp(&a.cpu_seconds()));
        rows.into_iter().take(limit)
    }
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
        let other_command = self
            .first
            .as_ref()
            .filter(|first| first.has_counts_only() != document.has_counts_only());
        let difference = other_command.map(|_| "are from different commands of eaves".into());
        self.roster.add(origin, &identity, difference)?;
        let RankIdentity { rank, host, .. } = identity;
        let waiting = document.loops.iter().find(|row| row.scope == Scope::Waiting);
        let (seconds, waiting_share) = (
            document.regions[0].value("seconds"),
            waiting.map_or(Some(0.0), |row| row.value("time_share")),
        );
        self.ranks.insert(rank, RankTime { rank, host, seconds, waiting_share });
        let hottest = document.loops.first();
        self.all_seconds += hottest
            .and_then(|row| Some(100.0 * row.value("cpu_seconds")? / row.value("time_share")?))
            .unwrap_or(0.0);
        join_generated_loops(&mut document);
        self.regions.add(rank, std::mem::take(&mut document.regions));
        self.loops.add(rank, std::mem::take(&mut document.loops));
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
        let mut finish = |row: RowSum| row.finish(count, all_seconds, notes);
        document.regions = self.regions.0.into_values().map(&mut finish).collect();
        document.loops = self.loops.hottest(MAX_LOOPS).map(&mut finish).collect();
        document.functions = self.functions.hottest(MAX_FUNCTIONS).map(&mut finish).collect();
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
        Some(document)
    }
}

const MAX_WARNINGS: usize = 8;

/// Generated code has other addresses in each rank, so its loops cannot be matched and become one row.
fn join_generated_loops(document: &mut Document) {
    let is_generated =
        |row: &Row| row.place.as_ref().is_some_and(|it| it.module == Module::GENERATED);
    if let Some(all) = document.functions.iter().find(|row| is_generated(row)) {
        document.loops.retain(|row| !is_generated(row) && row.scope != Scope::Generated);
        document.loops.push(Row { scope: Scope::Generated.into(), place: None, ..all.clone() });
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
