//! Chooses the anchors that a window's hot code lacks.

use std::cell::OnceCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::pace::Pacer;
use super::probe::Site;
use crate::activity::{ActiveBlock, Activity, Series, anchor_cost};

/// A block needs an anchor if it has this share of a window's instructions.
const HOT_SHARE: f64 = 0.003;
const MIN_HOT_INSTRUCTIONS: f64 = 50_000.0;
const MAX_HOT_BLOCKS: usize = 100;
const MAX_NEW_ANCHORS: usize = 12;
/// The fit is judged over this many of the latest pauses.
const RECENT_PAUSES: usize = 10;
/// A candidate must have run in one of this many latest pauses. The nearest to the hot code are tried.
const CANDIDATE_PAUSES: usize = 3;
const MAX_CANDIDATES: usize = 1500;
/// Choosing takes a CPU from the program. What is left over gets its turn after a later window.
const MAX_TIME: Duration = Duration::from_millis(5);
/// A new anchor must lower the cost by this much, and to no more than the limit.
const MIN_GAIN: f64 = 0.03;
const MAX_COST: f64 = 0.4;
/// The most candidates for one block in which a probe is tried.
const MAX_TRIALS: usize = 24;
/// A probe takes about as long as this many of the program's instructions.
pub const PROBE_INSTRUCTIONS: f64 = 8.0;
/// One that saves its register takes this much longer.
const SAVING_FACTOR: f64 = 1.5;
/// A probe that distorts more cannot stay on, even in a slow loop, because fewer of its cache misses would overlap.
pub const MAX_STEADY_DISTORTION: f64 = 0.1;
const MAX_PROBE_DISTORTION: f64 = 0.25;
/// A breakpoint traps, in a virtual machine as far as the hypervisor.
const BREAKPOINT_INSTRUCTIONS: f64 = 50_000.0;
const MAX_BREAKPOINT_DISTORTION: f64 = 0.2;
/// A Zen core also runs all the code in a breakpoint's cache line at about half its speed.
const LINE_BYTES: u64 = 64;
/// The code whose time a probe is compared with lies within this distance.
const NEIGHBOURHOOD_BYTES: u64 = 1024;
pub const PACE_DISTORTION: f64 = 0.02;
/// A loop with this share of a window's instructions gets a pair of probes, if its best anchor costs more than
/// this or has been seen too seldom to tell its ratio.
const PAIR_SHARE: f64 = 0.05;
const MAX_COST_WITHOUT_PAIR: f64 = 0.15;
const MIN_EXECUTIONS_WITHOUT_PAIR: f64 = 30.0;
/// The outer probe of a pair runs at most once in this many iterations.
const MIN_TRIPS: f64 = 200.0;
const PAIR_DISTORTION: f64 = 0.05;

/// An anchor that is in use.
#[derive(Clone, Copy)]
pub struct Known {
    pub address: u64,
    pub distortion: f64,
    pub inner: Option<u64>,
}

impl Known {
    fn new(address: u64, distortion: f64) -> Self {
        Self { address, distortion, inner: None }
    }
}

pub enum Choice {
    Probe(Site, Known),
    Pace(Pacer),
    Breakpoint(Known),
}

struct Candidate {
    address: u64,
    executions: Series,
    /// The instructions of the code around it.
    neighbourhood: f64,
}

/// Given a block's address and a test, it reserves and returns a site that passes, if the block has one.
pub trait FindSite: FnMut(u64, &dyn Fn(&Site) -> bool) -> Option<Site> {}

impl<F: FnMut(u64, &dyn Fn(&Site) -> bool) -> Option<Site>> FindSite for F {}

pub fn choose(
    activity: &Activity,
    window: usize,
    known: impl Iterator<Item = Known>,
    mut pacers: Vec<Pacer>,
    mut find_site: impl FindSite,
) -> Vec<Choice> {
    let first = window.saturating_sub(RECENT_PAUSES);
    let recent = |address| activity.executions(address).since_window(first);
    let (instructions, start) = (Instructions::since(activity, first), Instant::now());
    let neighbourhood = |address: u64| {
        instructions
            .starting_in(address.saturating_sub(NEIGHBOURHOOD_BYTES)..address + NEIGHBOURHOOD_BYTES)
    };
    let mut known: Vec<(Known, Series)> =
        known.map(|it| (it, recent(it.inner.unwrap_or(it.address)))).collect();
    let is_fresh = |it: &&ActiveBlock| {
        it.executions.total_since(window.saturating_sub(CANDIDATE_PAUSES - 1)) > 0.0
    };
    let mut fresh: Vec<_> =
        working(activity).filter(is_fresh).map(|it| (it.range.start, OnceCell::new())).collect();
    fresh.dedup_by_key(|(address, _)| *address);
    let (mut chosen, mut has_tried) = (Vec::new(), false);
    for (hot, share) in hot_blocks(activity, window) {
        let work = recent(hot);
        let cost_of = |it: Known, executions: &Series| {
            anchor_cost(work.misfit(executions), it.distortion, hot, it.inner.unwrap_or(it.address))
        };
        let current =
            known.iter().map(|(it, executions)| cost_of(*it, executions)).fold(f64::MAX, f64::min);
        let limit = (current - MIN_GAIN).min(MAX_COST);
        if chosen.len() >= MAX_NEW_ANCHORS || has_tried && start.elapsed() > MAX_TIME {
            break;
        }
        if limit <= PACE_DISTORTION {
            continue;
        }
        let as_known = |pacer: &Pacer| Known::new(pacer.step.address, PACE_DISTORTION);
        let pace = (pacers.iter().enumerate().filter(|(_, it)| it.code.contains(&hot)))
            .map(|(index, it)| (index, cost_of(as_known(it), &recent(it.step.address))))
            .filter(|&(_, cost)| cost < limit)
            .min_by(|(_, a), (_, b)| a.total_cmp(b));

        has_tried = true;
        let nearest =
            fresh.partition_point(|&(address, _)| address < hot).saturating_sub(MAX_CANDIDATES / 2);
        let nearest = nearest.min(fresh.len().saturating_sub(MAX_CANDIDATES));
        let candidates: Vec<&Candidate> = (fresh[nearest..].iter().take(MAX_CANDIDATES))
            .map(|&(address, ref candidate)| {
                candidate.get_or_init(|| Candidate {
                    address,
                    executions: recent(address),
                    neighbourhood: neighbourhood(address),
                })
            })
            .collect();
        let (own, limit) = (neighbourhood(hot), pace.map_or(limit, |(_, cost)| cost));
        // The candidates that are good enough, the best first. `delay` is that of counting one, in instructions.
        let ranked = |delay: &dyn Fn(&Candidate) -> f64, max_distortion: f64| {
            let counted = candidates.iter().map(|it| {
                let distortion = delay(it) / it.neighbourhood.max(own);
                (Known::new(it.address, distortion), &it.executions)
            });
            let mut ranked: Vec<_> = counted
                .filter(|(it, _)| it.distortion < limit.min(max_distortion))
                .map(|(it, executions)| (cost_of(it, executions), it, executions))
                .filter(|&(cost, ..)| cost < limit)
                .collect();
            ranked.sort_unstable_by(|(a, ..), (b, ..)| a.total_cmp(b));
            ranked.into_iter().map(|(_, it, executions)| (it, executions))
        };
        let probe_delay = |it: &Candidate| PROBE_INSTRUCTIONS * it.executions.total();
        let breakpoint_delay = |it: &Candidate| {
            let start = it.address / LINE_BYTES * LINE_BYTES;
            let in_line = activity.overlapping(start..start + LINE_BYTES);
            BREAKPOINT_INSTRUCTIONS * it.executions.total()
                + in_line.map(|block| block.instructions_since(first)).sum::<f64>()
        };
        let mut trials = ranked(&probe_delay, MAX_PROBE_DISTORTION).take(MAX_TRIALS);
        let probe = trials.find_map(|(it, executions)| {
            // The rest of a block may be the first iteration of a loop.
            let distortion =
                |site: &Site| it.distortion * if site.saves_scratch { SAVING_FACTOR } else { 1.0 };
            let is_wanted = |site: &Site| {
                let cost = cost_of(Known::new(it.address, distortion(site)), executions);
                (!site.saves_scratch || cost < limit && distortion(site) <= MAX_STEADY_DISTORTION)
                    && recent(site.address()).total() <= 1.2 * executions.total()
            };
            let site = find_site(it.address, &is_wanted)?;
            Some((Known::new(site.address(), distortion(&site)), site))
        });
        let best = match (probe, pace) {
            (Some((it, site)), _) => Some((it, Choice::Probe(site, it))),
            (None, Some((index, _))) => {
                Some((as_known(&pacers[index]), Choice::Pace(pacers.swap_remove(index))))
            }
            (None, None) => ranked(&breakpoint_delay, MAX_BREAKPOINT_DISTORTION)
                .next()
                .map(|(it, _)| (it, Choice::Breakpoint(it))),
        };
        if let Some((anchor, choice)) = best {
            known.push((anchor, recent(anchor.address)));
            chosen.push(choice);
        }
        let is_good = |(it, executions): &(Known, Series)| {
            cost_of(*it, executions) <= MAX_COST_WITHOUT_PAIR
                && executions.total() >= MIN_EXECUTIONS_WITHOUT_PAIR
        };
        if share >= PAIR_SHARE
            && !known.iter().any(is_good)
            && let Some([outer, inner]) =
                find_pair(hot, work.total(), &candidates, &recent, &mut find_site)
        {
            let anchor = Known {
                inner: Some(inner.address()),
                ..Known::new(outer.address(), PAIR_DISTORTION)
            };
            // Alone, the inner probe would be of no use, because it may double the loop's time.
            let alone = Known::new(inner.address(), 1.0);
            known.push((anchor, recent(inner.address())));
            chosen.extend([Choice::Probe(outer, anchor), Choice::Probe(inner, alone)]);
        }
    }
    chosen
}

/// Finds a site that counts the runs of a tight loop, preferably just after it, and one that counts its iterations.
///
/// A window sees too few runs of a loop that takes a fraction of a millisecond to tell their length.
fn find_pair(
    hot: u64,
    iterations: f64,
    candidates: &[&Candidate],
    executions: &impl Fn(u64) -> Series,
    find_site: &mut impl FindSite,
) -> Option<[Site; 2]> {
    let is_rare = |address| MIN_TRIPS * executions(address).total() <= iterations;
    let near =
        candidates.iter().map(|it| it.address).filter(|it| it.abs_diff(hot) <= NEIGHBOURHOOD_BYTES);
    let mut near: Vec<u64> = near.filter(|&it| is_rare(it)).collect();
    near.sort_by_key(|&it| it.abs_diff(hot) * if it < hot { 2 } else { 1 });
    let outer = near.into_iter().find_map(|it| find_site(it, &|site| is_rare(site.address())))?;
    Some([outer, find_site(hot, &|_| true)?])
}

fn working(activity: &Activity) -> impl Iterator<Item = &ActiveBlock> {
    activity.starting_in(0..u64::MAX).filter(|block| !block.is_waiting)
}

/// The address of each block that has run lately, in order, with the instructions of all up to it.
struct Instructions(Vec<(u64, f64)>);

impl Instructions {
    fn since(activity: &Activity, window: usize) -> Self {
        let sums = working(activity).scan(0.0, |sum, block| {
            *sum += block.instructions_since(window);
            Some((block.range.start, *sum))
        });
        Self(sums.collect())
    }

    fn starting_in(&self, range: Range<u64>) -> f64 {
        let before = |end| {
            self.0[..self.0.partition_point(|&(start, _)| start < end)]
                .last()
                .map_or(0.0, |it| it.1)
        };
        before(range.end) - before(range.start)
    }
}

/// The addresses of a window's hot blocks and their shares of its instructions, the hottest first.
fn hot_blocks(activity: &Activity, window: usize) -> Vec<(u64, f64)> {
    let mut blocks: Vec<_> =
        working(activity).map(|it| (it.range.start, it.instructions_since(window))).collect();
    let all = blocks.iter().map(|(_, count)| count).sum::<f64>();
    blocks.retain(|&(_, count)| count >= (HOT_SHARE * all).max(MIN_HOT_INSTRUCTIONS));
    blocks.sort_unstable_by(|(_, a), (_, b)| b.total_cmp(a));
    blocks.into_iter().take(MAX_HOT_BLOCKS).map(|(address, count)| (address, count / all)).collect()
}
