//! How many ranks fit on one host, and which CPUs they get.
//!
//! A *unit* is what one thread gets: a core, or with `smt` a hardware thread.

use eaves_topo::IdSet;

use super::distribute::{in_order, in_proportion};
use super::placement::RankPlacement;
use super::request::{Domain, PerDomain, Request};
use super::topology::{Core, HostTopology};
use crate::hosts::Host;

/// What one host offers for a request.
pub struct Capacity<'a> {
    pub host: &'a Host,
    pub topology: &'a HostTopology,
    request: &'a Request,
    /// The threads of each rank. It does not apply to ranks that have CPU expressions.
    pub threads: u32,
    /// The units of each domain of `Request::per`, each given as a CPU.
    pub domains: Vec<Vec<u32>>,
}

impl<'a> Capacity<'a> {
    /// Returns `None` if the host does not report the domains that the request names.
    pub fn new(request: &'a Request, host: &'a Host, topology: &'a HostTopology) -> Option<Self> {
        let domains = units(topology, request.per_domain().domain, request.smt)?;
        let smallest = domains.iter().map(Vec::len).min()? as u32;
        let allocated = host.allocated_cpus.map_or(u32::MAX, |cpus| cpus / domains.len() as u32);
        let share = request.per.map_or(1, |per| smallest.min(allocated) / per.ranks);
        Some(Self {
            host,
            topology,
            request,
            threads: request.threads.unwrap_or(share.max(1)),
            domains,
        })
    }

    pub fn units(&self) -> u32 {
        self.domains.iter().map(Vec::len).sum::<usize>() as u32
    }

    /// The number of ranks that fit.
    pub fn ranks(&self) -> u32 {
        let by_cpus = match self.request.per {
            _ if !self.topology.rank_cpus.is_empty() => self.topology.rank_cpus.len() as u32,
            Some(PerDomain { ranks: each, .. }) => each.saturating_mul(self.domains.len() as u32),
            None => self.units() / self.threads,
        };
        if self.request.oversubscribe
            && (self.request.per.is_some() || !self.topology.rank_cpus.is_empty())
        {
            return by_cpus;
        }
        let by_allocation = self.host.allocated_cpus.map(|cpus| cpus / self.threads);
        [by_allocation, self.host.slots].into_iter().flatten().fold(by_cpus, u32::min)
    }

    /// Places this many ranks. The first rank on each socket reads its uncore counters.
    pub fn place(&self, ranks: u32) -> Vec<RankPlacement> {
        let lists = self.lists(ranks);
        let busy: IdSet = lists.iter().flatten().copied().collect();
        let mut read = Vec::new();
        let placement = |cpus: Vec<u32>| {
            let own: Vec<&Core> = self
                .topology
                .cores
                .iter()
                .filter(|core| core.cpus.iter().any(|cpu| cpus.contains(cpu)))
                .collect();
            let sockets: IdSet = own.iter().map(|core| core.socket.unwrap_or(0)).collect();
            let reads_sockets: Vec<u32> =
                sockets.iter().filter(|socket| !read.contains(socket)).collect();
            read.extend(&reads_sockets);
            let helpers = self.topology.helpers.clone().unwrap_or_else(|| self.spare(&own, &busy));
            RankPlacement { cpus, helpers, sockets: sockets.iter().collect(), reads_sockets }
        };
        lists.into_iter().map(placement).collect()
    }

    /// The CPUs of each rank.
    fn lists(&self, ranks: u32) -> Vec<Vec<u32>> {
        if !self.topology.rank_cpus.is_empty() {
            return self.topology.rank_cpus[..ranks as usize].to_vec();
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
            // Each rank gets an equal part, so that ranks with few threads do not crowd into one cache.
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

    /// Finds the smallest domains over which the ranks can be spread so that no rank spans two.
    /// Returns the units of each domain, and its number of ranks.
    fn finest_fit(&self, ranks: u32) -> (Vec<Vec<u32>>, Vec<u32>) {
        let fit = |kind| {
            let domains = units(self.topology, kind, self.request.smt)?;
            let limits: Vec<u32> =
                domains.iter().map(|units| units.len() as u32 / self.threads).collect();
            (limits.iter().sum::<u32>() >= ranks).then(|| (domains, in_proportion(ranks, &limits)))
        };
        let fits = [Domain::Socket, Domain::Numa, Domain::Cache].into_iter().filter_map(fit);
        fits.max_by_key(|(domains, _)| domains.len()).unwrap_or((self.domains.clone(), vec![ranks]))
    }

    /// The CPUs for a rank's helper threads: idle cores on its NUMA nodes, or else the SMT siblings
    /// of its own cores, or else any CPU that no worker has.
    fn spare(&self, own: &[&Core], busy: &IdSet) -> Vec<u32> {
        let free = |cores: &mut dyn Iterator<Item = &Core>| -> IdSet {
            cores.flat_map(|core| &core.cpus).copied().filter(|&cpu| !busy.contains(cpu)).collect()
        };
        // If the scheduler did not confine the job, the rest of the host belongs to other jobs.
        let visible: usize = self.topology.cores.iter().map(|core| core.cpus.len()).sum();
        if self.host.allocated_cpus.is_some_and(|cpus| (cpus as usize) < visible) {
            return Vec::new();
        }
        let is_idle = |core: &&Core| core.cpus.iter().all(|&cpu| !busy.contains(cpu));
        let is_near = |core: &&Core| own.iter().any(|mine| mine.numa == core.numa);
        let choices = [
            free(&mut self.topology.cores.iter().filter(is_idle).filter(is_near)),
            free(&mut own.iter().copied()),
            free(&mut self.topology.cores.iter()),
        ];
        choices
            .iter()
            .find(|cpus| !cpus.is_empty())
            .map_or(Vec::new(), |cpus| cpus.iter().collect())
    }
}

/// For each domain, one CPU of each core, or with `smt` all of them.
fn units(topology: &HostTopology, kind: Domain, smt: bool) -> Option<Vec<Vec<u32>>> {
    let each = if smt { usize::MAX } else { 1 };
    let of = |cores: Vec<&Core>| {
        cores.iter().flat_map(|core| core.cpus.iter().take(each)).copied().collect()
    };
    Some(topology.domains(kind)?.into_iter().map(of).collect())
}
