//! Decides which ranks go to which host, and onto which of its CPUs. It only computes.

mod capacity;
mod distribute;
mod placement;
mod refusal;
mod request;
mod topology;

use eaves_result::Problem;

use crate::hosts::Host;
use capacity::Capacity;
use distribute::{in_order, in_proportion};

pub use placement::{HostLayout, RankPlacement};
pub use refusal::check_allocation;
pub use request::{Domain, PerDomain, Request};
pub use topology::{Core, Expressions, HostTopology};

/// Returns the hosts that get ranks. `topologies` has one topology for each of `hosts`.
pub fn lay_out(
    request: &Request,
    hosts: &[Host],
    topologies: &[HostTopology],
) -> Result<Vec<HostLayout>, Problem> {
    let capacities = hosts
        .iter()
        .zip(topologies)
        .map(|(host, topology)| refusal::checked_capacity(request, host, topology));
    let capacities: Vec<Capacity> = capacities.collect::<Result<_, _>>()?;
    let limits: Vec<u32> = capacities.iter().map(Capacity::ranks).collect();
    let total: u64 = limits.iter().map(|&limit| u64::from(limit)).sum();
    let ranks = request.ranks.unwrap_or(total.min(crate::MAX_RANKS.into()) as u32);
    let is_prescribed =
        request.per.is_some() || topologies.iter().any(|topology| !topology.rank_cpus.is_empty());

    let counts = if ranks > 0 && u64::from(ranks) <= total {
        match is_prescribed || hosts.iter().all(|host| host.slots.is_some()) {
            true => in_order(ranks, &limits),
            false => in_proportion(ranks, &limits),
        }
    } else if request.oversubscribe && !is_prescribed {
        let weight = |(host, topology): (&Host, &HostTopology)| {
            host.slots.unwrap_or(topology.cores.len() as u32)
        };
        in_proportion(ranks, &hosts.iter().zip(topologies).map(weight).collect::<Vec<_>>())
    } else {
        return Err(refusal::too_many(request, &capacities, total, is_prescribed));
    };
    let used = capacities.iter().zip(counts).filter(|(_, count)| *count > 0);
    Ok(used
        .map(|(capacity, count)| HostLayout {
            name: capacity.host.name.clone(),
            own_name: capacity.topology.name.clone(),
            ranks: capacity.place(count),
        })
        .collect())
}

#[cfg(test)]
mod tests;
