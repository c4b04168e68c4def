//! Takes the ranks one by one, checks that they belong to the same run, and builds the job.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use eaves_overlap::{ACTIVE_SECONDS, Presence};
use eaves_result::stat::{self, Document, RankIdentity, Scope, Thread};
use eaves_result::{Ending, Omission, Origin, Simulation};
use indexmap::IndexMap;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::causes::explain_missing;
use crate::columns::Columns;
use crate::error::{Flaw, MAX_FIGURES, MergeError};
use crate::job::{Job, Kind, MissingRank, RankInfo, Region};
use crate::ranges::ranges;
use crate::region::{Context, DomainReading, RegionRows};
use crate::roster::Roster;
use crate::rows::{Row, Subject};
use crate::{read, warnings};

/// What the job takes from its lowest rank.
#[derive(Default)]
struct LowestRank {
    command: Vec<String>,
    groups: Vec<String>,
    simulation: Option<Simulation>,
}

/// Where a region occurs. The job lists regions in the order of their first occurrence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    rank: u32,
    /// The region's index in that rank's document.
    position: usize,
}

struct AddedRegion {
    first: Occurrence,
    rows: RegionRows,
}

/// Builds a [`Job`] from its ranks' documents, which may come in any order.
#[derive(Default)]
pub struct Merger {
    keeps_threads: bool,
    roster: Roster,
    ranks: BTreeMap<u32, RankInfo>,
    /// One copy of each host's name, which all its rows share.
    hosts: HashSet<Arc<str>>,
    lowest: LowestRank,
    /// The ranks that ran each program.
    programs: BTreeMap<String, Vec<u32>>,
    /// The ranks that counted each list of groups.
    groups: BTreeMap<String, Vec<u32>>,
    /// Whether any rank counted its spin loops.
    counts_waiting: bool,
    columns: Columns,
    /// The regions by name and scope.
    regions: IndexMap<(String, Scope), AddedRegion>,
    /// The omissions, sorted by their JSON so that the order of the ranks does not matter.
    omissions: BTreeMap<String, Omission>,
    has_unknown_omissions: bool,
}

/// An entry of a region's threads, which is either parsed or only counted.
trait ThreadEntry: DeserializeOwned {
    fn thread(&self) -> Option<&Thread>;
}

impl ThreadEntry for Thread {
    fn thread(&self) -> Option<&Thread> {
        Some(self)
    }
}

impl ThreadEntry for IgnoredAny {
    fn thread(&self) -> Option<&Thread> {
        None
    }
}

impl Merger {
    /// The rows of threads take most of the memory, so keep them only if they will be shown.
    pub fn new(keeps_threads: bool) -> Self {
        Self { keeps_threads, ..Self::default() }
    }

    /// Adds one rank's JSON. `origin` names it in messages. After an error, none of it has been added.
    pub fn add(&mut self, origin: &str, text: &str) -> Result<(), MergeError> {
        match self.keeps_threads {
            true => self.add_as::<Thread>(origin, text),
            false => self.add_as::<IgnoredAny>(origin, text),
        }
    }

    fn add_as<T: ThreadEntry>(&mut self, origin: &str, text: &str) -> Result<(), MergeError> {
        let (identity, document) = read::rank::<Vec<T>>(origin, text)?;
        self.check(origin, &identity, &document)?;
        let RankIdentity { rank, host, sockets, .. } = identity;
        let Document { exit, cpus, audit, command, groups, simulation, .. } = document;
        let host = self.hosts.get(host.as_str()).cloned().unwrap_or_else(|| host.into());
        self.hosts.insert(host.clone());
        let is_lowest = self.ranks.first_key_value().is_none_or(|(&lowest, _)| rank < lowest);
        self.programs.entry(command.first().cloned().unwrap_or_default()).or_default().push(rank);
        self.groups.entry(groups.join(", ")).or_default().push(rank);
        self.counts_waiting |= !document.skips_waiting;
        if is_lowest {
            self.lowest = LowestRank { command, groups, simulation };
        }
        self.columns.add(document.figures, is_lowest);
        for (position, region) in document.regions.into_iter().enumerate() {
            self.add_region(Occurrence { rank, position }, &host, region);
        }
        self.has_unknown_omissions |= document.incomplete.is_none();
        for omission in document.incomplete.into_iter().flatten() {
            self.omissions.insert(serde_json::to_string(&omission).unwrap_or_default(), omission);
        }
        self.roster.add_warnings(rank, document.warnings);
        self.ranks.insert(rank, RankInfo { rank, host, cpus, sockets, exit, audit });
        Ok(())
    }

    fn check<Threads>(
        &mut self,
        origin: &str,
        identity: &RankIdentity,
        document: &Document<Threads>,
    ) -> Result<(), MergeError> {
        let new_figures =
            document.figures.keys().filter(|name| !self.columns.figures.contains_key(*name));
        if self.columns.figures.len() + new_figures.count() > MAX_FIGURES {
            return Err(Flaw::TooManyFigures.in_document(origin));
        }
        let conflict = self.columns.conflict(&document.figures);
        self.roster.add(origin, identity, conflict.map(|name| format!("define {name} differently")))
    }

    fn add_region(
        &mut self,
        occurrence: Occurrence,
        host: &Arc<str>,
        region: stat::Region<Vec<impl ThreadEntry>>,
    ) {
        let (rank, columns) = (occurrence.rank, &mut self.columns);
        let AddedRegion { first, rows } = (self.regions.entry((region.name, region.scope)))
            .or_insert_with(|| AddedRegion { first: occurrence, rows: RegionRows::default() });
        *first = occurrence.min(*first);
        let row = |subject, values| Row { host: host.clone(), subject, values };
        let total = row(Subject::Rank { rank }, columns.row(&region.total.values));
        let active = columns.figures.get_index_of(ACTIVE_SECONDS).and_then(|it| total.value(it));
        let presence = active.zip(region.presence).map(|(seconds, sample)| {
            // A damaged sample gives no information, and so leaves the overlap unknown.
            let unsampled = || Presence::new(seconds, [], 0);
            (rank, Presence::from_sample_text(seconds, &sample).unwrap_or_else(unsampled))
        });
        rows.presences.extend(presence);
        rows.ranks.push(total);
        rows.thread_count += region.threads.len();
        for &Thread { thread, pid, tid, cpu, ref values, .. } in
            region.threads.iter().filter_map(ThreadEntry::thread)
        {
            let subject = match pid.zip(tid) {
                Some((pid, tid)) => Subject::Thread { rank, thread, pid, tid, cpu },
                None => Subject::Cpu { rank, thread, cpu },
            };
            rows.threads.push(row(subject, columns.row(values)));
        }
        rows.origins.resize(columns.figures.len(), None);
        for (column, origin) in columns.indexed(&region.origin) {
            if origin != Origin::Unavailable {
                rows.origins[column] = rows.origins[column].max(Some(origin));
            }
        }
        for (name, error) in region.error {
            let largest = rows.errors.entry(name).or_default();
            *largest = largest.max(error);
        }
        for stat::Domain { kind, id, values } in region.domains {
            let values = columns.row(&values);
            columns.mark_per_socket(&values);
            rows.domains
                .push(DomainReading { rank, row: row(Subject::Domain { kind, id }, values) });
        }
    }

    /// Returns `None` if no rank was added. `host_of` gives the host of a missing rank, if it is known.
    pub fn finish(mut self, host_of: impl Fn(u32) -> Option<String>) -> Option<Job> {
        let RankIdentity { size, job, .. } = self.roster.first()?.clone();
        let missing: Vec<MissingRank> =
            self.roster.missing().map(|rank| MissingRank { rank, host: host_of(rank) }).collect();
        let ranks: Vec<RankInfo> = self.ranks.into_values().collect();
        let context = Context {
            names: self.columns.figures.keys().cloned().collect(),
            rules: self.columns.rules(),
            ranks: ranks.iter().map(|info| (info.rank, info)).collect(),
        };
        self.regions.sort_by(|_, a, _, b| a.first.cmp(&b.first));
        let regions: Vec<Region> = (self.regions.into_iter())
            .map(|((name, scope), added)| added.rows.reduce(name, scope, &context))
            .collect();
        explain_missing(&mut self.columns, &context.rules, &regions);

        let failures = ranks.iter().map(|info| info.exit).filter(|exit| !exit.is_success());
        let exit = failures
            .min_by_key(|exit| (!exit.has_ended(), exit.was_stopped()))
            .unwrap_or(Ending { code: Some(0), signal: None });
        let mut warnings = warnings::missing_and_failed(&missing, &ranks);
        warnings.extend(warnings::differences("ran different programs", self.programs));
        warnings.extend(warnings::differences("counted different groups", self.groups));
        warnings.extend(
            self.roster
                .into_warnings()
                .iter()
                .map(|(warning, ranks)| format!("{}: {warning}", ranges(ranks))),
        );
        let LowestRank { command, groups, simulation } = self.lowest;
        let complete = missing.is_empty() && ranks.iter().all(|info| info.exit.has_ended());
        Some(Job {
            kind: Kind::Job,
            job,
            command,
            groups,
            size,
            complete,
            missing,
            exit,
            warnings,
            incomplete: (!self.has_unknown_omissions)
                .then(|| self.omissions.into_values().collect()),
            skips_waiting: !self.counts_waiting,
            simulation,
            figures: self.columns.figures,
            ranks,
            regions,
        })
    }
}
