//! The headings, tables and notes that a job's text report and its web page have in common.

use std::collections::{BTreeMap, BTreeSet};

use eaves_count::ACTIVE_SECONDS;
use eaves_job::{Job, Observation, Region, Spread};
use eaves_result::Origin;
use eaves_result::stat::{FigureNote, Scope};
use eaves_text::{counted, some_of};

use crate::render::{self, NA, NumberStyle};

const MAX_OUTLIERS_SHOWN: usize = 5;

pub fn title(job: &Job) -> String {
    format!("{} of `{}`", job.groups.join(", "), job.command.join(" "))
}

/// Says how many ranks have a result, and on how many hosts.
pub fn extent(job: &Job) -> String {
    let hosts: BTreeSet<_> = job.ranks.iter().map(|rank| &rank.host).collect();
    format!("{} on {}", ranks_of(job, job.ranks.len()), counted(hosts.len(), "host"))
}

fn ranks_of(job: &Job, ranks: usize) -> String {
    if ranks == job.size as usize {
        counted(ranks, "rank")
    } else {
        format!("{ranks} of {} ranks", job.size)
    }
}

pub fn heading(region: &Region) -> String {
    match region.scope {
        Scope::Program => "Whole program".into(),
        Scope::Process => format!("Process-wide region {}", region.name),
        Scope::Thread | Scope::Cpus => format!("Region {}", region.name),
    }
}

/// Says how many ranks and threads entered the region.
pub fn participants(job: &Job, region: &Region) -> String {
    let threads =
        (region.thread_count > 0).then(|| format!(", {}", counted(region.thread_count, "thread")));
    ranks_of(job, region.rank_count) + &threads.unwrap_or_default()
}

/// One figure's row in a region's table.
pub struct Line<'a> {
    pub column: usize,
    pub label: String,
    pub style: NumberStyle,
    pub total: Option<f64>,
    pub origin: Origin,
    pub ranks: Option<&'a Spread>,
    pub hosts: Option<&'a Spread>,
}

fn is_out_of_step(region: &Region) -> bool {
    render::is_out_of_step(region.total.seconds, region.total.values.value(ACTIVE_SECONDS))
}

pub fn lines<'a>(job: &'a Job, region: &'a Region) -> Vec<Line<'a>> {
    let line = |(column, (name, figure)): (usize, (&'a String, &FigureNote))| {
        let is_shown = figure.shown && (name != "calls" || region.scope != Scope::Program)
            || name == ACTIVE_SECONDS && is_out_of_step(region);
        let spreads = region.spread.get(name).filter(|_| is_shown)?;
        let total = region.total.values.get(name)?.map(f64::from);
        // A ratio may be undefined for some ranks. But if a missing value leaves no total, the spread
        // of the others would mislead.
        let of_all = |spread: &'a Option<Spread>, all: usize| {
            spread.as_ref().filter(|spread| spread.count == all || total.is_some())
        };
        let ranks = of_all(&spreads.ranks, region.rank_count);
        let hosts = of_all(&spreads.hosts, region.host_count);
        // The unit's prefix suits a rank, because the total may be ten thousand times as large.
        let largest = ranks
            .or(hosts)
            .map(|spread| spread.max.value.abs().max(spread.min.value.abs()))
            .or(total);
        let style = match figure.formula.is_none() && !["s", "J"].contains(&figure.unit.as_str()) {
            true => NumberStyle::whole(&figure.unit),
            false => NumberStyle::rounded(&figure.unit, largest.unwrap_or(0.0)),
        };
        let label = if ["", "FLOP"].contains(&style.unit.as_str()) {
            name.clone()
        } else {
            format!("{name} [{}]", style.unit)
        };
        Some(Line { column, label, style, total, origin: *region.origin.get(name)?, ranks, hosts })
    };
    job.figures.iter().enumerate().filter_map(line).collect()
}

impl Line<'_> {
    pub fn number(&self, value: Option<f64>) -> String {
        value.map_or(NA.into(), |value| self.style.format(value))
    }

    fn over_ranks(&self, of: impl Fn(&Spread) -> String) -> String {
        // A socket's figure does not apply to a rank, so it is blank and not n/a.
        self.ranks.map_or(if self.hosts.is_some() { "" } else { NA }.into(), of)
    }

    /// The cells that go under [`headings`].
    pub fn cells(&self, region: &Region) -> Vec<String> {
        let mut cells = vec![self.number(self.total)];
        if region.rank_count > 1 {
            let pick: [fn(&Spread) -> f64; 3] =
                [|it| it.min.value, |it| it.mean, |it| it.max.value];
            cells
                .extend(pick.map(|pick| self.over_ranks(|spread| self.style.format(pick(spread)))));
            let varies = self.ranks.filter(|spread| spread.min.value < spread.max.value);
            cells.push(
                varies
                    .and_then(|spread| spread.max.rank)
                    .map_or(String::new(), |rank| rank.to_string()),
            );
            cells.push(
                self.ranks.and_then(|spread| spread.imbalance).map_or(String::new(), percent),
            );
        }
        if has_outliers(region) {
            cells.push(
                self.ranks
                    .filter(|spread| spread.outlier_count > 0)
                    .map_or(String::new(), |spread| spread.outlier_count.to_string()),
            );
        }
        if has_host_columns(region) {
            cells.extend(
                [self.hosts.map(|it| it.min.value), self.hosts.map(|it| it.max.value)]
                    .map(|value| self.number(value)),
            );
        }
        cells
    }
}

fn has_outliers(region: &Region) -> bool {
    region
        .spread
        .entries()
        .iter()
        .flat_map(|spreads| &spreads.ranks)
        .any(|spread| spread.outlier_count > 0)
}

/// With one rank on each host they would repeat the ranks' columns, unless sockets have figures.
fn has_host_columns(region: &Region) -> bool {
    let of_sockets = region
        .spread
        .entries()
        .iter()
        .any(|spreads| spreads.ranks.is_none() && spreads.hosts.is_some());
    region.host_count > 1 && (region.host_count < region.rank_count || of_sockets)
}

pub fn headings(region: &Region) -> Vec<&'static str> {
    let parts: [(bool, &[&str]); 4] = [
        (true, &["total"]),
        (region.rank_count > 1, &["rank min", "mean", "max", "at rank", "imbalance"]),
        (has_outliers(region), &["outliers"]),
        (has_host_columns(region), &["host min", "host max"]),
    ];
    parts
        .into_iter()
        .filter(|(is_shown, _)| *is_shown)
        .flat_map(|(_, headings)| headings)
        .copied()
        .collect()
}

pub fn percent(part: f64) -> String {
    format!("{:.1}%", 100.0 * part)
}

pub fn seconds(value: f64) -> String {
    let style = NumberStyle::rounded("s", value);
    format!("{} {}", style.format(value), style.unit)
}

/// A sentence with a short label in front of it.
pub struct Finding {
    pub label: &'static str,
    pub text: String,
}

/// Names the ranks and hosts whose times stand out.
pub fn findings(region: &Region) -> Vec<Finding> {
    let Some(spreads) = region.spread.get("seconds") else { return Vec::new() };
    let who = |member: &Observation| {
        let rank = member.rank.map_or(String::new(), |rank| format!("rank {rank} on "));
        format!("{rank}{} ({})", member.host, seconds(member.value))
    };
    let outliers = |spread: &Spread| {
        let named =
            some_of(spread.outliers.iter().map(who), spread.outlier_count, MAX_OUTLIERS_SHOWN);
        (spread.outlier_count > 0)
            .then(|| format!("{named}; the median is {}", seconds(spread.median)))
    };
    let hosts = spreads.hosts.as_ref().filter(|hosts| hosts.count > 1);
    let found = [
        ("outlying ranks", spreads.ranks.as_ref().and_then(outliers)),
        (
            "outlying hosts",
            hosts.filter(|hosts| hosts.count < region.rank_count).and_then(outliers),
        ),
        (
            "hosts",
            hosts.map(|hosts| {
                format!("the slowest is {}, the fastest {}", who(&hosts.max), who(&hosts.min))
            }),
        ),
    ];
    found.into_iter().filter_map(|(label, text)| Some(Finding { label, text: text? })).collect()
}

/// Something that the reader should know about the figures.
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoteKind {
    Total,
    Imbalance,
    /// It explains the figures that have this origin.
    Origin(Origin),
    Caveat,
    /// It gives the cause of missing figures, and a `Remedy` follows.
    Unavailable,
    Remedy,
}

impl NoteKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Imbalance => "imbalance",
            Self::Origin(origin) => origin.name(),
            Self::Caveat => "caveat",
            Self::Unavailable => NA,
            Self::Remedy => "fix",
        }
    }
}

pub fn notes(job: &Job) -> Vec<Note> {
    let shown = || job.figures.iter().filter(|(_, figure)| figure.shown);
    let has = |origin| {
        let is_in =
            |region: &Region| shown().any(|(name, _)| region.origin.get(name) == Some(&origin));
        job.regions.iter().any(is_in)
    };
    let mut notes = Vec::new();
    let mut add = |kind, text: &str| notes.push(Note { kind, text: text.into() });
    add(NoteKind::Total, &render::meaning_of_sums(job.regions.iter().any(is_out_of_step)));
    if job.ranks.len() > 1 {
        add(
            NoteKind::Imbalance,
            "(max - mean) / max over the ranks; waiting inside MPI counts as time",
        );
    }
    if has(Origin::Perturbed) {
        add(
            NoteKind::Origin(Origin::Perturbed),
            "taken under instrumentation, and includes what the engine did",
        );
    }
    if has(Origin::Estimated) {
        let errors = job.regions.iter().flat_map(|region| region.error.values());
        let largest = errors.copied().filter(|&error| error < 1.0).fold(0.0, f64::max);
        let text = format!(
            "{}; the error is at most {}, except in negligible traffic",
            render::meaning_of_estimates(job.figures.values().filter_map(|figure| figure.source)),
            render::plus_minus(largest)
        );
        add(NoteKind::Origin(Origin::Estimated), &text);
    }
    if has(Origin::Simulated) {
        add(
            NoteKind::Origin(Origin::Simulated),
            "each rank's caches are simulated separately, with its part of the shared levels",
        );
    }
    if let Some(share) = shown().filter_map(|(_, figure)| figure.share).reduce(f64::min) {
        let text = format!(
            "extrapolated from as little as {} of the time, because the counters were multiplexed",
            percent(share)
        );
        add(NoteKind::Origin(Origin::Scaled), &text);
    }
    notes.extend(notes_on_figures(job));
    notes
}

/// The caveats and the causes of missing totals, each once, with the figures that it concerns.
fn notes_on_figures(job: &Job) -> Vec<Note> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Remark<'a> {
        kind: NoteKind,
        text: &'a str,
        remedy: Option<&'a str>,
    }
    let mut remarks: BTreeMap<Remark, Vec<&str>> = BTreeMap::new();
    for (name, figure) in job.figures.iter().filter(|(_, figure)| figure.shown) {
        let lacks_total =
            job.regions.iter().any(|region| region.total.values.get(name) == Some(&None));
        let cause = figure.problem.get().filter(|_| lacks_total).map(|problem| Remark {
            kind: NoteKind::Unavailable,
            text: &problem.cause,
            remedy: Some(&*problem.remedy).filter(|remedy| !remedy.is_empty()),
        });
        let caveats =
            figure.caveats.iter().map(|text| Remark { kind: NoteKind::Caveat, text, remedy: None });
        for remark in cause.into_iter().chain(caveats) {
            remarks.entry(remark).or_default().push(name);
        }
    }
    let mut notes = Vec::new();
    for (Remark { kind, text, remedy }, names) in remarks {
        notes.push(Note { kind, text: format!("{}: {text}", names.join(", ")) });
        notes.extend(remedy.map(|remedy| Note { kind: NoteKind::Remedy, text: remedy.into() }));
    }
    notes
}
