//! Which ranks go to which host, and onto which of its CPUs. It is arithmetic only.

mod map;
mod misfit;
mod on_host;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hosts::Host;
use on_host::Room;

pub use map::{Core, Expressions, HostMap};
pub use misfit::{Misfit, check_allocation};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Node,
    Socket,
    Numa,
    Cache,
}

/// A fixed number of ranks in each domain of one kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PerDomain {
    pub domain: Domain,
    pub ranks: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// `None` takes as many as there is room for.
    pub ranks: Option<u32>,
    /// `None` is one, or with `per` an equal part of the domain.
    pub threads: Option<u32>,
    pub per: Option<PerDomain>,
    /// Count hardware threads, and not cores.
    pub smt: bool,
    pub oversubscribe: bool,
}

/// A host that gets ranks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostLayout {
    /// As the launcher knows it.
    pub name: String,
    /// As it knows itself.
    pub own_name: String,
    pub seats: Vec<RankPlacement>,
}

/// Where one rank runs on its host.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RankPlacement {
    /// The CPU of each thread, in order.
    pub cpus: Vec<u32>,
    /// The CPUs for helper threads. It is empty if no CPU is spare.
    pub helpers: Vec<u32>,
    /// The sockets on which the rank has CPUs.
    pub sockets: Vec<u32>,
    /// The sockets whose uncore counters this rank reads.
    pub reads_sockets: Vec<u32>,
}

pub fn lay_out(
    request: &Request,
    hosts: &[Host],
    maps: &[HostMap],
) -> Result<Vec<HostLayout>, Misfit> {
    let rooms = hosts.iter().zip(maps).map(|(host, map)| Room::new(request, host, map));
    let rooms: Vec<Room> = rooms.collect::<Result<_, _>>()?;
    let limits: Vec<u32> = rooms.iter().map(Room::ranks).collect();
    let total: u64 = limits.iter().map(|&limit| u64::from(limit)).sum();
    let ranks = request.ranks.unwrap_or(total.min(crate::MAX_RANKS.into()) as u32);
    let is_prescribed = request.per.is_some() || maps.iter().any(|map| !map.chosen.is_empty());

    let counts = if ranks > 0 && u64::from(ranks) <= total {
        match is_prescribed || hosts.iter().all(|host| host.slots.is_some()) {
            true => in_order(ranks, &limits),
            false => in_proportion(ranks, &limits),
        }
    } else if request.oversubscribe && !is_prescribed {
        let weight = |(host, map): (&Host, &HostMap)| host.slots.unwrap_or(map.cores.len() as u32);
        in_proportion(ranks, &hosts.iter().zip(maps).map(weight).collect::<Vec<_>>())
    } else {
        return Err(misfit::too_many(request, &rooms, total, is_prescribed));
    };
    let used = rooms.iter().zip(counts).filter(|(_, count)| *count > 0);
    Ok(used
        .map(|(room, count)| HostLayout {
            name: room.host.name.clone(),
            own_name: room.map.name.clone(),
            seats: room.seats(count),
        })
        .collect())
}

/// Fills each before the next.
fn in_order(mut count: u32, limits: &[u32]) -> Vec<u32> {
    let take = |&limit: &u32| {
        let taken = limit.min(count);
        count -= taken;
        taken
    };
    limits.iter().map(take).collect()
}

/// Evenly spaced from the first on, so that none exceeds its weight while the sum allows that.
fn in_proportion(count: u32, weights: &[u32]) -> Vec<u32> {
    let total = weights.iter().map(|&weight| u64::from(weight)).sum::<u64>().max(1);
    let (mut passed, mut given) = (0, 0);
    let part = |&weight: &u32| {
        passed += u64::from(weight);
        let due = (u64::from(count) * passed).div_ceil(total);
        (due - std::mem::replace(&mut given, due)) as u32
    };
    weights.iter().map(part).collect()
}

#[cfg(test)]
mod tests;
