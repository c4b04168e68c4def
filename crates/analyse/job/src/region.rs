//! Reduces the rows of one region to its totals, for each host and for the job.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use eaves_overlap::Presence;
use eaves_result::Origin;
use eaves_result::stat::{ByFigure, Counts, DomainKind, Number, Scope};
use indexmap::IndexMap;

use crate::columns::{CALLS, Rule, SECONDS};
use crate::job::{RankInfo, Region, Slice, Spreads};
use crate::rows::{Row, Rows, Subject};
use crate::spread::Spread;

const MAX_SLICES: u32 = 200;
/// The fraction of a rank's time in a region during which its sockets must have been counted.
const MIN_COVERAGE: f64 = 0.9;

/// What the ranks have reported for one region.
#[derive(Default)]
pub struct RegionRows {
    pub ranks: Vec<Row>,
    /// For each rank, when it was in the region.
    pub presences: HashMap<u32, Presence>,
    pub threads: Vec<Row>,
    pub thread_count: usize,
    pub domains: Vec<DomainReading>,
    /// For each column, the weakest origin among the ranks that have the figure.
    pub origins: Vec<Option<Origin>>,
    pub errors: BTreeMap<String, f64>,
}

/// A socket's row, with the rank that read it.
pub struct DomainReading {
    pub rank: u32,
    pub row: Row,
}

/// What the reductions of all regions share.
pub struct Context<'a> {
    /// The name of each column.
    pub names: Arc<[String]>,
    /// The rule of each column.
    pub rules: Vec<Rule>,
    pub ranks: HashMap<u32, &'a RankInfo>,
}

#[derive(Default)]
struct HostRows<'a> {
    ranks: Vec<&'a Row>,
    domains: Vec<&'a Row>,
}

impl RegionRows {
    pub fn reduce(mut self, name: String, scope: Scope, context: &Context) -> Region {
        let Context { names, rules, .. } = context;
        // Sorting keeps the sums from depending on the order in which the ranks reported.
        self.ranks.sort_by_key(Row::rank);
        self.threads.sort_by_cached_key(Row::rank);
        self.domains.sort_by(|a, b| {
            (&a.row.host, a.row.subject, a.rank).cmp(&(&b.row.host, b.row.subject, b.rank))
        });
        let mut domains: Vec<Row> = self.domains.into_iter().map(|reading| reading.row).collect();
        domains.dedup_by(|a, b| a.host == b.host && a.subject == b.subject);
        // The rank that reads a socket would relate its own work to the traffic of all ranks there.
        for column in (0..rules.len()).filter(|&column| rules[column].belongs_to_sockets()) {
            self.ranks
                .iter_mut()
                .filter_map(|row| row.values.get_mut(column))
                .for_each(|value| *value = f64::NAN);
        }

        let mut by_host: IndexMap<&Arc<str>, HostRows> = IndexMap::new();
        self.ranks.iter().for_each(|row| by_host.entry(&row.host).or_default().ranks.push(row));
        domains.iter().for_each(|row| by_host.entry(&row.host).or_default().domains.push(row));
        let active_column = rules.iter().position(|rule| matches!(rule, Rule::ActiveTime));
        let add_up = |host: &Arc<str>, ranks: &[&Row], domains: &[&Row], active| Row {
            host: host.clone(),
            subject: Subject::Host { rank_count: ranks.len() as u32 },
            values: context.add_up(ranks, domains, active),
        };
        let mut active_on = |ranks| active_seconds(ranks, active_column, &mut self.presences);
        let actives: Vec<_> = by_host.values().map(|rows| active_on(&rows.ranks)).collect();
        let hosts: Vec<Row> = (by_host.iter().zip(&actives))
            .map(|((host, rows), &active)| add_up(host, &rows.ranks, &rows.domains, active))
            .collect();
        // Hosts have no common clock, so they are assumed to work at the same time.
        let active = actives.into_iter().reduce(|a, b| Some(a?.max(b?))).flatten();
        let (ranks, all_domains) = (Vec::from_iter(&self.ranks), Vec::from_iter(&domains));
        let total = add_up(&Arc::default(), &ranks, &all_domains, active);

        let known_origin = |column: usize| self.origins.get(column).copied().flatten();
        let origin = |column: usize| match &rules[column] {
            _ if total.value(column).is_none()
                && self.ranks.iter().chain(&hosts).all(|row| row.value(column).is_none()) =>
            {
                None
            }
            Rule::Metric { formula, .. } => formula
                .inputs()
                .map(|&input| known_origin(input))
                .fold(known_origin(column), Option::max),
            _ => known_origin(column),
        };
        let origin = |column| origin(column).unwrap_or(Origin::Unavailable);
        let spreads = |column| Spreads {
            ranks: Spread::of(&self.ranks, column),
            hosts: Spread::of(&hosts, column),
        };
        let rows = |rows| Rows { names: names.clone(), rows };
        Region {
            name,
            scope,
            host_count: hosts.len(),
            rank_count: self.ranks.len(),
            thread_count: self.thread_count,
            total: Counts {
                calls: total.value(CALLS).map(Number),
                seconds: total.value(SECONDS),
                values: context.by_name(|column| total.value(column).map(Number)),
            },
            origin: context.by_name(origin),
            error: self.errors,
            spread: context.by_name(spreads),
            slices: slices(&self.ranks),
            hosts: rows(hosts),
            domains: rows(domains),
            ranks: rows(self.ranks),
            threads: rows(self.threads),
        }
    }
}

impl Context<'_> {
    fn by_name<T>(&self, of: impl Fn(usize) -> T) -> ByFigure<T> {
        ByFigure::new(Arc::clone(&self.names), (0..self.names.len()).map(of))
    }

    /// A sum is missing if any of its terms is, so that it is never too small.
    fn add_up(&self, ranks: &[&Row], domains: &[&Row], active: Option<f64>) -> Box<[f64]> {
        let of = |rows: &[&Row], column, operation: fn(f64, f64) -> f64| {
            let values = rows.iter().map(|row| row.value(column));
            values
                .reduce(|a, b| Some(operation(a?, b?)))
                .flatten()
                .filter(|value| value.is_finite())
        };
        let mean = |column| Some(of(domains, column, |a, b| a + b)? / domains.len() as f64);
        let is_covered = !domains.is_empty() && self.covers(ranks, domains);
        let quantity = |(column, rule): (usize, &Rule)| match rule {
            Rule::Sum => of(ranks, column, |a, b| a + b),
            Rule::Max => of(ranks, column, f64::max),
            Rule::ActiveTime => active,
            Rule::PerSocket { is_averaged: true } if is_covered => mean(column),
            Rule::PerSocket { .. } if is_covered => of(domains, column, |a, b| a + b),
            Rule::PerSocket { .. } | Rule::Metric { .. } | Rule::Unknown => None,
        };
        let quantities: Vec<Option<f64>> = self.rules.iter().enumerate().map(quantity).collect();
        let figure = |(column, rule): (usize, &Rule)| match rule {
            // A metric that no rank gives, such as a rate under cache simulation, has no total.
            Rule::Metric { uses_sockets: false, .. }
                if ranks.iter().all(|row| row.value(column).is_none()) =>
            {
                None
            }
            Rule::Metric { formula, uses_sockets } => {
                let is_averaged = |&input: &usize| {
                    matches!(self.rules[input], Rule::PerSocket { is_averaged: true })
                };
                // A socket's counts are divided by the time for which that socket was counted.
                let seconds = match uses_sockets {
                    false => active,
                    true if formula.inputs().any(is_averaged) => mean(SECONDS),
                    true => of(domains, SECONDS, f64::max),
                };
                formula
                    .evaluate(|&input| if input == SECONDS { seconds } else { quantities[input] })
            }
            _ => quantities[column],
        };
        self.rules.iter().enumerate().map(|entry| figure(entry).unwrap_or(f64::NAN)).collect()
    }

    /// Whether every socket that the ranks ran on was read, and for about as long as they ran. A
    /// socket is read only while its first rank is in the region.
    fn covers(&self, ranks: &[&Row], domains: &[&Row]) -> bool {
        let read: HashMap<(&str, u32), Option<f64>> = (domains.iter())
            .filter_map(|row| match row.subject {
                Subject::Domain { kind: DomainKind::Socket, id } => {
                    Some(((&*row.host, id), row.value(SECONDS)))
                }
                _ => None,
            })
            .collect();
        let mut infos = ranks.iter().filter_map(|row| Some((row, self.ranks.get(&row.rank()?)?)));
        infos.all(|(row, info)| {
            let is_long_enough = |counted: &Option<f64>| {
                counted
                    .zip(row.value(SECONDS))
                    .is_none_or(|(counted, ran)| counted >= MIN_COVERAGE * ran)
            };
            info.sockets
                .iter()
                .all(|socket| read.get(&(&*info.host, socket)).is_some_and(is_long_enough))
        })
    }
}

/// The time during which any of one host's ranks was in the region. If a rank has no sample of
/// its calls, as for the whole run, it is the longest time of any rank.
fn active_seconds(
    ranks: &[&Row],
    column: Option<usize>,
    presences: &mut HashMap<u32, Presence>,
) -> Option<f64> {
    let sampled = ranks.iter().map(|row| presences.remove(&row.rank()?));
    match sampled.collect() {
        Some(sampled) => Presence::of_any(sampled).map(|any| any.time),
        None => {
            let times = ranks.iter().map(|row| row.value(column.unwrap_or(SECONDS)));
            times.reduce(|a, b| Some(a?.max(b?)))?
        }
    }
}

fn slices(ranks: &[Row]) -> Vec<Slice> {
    struct Timed {
        rank: u32,
        seconds: f64,
    }
    let timed = |row: &Row| Some(Timed { rank: row.rank()?, seconds: row.value(SECONDS)? });
    let timed: Vec<Timed> = ranks.iter().filter_map(timed).collect();
    let slice = |part: &[Timed]| {
        let seconds = || part.iter().map(|timed| timed.seconds);
        Slice {
            first_rank: part[0].rank,
            last_rank: part[part.len() - 1].rank,
            min: seconds().fold(f64::INFINITY, f64::min),
            mean: seconds().sum::<f64>() / part.len() as f64,
            max: seconds().fold(0.0, f64::max),
        }
    };
    // Slices go by rank number, so that missing ranks leave a gap.
    let width = timed.last().map_or(0, |last| last.rank) / MAX_SLICES + 1;
    timed.chunk_by(|a, b| a.rank / width == b.rank / width).map(slice).collect()
}
