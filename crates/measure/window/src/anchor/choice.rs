//! Chooses the anchors that a window's hot code lacks.

use std::collections::HashMap;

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
/// A new anchor must lower the cost by this much, and to no more than the limit.
const MIN_GAIN: f64 = 0.03;
const MAX_COST: f64 = 0.4;
/// The most candidates for one block in which a probe is tried.
const MAX_TRIALS: usize = 24;
/// A probe takes about as long as this many of the program's instructions.
const PROBE_INSTRUCTIONS: f64 = 8.0;
const MAX_PROBE_DISTORTION: f64 = 0.25;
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
    let instructions: HashMap<u64, f64> = working(activity)
        .map(|it| {
            (it.range.start, it.executions.since_window(first).total() * it.instructions as f64)
        })
        .collect();
    let neighbourhood = |address: u64| -> f64 {
        let near = activity.starting_in(
            address.saturating_sub(NEIGHBOURHOOD_BYTES)..address + NEIGHBOURHOOD_BYTES,
        );
        near.filter_map(|block| instructions.get(&block.range.start)).sum()
    };
    let mut known: Vec<(Known, Series)> = known.map(|it| (it, recent(it.address))).collect();
    let (mut candidates, mut chosen) = (None, Vec::new());
    for hot in hot_blocks(activity, window) {
        let work = recent(hot);
        let cost_of = |it: Known, executions: &Series| {
            anchor_cost(work.misfit(executions), it.distortion, hot, it.address)
        };
        let current =
            known.iter().map(|(it, executions)| cost_of(*it, executions)).fold(f64::MAX, f64::min);
        let limit = (current - MIN_GAIN).min(MAX_COST);
        if limit <= PACE_DISTORTION || chosen.len() == MAX_NEW_ANCHORS {
            continue;
        }
        let as_known =
            |pacer: &Pacer| Known { address: pacer.step.address, distortion: PACE_DISTORTION };
        let pace = (pacers.iter().enumerate().filter(|(_, it)| it.code.contains(&hot)))
            .map(|(index, it)| (index, cost_of(as_known(it), &recent(it.step.address))))
            .filter(|&(_, cost)| cost < limit)
            .min_by(|(_, a), (_, b)| a.total_cmp(b));

        let candidates = candidates.get_or_insert_with(|| {
            let all = instructions.iter().filter(|&(_, &count)| count > 0.0);
            all.map(|(&address, _)| Candidate {
                address,
                executions: recent(address),
                neighbourhood: neighbourhood(address),
            })
            .collect::<Vec<_>>()
        });
        let (own, limit) = (neighbourhood(hot), pace.map_or(limit, |(_, cost)| cost));
        let as_probe = |it: &Candidate| Known {
            address: it.address,
            distortion: PROBE_INSTRUCTIONS * it.executions.total() / it.neighbourhood.max(own),
        };
        let mut ranked: Vec<_> = (candidates.iter().enumerate())
            .filter(|(_, it)| as_probe(it).distortion < limit.min(MAX_PROBE_DISTORTION))
            .map(|(index, it)| (index, cost_of(as_probe(it), &it.executions)))
            .filter(|&(_, cost)| cost < limit)
            .collect();
        ranked.sort_unstable_by(|(_, a), (_, b)| a.total_cmp(b));
        let probe = ranked.iter().take(MAX_TRIALS).find_map(|&(index, _)| {
            let Candidate { address, executions, .. } = &candidates[index];
            // The rest of a block may be the first iteration of a loop.
            let site = find_site(*address, &|at| recent(at).total() <= 1.2 * executions.total())?;
            Some((site, as_probe(&candidates[index]).distortion))
        });
        let (anchor, choice) = match (probe, pace) {
            (Some((site, distortion)), _) => {
                (Known { address: site.address(), distortion }, Choice::Probe { site, distortion })
            }
            (None, Some((index, _))) => {
                (as_known(&pacers[index]), Choice::Pace(pacers.swap_remove(index)))
            }
            (None, None) => continue,
        };
        known.push((anchor, recent(anchor.address)));
        chosen.push(choice);
    }
    chosen
}

fn working(activity: &Activity) -> impl Iterator<Item = &ActiveBlock> {
    activity.blocks.values().filter(|block| !block.is_waiting)
}

/// The addresses of a window's hot blocks, the hottest first.
fn hot_blocks(activity: &Activity, window: usize) -> Vec<u64> {
    let mut blocks: Vec<_> = working(activity)
        .map(|it| {
            (it.range.start, it.executions.since_window(window).total() * it.instructions as f64)
        })
        .collect();
    let least =
        (HOT_SHARE * blocks.iter().map(|(_, count)| count).sum::<f64>()).max(MIN_HOT_INSTRUCTIONS);
    blocks.retain(|&(_, count)| count >= least);
    blocks.sort_unstable_by(|(_, a), (_, b)| b.total_cmp(a));
    blocks.into_iter().take(MAX_HOT_BLOCKS).map(|(address, _)| address).collect()
}
