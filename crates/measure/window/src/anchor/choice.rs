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
const PROBE_INSTRUCTIONS: f64 = 8.0;
const MAX_PROBE_DISTORTION: f64 = 0.25;
/// A breakpoint traps, in a virtual machine as far as the hypervisor.
const BREAKPOINT_INSTRUCTIONS: f64 = 50_000.0;
const MAX_BREAKPOINT_DISTORTION: f64 = 0.04;
/// A Zen core also runs all the code in a breakpoint's cache line at about half its speed.
const LINE_BYTES: u64 = 64;
/// The code whose time a probe is compared with lies within this distance.
const NEIGHBOURHOOD_BYTES: u64 = 1024;
pub const PACE_DISTORTION: f64 = 0.02;

/// An anchor that is in use.
#[derive(Clone, Copy)]
pub struct Known {
    pub address: u64,
    pub distortion: f64,
}

pub enum Choice {
    Probe { site: Site, distortion: f64 },
    Pace(Pacer),
    Breakpoint(Known),
}

struct Candidate {
    address: u64,
    executions: Series,
    /// The instructions of the code around it.
    neighbourhood: f64,
}

/// `find_site` is given a block's address and a test for instructions. It reserves and returns a site
/// that passes, if the block has one.
pub fn choose(
    activity: &Activity,
    window: usize,
    known: impl Iterator<Item = Known>,
    mut pacers: Vec<Pacer>,
    mut find_site: impl FnMut(u64, &dyn Fn(u64) -> bool) -> Option<Site>,
) -> Vec<Choice> {
    let first = window.saturating_sub(RECENT_PAUSES);
    let recent = |address| activity.executions(address).since_window(first);
    let (instructions, start) = (Instructions::since(activity, first), Instant::now());
    let neighbourhood = |address: u64| {
        instructions
            .starting_in(address.saturating_sub(NEIGHBOURHOOD_BYTES)..address + NEIGHBOURHOOD_BYTES)
    };
    let mut known: Vec<(Known, Series)> = known.map(|it| (it, recent(it.address))).collect();
    let is_fresh = |it: &&ActiveBlock| {
        it.executions.total_since(window.saturating_sub(CANDIDATE_PAUSES - 1)) > 0.0
    };
    let mut fresh: Vec<_> =
        working(activity).filter(is_fresh).map(|it| (it.range.start, OnceCell::new())).collect();
    fresh.dedup_by_key(|(address, _)| *address);
    let (mut chosen, mut has_tried) = (Vec::new(), false);
    for hot in hot_blocks(activity, window) {
        let work = recent(hot);
        let cost_of = |it: Known, executions: &Series| {
            anchor_cost(work.misfit(executions), it.distortion, hot, it.address)
        };
        let current =
            known.iter().map(|(it, executions)| cost_of(*it, executions)).fold(f64::MAX, f64::min);
        let limit = (current - MIN_GAIN).min(MAX_COST);
        if chosen.len() == MAX_NEW_ANCHORS || has_tried && start.elapsed() > MAX_TIME {
            break;
        }
        if limit <= PACE_DISTORTION {
            continue;
        }
        let as_known =
            |pacer: &Pacer| Known { address: pacer.step.address, distortion: PACE_DISTORTION };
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
                (Known { address: it.address, distortion }, &it.executions)
            });
            let mut ranked: Vec<_> = counted
                .filter(|(it, _)| it.distortion < limit.min(max_distortion))
                .map(|(it, executions)| (cost_of(it, executions), it, executions.total()))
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
            let site = find_site(it.address, &|at| recent(at).total() <= 1.2 * executions)?;
            Some((site, it.distortion))
        });
        let (anchor, choice) = match (probe, pace) {
            (Some((site, distortion)), _) => {
                (Known { address: site.address(), distortion }, Choice::Probe { site, distortion })
            }
            (None, Some((index, _))) => {
                (as_known(&pacers[index]), Choice::Pace(pacers.swap_remove(index)))
            }
            (None, None) => match ranked(&breakpoint_delay, MAX_BREAKPOINT_DISTORTION).next() {
                Some((it, _)) => (it, Choice::Breakpoint(it)),
                None => continue,
            },
        };
        known.push((anchor, recent(anchor.address)));
        chosen.push(choice);
    }
    chosen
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

/// The addresses of a window's hot blocks, the hottest first.
fn hot_blocks(activity: &Activity, window: usize) -> Vec<u64> {
    let mut blocks: Vec<_> =
        working(activity).map(|it| (it.range.start, it.instructions_since(window))).collect();
    let least =
        (HOT_SHARE * blocks.iter().map(|(_, count)| count).sum::<f64>()).max(MIN_HOT_INSTRUCTIONS);
    blocks.retain(|&(_, count)| count >= least);
    blocks.sort_unstable_by(|(_, a), (_, b)| b.total_cmp(a));
    blocks.into_iter().take(MAX_HOT_BLOCKS).map(|(address, _)| address).collect()
}
