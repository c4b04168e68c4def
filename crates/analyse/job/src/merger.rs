//! Takes ranks one by one, checks that they belong together, and gives the job.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use eaves_overlap::Presence;
use eaves_result::Ending;
use eaves_result::Origin;
use eaves_text::some_of;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::columns::{ACTIVE_SECONDS, Columns, MAX_COLUMNS, Rule};
use crate::input::{self, Document, MaybeThread};
use crate::job::{Job, Missing, RankInfo, Region};
use crate::parse::parse;
use crate::ranges;
use crate::region::{Context, Gathered};
use crate::rows::{Row, Who};

const NAMES_SHOWN: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// The other ranks are still good.
    #[error("{origin}: {problem}")]
    Unreadable { origin: String, problem: String },
    #[error("{origin}: it is a merged job already")]
    Merged { origin: String },
    #[error(
        "{first} and {second} {problem}\n  fix: give the files of one run; %j in -o keeps runs apart"
    )]
    Mismatch { first: String, second: String, problem: String },
}

/// What all ranks have in common.
struct Identity {
    origin: String,
    size: u32,
    job: Option<String>,
    step: Option<String>,
}

#[derive(Default)]
pub struct Merger {
    keeps_threads: bool,
    identity: Option<Identity>,
    /// With where each came from.
    ranks: BTreeMap<u32, (RankInfo, String)>,
    hosts: HashSet<Arc<str>>,
    /// The command and the groups of the lowest rank.
    title: (Vec<String>, Vec<String>),
    /// The ranks of each program, and of each choice of groups.
    programs: BTreeMap<String, Vec<u32>>,
    groups: BTreeMap<String, Vec<u32>>,
    counts_waiting: bool,
    simulation: serde_json::Value,
    columns: Columns,
    /// By name and scope, with the lowest rank that has the region and its place there.
    regions: IndexMap<(String, String), ((u32, usize), Gathered)>,
    warnings: IndexMap<String, Vec<u32>>,
    /// By their text, so that the order of the ranks does not matter.
    omissions: BTreeMap<String, serde_json::Value>,
    has_unknown_omissions: bool,
}

impl Merger {
    /// Rows for threads take most of the memory, and only JSON shows them.
    pub fn new(keeps_threads: bool) -> Self {
        Self { keeps_threads, ..Self::default() }
    }

    /// `origin` names the text in messages. After an error nothing of it has been added.
    pub fn add(&mut self, origin: &str, text: &str) -> Result<(), MergeError> {
        match self.keeps_threads {
            true => self.add_as::<input::Thread>(origin, text),
            false => self.add_as::<IgnoredAny>(origin, text),
        }
    }

    fn add_as<'a, T: Deserialize<'a> + MaybeThread<'a>>(
        &mut self,
        origin: &str,
        text: &'a str,
    ) -> Result<(), MergeError> {
        let document = parse::<T>(origin, text)?;
        self.check(origin, &document)?;
        let Document { rank: input::Rank { rank, host, sockets, .. }, exit, cpus, audit, .. } =
            document;
        let host = self.hosts.get(host.as_str()).cloned().unwrap_or_else(|| host.into());
        self.hosts.insert(host.clone());
        let is_lowest = self.ranks.first_key_value().is_none_or(|(&lowest, _)| rank < lowest);
        let program = document.command.first().cloned().unwrap_or_default();
        self.programs.entry(program).or_default().push(rank);
        self.groups.entry(document.groups.join(", ")).or_default().push(rank);
        self.counts_waiting |= !document.skips_waiting;
        if is_lowest {
            self.title = (document.command, document.groups);
            self.simulation = document.simulation;
        }
        self.columns.learn(document.figures, is_lowest);
        for (position, region) in document.regions.into_iter().enumerate() {
            self.gather((rank, position), &host, region);
        }
        self.has_unknown_omissions |= document.incomplete.is_none();
        self.omissions
            .extend(document.incomplete.into_iter().flatten().map(|it| (it.to_string(), it)));
        for warning in document.warnings {
            self.warnings.entry(warning).or_default().push(rank);
        }
        self.ranks
            .insert(rank, (RankInfo { rank, host, cpus, sockets, exit, audit }, origin.into()));
        Ok(())
    }

    fn check<T>(&mut self, origin: &str, document: &Document<T>) -> Result<(), MergeError> {
        let input::Rank { rank, size, job, step, .. } = &document.rank;
        let new_figures =
            document.figures.keys().filter(|name| !self.columns.figures.contains_key(*name));
        if self.columns.figures.len() + new_figures.count() > MAX_COLUMNS {
            let problem = format!("a job may have {MAX_COLUMNS} figures at most");
            return Err(MergeError::Unreadable { origin: origin.into(), problem });
        }
        let known = self.identity.get_or_insert_with(|| Identity {
            origin: origin.into(),
            size: *size,
            job: job.clone(),
            step: step.clone(),
        });
        let (first, problem) = if known.size != *size {
            (&known.origin, format!("are from jobs of {} and of {size} ranks", known.size))
        } else if (&known.job, &known.step) != (job, step) {
            (&known.origin, "are from different jobs or job steps".into())
        } else if let Some((_, earlier)) = self.ranks.get(rank) {
            (earlier, format!("are both rank {rank}"))
        } else if let Some(name) = self.columns.clash(&document.figures) {
            (&known.origin, format!("define {name} differently"))
        } else {
            return Ok(());
        };
        Err(MergeError::Mismatch { first: first.clone(), second: origin.into(), problem })
    }

    fn gather<'a>(
        &mut self,
        place: (u32, usize),
        host: &Arc<str>,
        region: input::Region<'a, impl MaybeThread<'a>>,
    ) {
        let (rank, columns) = (place.0, &mut self.columns);
        let (first, gathered) =
            self.regions.entry((region.name, region.scope)).or_insert((place, Gathered::default()));
        *first = place.min(*first);
        let row = |who, values| Row { host: host.clone(), who, values };
        let total = row(Who::Rank { rank }, columns.row(&region.total.values));
        let active = columns.figures.get_index_of(ACTIVE_SECONDS).and_then(|it| total.value(it));
        let presence = active.zip(region.presence).map(|(seconds, sample)| {
            // A damaged sample tells nothing, and leaves the overlap unknown.
            let unsampled = || Presence::new(seconds, [], 0);
            (rank, Presence::from_sample_text(seconds, &sample.0).unwrap_or_else(unsampled))
        });
        gathered.presences.extend(presence);
        gathered.ranks.push(total);
        gathered.thread_count += region.threads.len();
        for &input::Thread { thread, pid, tid, cpu, ref values } in
            region.threads.iter().filter_map(MaybeThread::thread)
        {
            gathered
                .threads
                .push(row(Who::Thread { rank, thread, pid, tid, cpu }, columns.row(values)));
        }
        for domain in region.domains {
            let values = columns.row(&domain.values);
            columns.mark_shared(&values);
            gathered
                .domains
                .push((rank, row(Who::Domain { kind: domain.kind.into(), id: domain.id }, values)));
        }
        gathered.origins.resize(columns.figures.len(), None);
        for (column, origin) in
            columns.indexed(&region.origin).filter(|(_, origin)| *origin != Origin::Unavailable)
        {
            gathered.origins[column] = gathered.origins[column].max(Some(origin));
        }
    }

    /// `None` if no rank was added. `host_of` knows where a missing rank ran, if anything does.
    pub fn finish(mut self, host_of: impl Fn(u32) -> Option<String>) -> Option<Job> {
        let Identity { size, job, .. } = self.identity?;
        let missing = (0..size).filter(|rank| !self.ranks.contains_key(rank));
        let missing: Vec<Missing> =
            missing.map(|rank| Missing { rank, host: host_of(rank) }).collect();
        let ranks: Vec<RankInfo> = self.ranks.into_values().map(|(info, _)| info).collect();
        let context = Context {
            names: self.columns.figures.keys().cloned().collect(),
            rules: self.columns.rules(),
            ranks: ranks.iter().map(|info| (info.rank, info)).collect(),
        };
        self.regions.sort_by(|_, (a, _), _, (b, _)| a.cmp(b));
        let regions = self
            .regions
            .into_iter()
            .map(|((name, scope), (_, gathered))| gathered.finish(name, scope, &context));
        let regions: Vec<Region> = regions.collect();
        explain_gaps(&mut self.columns, &context.rules, &regions);

        let failures = ranks.iter().map(|info| info.exit).filter(|exit| !exit.is_success());
        let exit = failures
            .min_by_key(|exit| (!exit.has_ended(), exit.was_stopped()))
            .unwrap_or(Ending { code: Some(0), signal: None });
        self.warnings.values_mut().for_each(|ranks| ranks.sort_unstable());
        self.warnings.sort_by(|_, a, _, b| a[0].cmp(&b[0]));
        let mut warnings = losses(&missing, &ranks);
        warnings.extend(differences("ran different programs", self.programs));
        warnings.extend(differences("counted different groups", self.groups));
        warnings.extend(
            self.warnings.iter().map(|(warning, ranks)| format!("{}: {warning}", ranges(ranks))),
        );
        let ((command, groups), figures) = (self.title, self.columns.figures);
        let complete = missing.is_empty() && ranks.iter().all(|info| info.exit.has_ended());
        Some(Job {
            kind: "job".into(),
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
            simulation: self.simulation,
            figures,
            ranks,
            regions,
        })
    }
}

/// Warnings of the ranks that are missing, and of those that failed.
fn losses(missing: &[Missing], present: &[RankInfo]) -> Vec<String> {
    let mut warnings = Vec::new();
    if !missing.is_empty() {
        let ranks: Vec<u32> = missing.iter().map(|missing| missing.rank).collect();
        let hosts: BTreeSet<_> =
            missing.iter().filter_map(|missing| missing.host.clone()).collect();
        let place = match hosts.len() {
            0 => String::new(),
            count => format!(" on {}", some_of(hosts, count, NAMES_SHOWN)),
        };
        warnings.push(format!(
            "no result from {}{place}, so totals are those of the other {}",
            ranges(&ranks),
            present.len()
        ));
    }
    let mut failed: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for info in present.iter().filter(|info| !info.exit.is_success()) {
        failed.entry(info.exit).or_default().push(info.rank);
    }
    warnings.extend(failed.iter().map(|(exit, ranks)| format!("{}: {exit}", ranges(ranks))));
    warnings
}

/// A job may be meant so, but it is also how a stale file shows.
fn differences(what: &str, ranks_of: BTreeMap<String, Vec<u32>>) -> Option<String> {
    let count = ranks_of.len();
    let part = |(name, mut ranks): (String, Vec<u32>)| {
        ranks.sort_unstable();
        format!("{name} ({})", ranges(&ranks))
    };
    (count > 1).then(|| {
        format!("the ranks {what}: {}", some_of(ranks_of.into_iter().map(part), count, NAMES_SHOWN))
    })
}

/// In place of one that would run a rank twice.
pub fn remedy_in_a_job(remedy: &str) -> &str {
    match remedy.starts_with("add --replay") {
        true => "a job cannot be replayed, so take times and hardware counts in a run of their own",
        false => remedy,
    }
}

/// Keeps a cause where a figure is missing somewhere, and gives one where no rank did.
fn explain_gaps(columns: &mut Columns, rules: &[Rule], regions: &[Region]) {
    for (column, (figure, rule)) in columns.figures.values_mut().zip(rules).enumerate() {
        figure.remedy = figure.remedy.as_deref().map(|remedy| remedy_in_a_job(remedy).into());
        let lacks_total = regions.iter().any(|region| region.total.values[column].is_none());
        let was_read = || {
            regions
                .iter()
                .flat_map(|region| region.hosts.rows.iter().chain(&region.domains.rows))
                .any(|row| match rule {
                    Rule::Metric { formula, .. } => formula.inputs().any(|&input| {
                        rules[input].belongs_to_sockets() && row.value(input).is_some()
                    }),
                    _ => row.value(column).is_some(),
                })
        };
        let (cause, remedy) = match rule {
            Rule::Unknown => (
                "its formula cannot be worked out from the ranks' figures",
                "merge with the eaves that wrote the files",
            ),
            _ if rule.belongs_to_sockets() && !lacks_total => (
                "it belongs to a socket, and so to no rank or thread",
                "none is needed: see the hosts and the total",
            ),
            _ if rule.belongs_to_sockets() && was_read() => (
                "the rank that reads one of the sockets is missing, or was not in the region for as long as the others",
                "have each socket's first rank enter the region, and end the region with a barrier",
            ),
            _ if figure.cause.is_some() || !lacks_total => continue,
            Rule::Active => (
                "not every rank has it, or their samples of calls do not tell it within 10%",
                "give every rank -m, and mark a region that encloses many of these calls",
            ),
            _ => (
                "not every rank counted it, or its formula divides by zero",
                "give every rank the same groups",
            ),
        };
        (figure.cause, figure.remedy) = (Some(cause.into()), Some(remedy.into()));
    }
}
