//! How many ranks one host has room for, and their CPUs.

use eaves_topo::IdSet;

use super::{
    Core, Domain, HostMap, Misfit, PerDomain, RankPlacement, Request, in_order, in_proportion,
    misfit,
};
use crate::hosts::Host;

pub struct Room<'a> {
    pub host: &'a Host,
    pub map: &'a HostMap,
    request: &'a Request,
    /// Of each rank. Explicit expressions have their own.
    pub threads: u32,
    /// What each domain of `Request::per` can give a thread. Without it, the host is the domain.
    pub domains: Vec<Vec<u32>>,
}

impl<'a> Room<'a> {
    pub fn new(request: &'a Request, host: &'a Host, map: &'a HostMap) -> Result<Self, Misfit> {
        let PerDomain { domain: kind, ranks: each } =
            request.per.unwrap_or(PerDomain { domain: Domain::Node, ranks: 1 });
        let domains = units(map, kind, request.smt).filter(|domains| !domains.is_empty());
        let domains = domains.ok_or_else(|| misfit::unknown_domains(host, kind))?;
        let smallest = domains.iter().map(Vec::len).min().unwrap_or(0) as u32;
        let share = if request.per.is_some() {
            smallest.min(host.allocated_cpus.map_or(u32::MAX, |cpus| cpus / domains.len() as u32))
                / each
        } else {
            1
        };
        let room =
            Self { host, map, request, threads: request.threads.unwrap_or(share.max(1)), domains };
        if request.oversubscribe {
            return Ok(room);
        }
        if request.per.is_some() && u64::from(each) * u64::from(room.threads) > smallest.into() {
            return Err(misfit::small_domain(request, &room, smallest));
        }
        for (later, cpus) in map.chosen.iter().enumerate() {
            let clash = |earlier: usize| {
                Some((earlier, *cpus.iter().find(|cpu| map.chosen[earlier].contains(cpu))?))
            };
            if let Some((earlier, cpu)) = (0..later).find_map(clash) {
                return Err(misfit::overlap(host, [earlier, later], cpu));
            }
        }
        Ok(room)
    }

    pub fn units(&self) -> u32 {
        self.domains.iter().map(Vec::len).sum::<usize>() as u32
    }

    pub fn ranks(&self) -> u32 {
        let by_cpus = match self.request.per {
            _ if !self.map.chosen.is_empty() => self.map.chosen.len() as u32,
            Some(PerDomain { ranks: each, .. }) => each.saturating_mul(self.domains.len() as u32),
            None => self.units() / self.threads,
        };
        if self.request.oversubscribe && (self.request.per.is_some() || !self.map.chosen.is_empty())
        {
            return by_cpus;
        }
        let by_allocation = self.host.allocated_cpus.map(|cpus| cpus / self.threads);
        [by_allocation, self.host.slots].into_iter().flatten().fold(by_cpus, u32::min)
    }

    pub fn seats(&self, ranks: u32) -> Vec<RankPlacement> {
        let lists = self.lists(ranks);
        let busy: IdSet = lists.iter().flatten().copied().collect();
        let mut read = Vec::new();
        let seat = |cpus: Vec<u32>| {
            let own: Vec<&Core> = self
                .map
                .cores
                .iter()
                .filter(|core| core.cpus.iter().any(|cpu| cpus.contains(cpu)))
                .collect();
            let sockets: IdSet = own.iter().map(|core| core.socket.unwrap_or(0)).collect();
            let reads_sockets: Vec<u32> =
                sockets.iter().filter(|socket| !read.contains(socket)).collect();
            read.extend(&reads_sockets);
            let helpers = self.map.helpers.clone().unwrap_or_else(|| self.spare(&own, &busy));
            RankPlacement { cpus, helpers, sockets: sockets.iter().collect(), reads_sockets }
        };
        lists.into_iter().map(seat).collect()
    }

    fn lists(&self, ranks: u32) -> Vec<Vec<u32>> {
        if !self.map.chosen.is_empty() {
            return self.map.chosen[..ranks as usize].to_vec();
        }
        let (domains, counts) = match self.request.per {
            Some(PerDomain { ranks: each, .. }) => {
                (self.domains.clone(), in_order(ranks, &vec![each; self.domains.len()]))
            }
            None => self.finest_fit(ranks),
        };
        let threads = self.threads as usize;
        let mut lists = Vec::new();
        for (units, count) in domains.iter().zip(counts) {
            // An equal part each, so that ranks with few threads do not crowd into one cache.
            let parts = self.request.per.map_or(count, |per| per.ranks) as usize;
            let has_room = parts * threads <= units.len();
            for rank in 0..count as usize {
                let first = if has_room { rank * units.len() / parts } else { rank * threads };
                lists
                    .push((first..first + threads).map(|unit| units[unit % units.len()]).collect());
            }
        }
        lists
    }

    /// The smallest domains among which the ranks can be shared out with none across two.
    fn finest_fit(&self, ranks: u32) -> (Vec<Vec<u32>>, Vec<u32>) {
        let fit = |kind| {
            let domains = units(self.map, kind, self.request.smt)?;
            let limits: Vec<u32> =
                domains.iter().map(|units| units.len() as u32 / self.threads).collect();
            (limits.iter().sum::<u32>() >= ranks).then(|| (domains, in_proportion(ranks, &limits)))
        };
        let fits = [Domain::Socket, Domain::Numa, Domain::Cache].into_iter().filter_map(fit);
        fits.max_by_key(|(domains, _)| domains.len()).unwrap_or((self.domains.clone(), vec![ranks]))
    }

    /// CPUs that no worker has: idle cores near the rank, else its own cores' siblings, else any.
    fn spare(&self, own: &[&Core], busy: &IdSet) -> Vec<u32> {
        let free = |cores: &mut dyn Iterator<Item = &Core>| -> IdSet {
            cores.flat_map(|core| &core.cpus).copied().filter(|&cpu| !busy.contains(cpu)).collect()
        };
        // Where the scheduler did not confine the job, the rest of the host is someone else's.
        let visible: usize = self.map.cores.iter().map(|core| core.cpus.len()).sum();
        if self.host.allocated_cpus.is_some_and(|cpus| (cpus as usize) < visible) {
            return Vec::new();
        }
        let is_idle = |core: &&Core| core.cpus.iter().all(|&cpu| !busy.contains(cpu));
        let is_near = |core: &&Core| own.iter().any(|mine| mine.numa == core.numa);
        let choices = [
            free(&mut self.map.cores.iter().filter(is_idle).filter(is_near)),
            free(&mut own.iter().copied()),
            free(&mut self.map.cores.iter()),
        ];
        choices
            .iter()
            .find(|cpus| !cpus.is_empty())
            .map_or(Vec::new(), |cpus| cpus.iter().collect())
    }
}

/// For each domain, one CPU of each core, or with `smt` all of them.
fn units(map: &HostMap, kind: Domain, smt: bool) -> Option<Vec<Vec<u32>>> {
    let each = if smt { usize::MAX } else { 1 };
    let of = |cores: Vec<&Core>| {
        cores.iter().flat_map(|core| core.cpus.iter().take(each)).copied().collect()
    };
    Some(map.domains(kind)?.into_iter().map(of).collect())
}
