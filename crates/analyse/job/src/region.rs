//! From one region's rows to its totals, for each host and for the job.

use std::collections::HashMap;
use std::sync::Arc;

use eaves_overlap::Presence;
use eaves_result::Origin;
use indexmap::IndexMap;

use crate::columns::{CALLS, Rule, SECONDS};
use crate::job::{RankInfo, Region, Slice, Spreads, Total};
use crate::rows::{Number, Row, Rows, Who};
use crate::spread::Spread;

const MOST_SLICES: u32 = 200;
/// The part of a rank's time in a region for which its sockets must have counted.
const LEAST_COVER: f64 = 0.9;

/// What the ranks said of a region.
#[derive(Default)]
pub struct Gathered {
    pub ranks: Vec<Row>,
    /// By rank.
    pub presences: HashMap<u32, Presence>,
    pub threads: Vec<Row>,
    pub thread_count: usize,
    /// With the rank that read each.
    pub domains: Vec<(u32, Row)>,
    /// By column: the weakest among the ranks that have the figure.
    pub origins: Vec<Option<Origin>>,
}

pub struct Context<'a> {
    pub names: Arc<[String]>,
    pub rules: Vec<Rule>,
    pub ranks: HashMap<u32, &'a RankInfo>,
}

impl Gathered {
    pub fn finish(mut self, name: String, scope: String, context: &Context) -> Region {
        let Context { names, rules, .. } = context;
        // So that sums do not depend on the order in which ranks reported.
        self.ranks.sort_by_key(Row::rank);
        self.threads.sort_by_key(Row::rank);
        self.domains.sort_by(|(first, a), (second, b)| {
            (&a.host, &a.who, first).cmp(&(&b.host, &b.who, second))
        });
        self.domains.dedup_by(|(_, a), (_, b)| (&a.host, &a.who) == (&b.host, &b.who));
        let domains: Vec<Row> = self.domains.into_iter().map(|(_, row)| row).collect();
        // A rank that reads a socket sets its own work against the traffic of all.
        for column in (0..rules.len()).filter(|&column| rules[column].belongs_to_sockets()) {
            self.ranks
                .iter_mut()
                .filter_map(|row| row.values.get_mut(column))
                .for_each(|value| *value = f64::NAN);
        }

        let mut by_host: IndexMap<&Arc<str>, [Vec<&Row>; 2]> = IndexMap::new();
        self.ranks.iter().for_each(|row| by_host.entry(&row.host).or_default()[0].push(row));
        domains.iter().for_each(|row| by_host.entry(&row.host).or_default()[1].push(row));
        let active_column = rules.iter().position(|rule| matches!(rule, Rule::Active));
        let add_up = |host: &Arc<str>, ranks: &[&Row], domains: &[&Row], active| Row {
            host: host.clone(),
            who: Who::Host { ranks: ranks.len() as u32 },
            values: context.add_up(ranks, domains, active),
        };
        let mut active_on = |ranks| active_seconds(ranks, active_column, &mut self.presences);
        let actives: Vec<_> = by_host.values().map(|[ranks, _]| active_on(ranks)).collect();
        let hosts: Vec<Row> = (by_host.iter().zip(&actives))
            .map(|((host, [ranks, domains]), &active)| add_up(host, ranks, domains, active))
            .collect();
        // Hosts have no common clock, so they are taken to work at the same time.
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
        let origin = |column| origin(column).unwrap_or(Origin::Unavailable).name().to_owned();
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
            total: Total {
                calls: total.value(CALLS).map(Number),
                seconds: total.value(SECONDS),
                values: context.by_name(|column| total.value(column).map(Number)),
            },
            origin: context.by_name(origin),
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
    fn by_name<T>(&self, of: impl Fn(usize) -> T) -> IndexMap<String, T> {
        self.names.iter().enumerate().map(|(column, name)| (name.clone(), of(column))).collect()
    }

    /// A sum with a gap in it is missing, never smaller.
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
            Rule::Longest => of(ranks, column, f64::max),
            Rule::Active => active,
            Rule::Shared { is_averaged: true } if is_covered => mean(column),
            Rule::Shared { .. } if is_covered => of(domains, column, |a, b| a + b),
            Rule::Shared { .. } | Rule::Metric { .. } | Rule::Unknown => None,
        };
        let quantities: Vec<Option<f64>> = self.rules.iter().enumerate().map(quantity).collect();
        let figure = |(column, rule): (usize, &Rule)| match rule {
            // What no rank would state, such as a rate under cache simulation, the job does not either.
            Rule::Metric { uses_shared: false, .. }
                if ranks.iter().all(|row| row.value(column).is_none()) =>
            {
                None
            }
            Rule::Metric { formula, uses_shared } => {
                let is_averaged = |&input: &usize| {
                    matches!(self.rules[input], Rule::Shared { is_averaged: true })
                };
                // What sockets counted is divided by the time for which they did.
                let seconds = match uses_shared {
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

    /// Whether every socket that the ranks ran on was read, and for about as long as they ran. It is
    /// read only while its first rank is in the region.
    fn covers(&self, ranks: &[&Row], domains: &[&Row]) -> bool {
        let read: HashMap<(&str, u32), Option<f64>> = (domains.iter())
            .filter_map(|row| match &row.who {
                Who::Domain { kind, id } if &**kind == "socket" => {
                    Some(((&*row.host, *id), row.value(SECONDS)))
                }
                _ => None,
            })
            .collect();
        let mut infos = ranks.iter().filter_map(|row| Some((row, self.ranks.get(&row.rank()?)?)));
        infos.all(|(row, info)| {
            let is_long_enough = |counted: &Option<f64>| {
                counted
                    .zip(row.value(SECONDS))
                    .is_none_or(|(counted, ran)| counted >= LEAST_COVER * ran)
            };
            info.sockets
                .iter()
                .all(|&socket| read.get(&(&*info.host, socket)).is_some_and(is_long_enough))
        })
    }
}

/// The time during which any of one host's ranks was in the region. Where results have no samples
/// of their calls, as for the whole run, it is the longest.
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
    let timed: Vec<(u32, f64)> =
        ranks.iter().filter_map(|row| row.rank().zip(row.value(SECONDS))).collect();
    let slice = |part: &[(u32, f64)]| {
        let seconds = || part.iter().map(|(_, seconds)| *seconds);
        Slice {
            first_rank: part[0].0,
            last_rank: part[part.len() - 1].0,
            min: seconds().fold(f64::INFINITY, f64::min),
            mean: seconds().sum::<f64>() / part.len() as f64,
            max: seconds().fold(0.0, f64::max),
        }
    };
    // By number, so that ranks which are not there leave a gap.
    let width = timed.last().map_or(0, |last| last.0) / MOST_SLICES + 1;
    timed.chunk_by(|a, b| a.0 / width == b.0 / width).map(slice).collect()
}
