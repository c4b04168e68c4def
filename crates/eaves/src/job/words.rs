//! The sentences and numbers that a job's text and its web page share.

use std::collections::{BTreeMap, BTreeSet};

use eaves_count::ACTIVE_SECONDS;
use eaves_job::{Figure, Job, Member, Region, Spread};
use eaves_text::{counted, some_of};

use crate::render::{self, NA, NumberStyle};

const OUTLIERS_SHOWN: usize = 5;

pub fn title(job: &Job) -> String {
    format!("{} of `{}`", job.groups.join(", "), job.command.join(" "))
}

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
    match region.scope.as_str() {
        "program" => "Whole program".into(),
        "process" => format!("Process-wide region {}", region.name),
        _ => format!("Region {}", region.name),
    }
}

pub fn members(job: &Job, region: &Region) -> String {
    let threads =
        (region.thread_count > 0).then(|| format!(", {}", counted(region.thread_count, "thread")));
    ranks_of(job, region.rank_count) + &threads.unwrap_or_default()
}

/// A figure that gets a row.
pub struct Line<'a> {
    pub column: usize,
    pub label: String,
    pub style: NumberStyle,
    pub total: Option<f64>,
    pub origin: &'a str,
    pub ranks: Option<&'a Spread>,
    pub hosts: Option<&'a Spread>,
}

fn is_out_of_step(region: &Region) -> bool {
    let active = region.total.values.get(ACTIVE_SECONDS).copied().flatten();
    render::is_out_of_step(region.total.seconds, active.map(|number| number.0))
}

pub fn lines<'a>(job: &'a Job, region: &'a Region) -> Vec<Line<'a>> {
    let line = |(column, (name, figure)): (usize, (&'a String, &Figure))| {
        let is_shown = figure.shown && (name != "calls" || region.scope != "program")
            || name == ACTIVE_SECONDS && is_out_of_step(region);
        let spreads = region.spread.get(name).filter(|_| is_shown)?;
        let total = region.total.values.get(name)?.map(|number| number.0);
        // A ratio may be undefined for some. A gap that spoils the total spoils its spread too.
        let of_all = |spread: &'a Option<Spread>, all: usize| {
            spread.as_ref().filter(|spread| spread.count == all || total.is_some())
        };
        let ranks = of_all(&spreads.ranks, region.rank_count);
        let hosts = of_all(&spreads.hosts, region.host_count);
        // Scaled for a rank, since the total may be ten thousand times as large.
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
        Some(Line { column, label, style, total, origin: region.origin.get(name)?, ranks, hosts })
    };
    job.figures.iter().enumerate().filter_map(line).collect()
}

impl Line<'_> {
    pub fn number(&self, value: Option<f64>) -> String {
        value.map_or(NA.into(), |value| self.style.format(value))
    }

    fn over_ranks(&self, of: impl Fn(&Spread) -> String) -> String {
        // A socket's figure is not missing for a rank: it does not apply.
        self.ranks.map_or(if self.hosts.is_some() { "" } else { NA }.into(), of)
    }

    /// Under [`headings`].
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
    region.spread.values().flat_map(|spreads| &spreads.ranks).any(|spread| spread.outlier_count > 0)
}

/// With one rank a host they would repeat the ranks', unless sockets have figures of their own.
fn has_host_columns(region: &Region) -> bool {
    let of_sockets =
        region.spread.values().any(|spreads| spreads.ranks.is_none() && spreads.hosts.is_some());
    region.host_count > 1 && (region.host_count < region.rank_count || of_sockets)
}

pub fn headings(region: &Region) -> Vec<&'static str> {
    let parts: [(bool, &[&str]); 4] = [
        (true, &["total"]),
        (region.rank_count > 1, &["rank min", "mean", "max", "at rank", "imbalance"]),
        (has_outliers(region), &["outliers"]),
        (has_host_columns(region), &["host min", "host max"]),
    ];
    parts.into_iter().filter(|part| part.0).flat_map(|part| part.1).copied().collect()
}

pub fn percent(part: f64) -> String {
    format!("{:.1}%", 100.0 * part)
}

pub fn seconds(value: f64) -> String {
    let style = NumberStyle::rounded("s", value);
    format!("{} {}", style.format(value), style.unit)
}

/// Who is slow, as labelled sentences.
pub fn findings(region: &Region) -> Vec<(&'static str, String)> {
    let Some(spreads) = region.spread.get("seconds") else { return Vec::new() };
    let who = |member: &Member| {
        let rank = member.rank.map_or(String::new(), |rank| format!("rank {rank} on "));
        format!("{rank}{} ({})", member.host, seconds(member.value))
    };
    let outliers = |spread: &Spread| {
        let named = some_of(spread.outliers.iter().map(who), spread.outlier_count, OUTLIERS_SHOWN);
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
    found.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// What the reader should know about the figures, as labelled sentences.
pub fn notes(job: &Job) -> Vec<(&'static str, String)> {
    let shown = || job.figures.iter().filter(|(_, figure)| figure.shown);
    let has = |origin| {
        job.regions.iter().any(|region| {
            shown().any(|(name, _)| region.origin.get(name).is_some_and(|found| found == origin))
        })
    };
    let mut notes =
        vec![("total", render::meaning_of_sums(job.regions.iter().any(is_out_of_step)))];
    notes.extend((job.ranks.len() > 1).then(|| {
        ("imbalance", "(max - mean) / max over the ranks; waiting inside MPI counts as time".into())
    }));
    notes.extend(has("perturbed").then(|| ("perturbed", "taken under instrumentation, which slows the program; run it with -m alone for true times".into())));
    notes.extend(has("simulated").then(|| {
        ("simulated", "each rank has a model of its own, with its share of the caches".into())
    }));
    let share = shown().filter_map(|(_, figure)| figure.share).reduce(f64::min);
    notes.extend(share.map(|share| {
        (
            "scaled",
            format!(
                "extrapolated from as little as {} of the time, because counters were shared",
                percent(share)
            ),
        )
    }));

    let mut remarks: BTreeMap<(&str, &str, Option<&str>), Vec<&str>> = BTreeMap::new();
    for (name, figure) in shown() {
        let lacks_total = job
            .regions
            .iter()
            .any(|region| region.total.values.get(name).is_some_and(Option::is_none));
        let gap = figure
            .cause
            .as_deref()
            .filter(|_| lacks_total)
            .map(|cause| (NA, cause, figure.remedy.as_deref()));
        for remark in gap
            .into_iter()
            .chain(figure.caveats.iter().map(|caveat| ("caveat", caveat.as_str(), None)))
        {
            remarks.entry(remark).or_default().push(name);
        }
    }
    for ((label, text, remedy), names) in remarks {
        notes.push((label, format!("{}: {text}", names.join(", "))));
        notes.extend(remedy.map(|remedy| ("fix", remedy.to_owned())));
    }
    notes
}
