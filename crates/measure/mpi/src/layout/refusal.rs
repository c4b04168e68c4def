//! Checks that a request fits the hosts, and explains with the arithmetic why it does not.

use eaves_result::Problem;
use eaves_text::counted;

use super::capacity::Capacity;
use super::request::{Domain, PerDomain, Request};
use super::topology::HostTopology;
use crate::hosts::Host;

const MAX_HOSTS_SHOWN: usize = 6;

impl Domain {
    fn noun(self) -> &'static str {
        match self {
            Self::Node => "host",
            Self::Socket => "socket",
            Self::Numa => "NUMA node",
            Self::Cache => "last-level cache",
        }
    }
}

fn unit(request: &Request) -> &'static str {
    if request.smt { "CPU" } else { "core" }
}

fn product(ranks: u32, threads: u32, unit: &str) -> String {
    let needed = counted(u64::from(ranks) * u64::from(threads), unit);
    format!("{} × {} = {needed}", counted(ranks, "rank"), counted(threads, "thread"))
}

fn advice(request: &Request, capacities: &[Capacity]) -> String {
    let has_smt = capacities
        .iter()
        .flat_map(|capacity| &capacity.topology.cores)
        .any(|core| core.cpus.len() > 1);
    let smt = if has_smt && !request.smt { "--smt to use every hardware thread, or " } else { "" };
    format!("ask for fewer ranks or threads, or add {smt}--oversubscribe to share CPUs")
}

/// Refuses a request that exceeds the scheduler's allocation, before any host is contacted.
pub fn check_allocation(request: &Request, hosts: &[Host]) -> Result<(), Problem> {
    let cpus: Option<u64> = hosts.iter().map(|host| host.allocated_cpus.map(u64::from)).sum();
    let (ranks, threads) = (request.ranks.unwrap_or(1), request.threads.unwrap_or(1));
    match cpus {
        Some(cpus) if !request.oversubscribe && u64::from(ranks) * u64::from(threads) > cpus => {
            Err(Problem::new(
                format!(
                    "{}, but the allocation has {cpus} on {}",
                    product(ranks, threads, "CPU"),
                    counted(hosts.len(), "host")
                ),
                advice(request, &[]),
            ))
        }
        _ => Ok(()),
    }
}

/// `is_prescribed` says whether the request fixes the ranks of each host, by `per` or by expressions.
pub(super) fn too_many(
    request: &Request,
    capacities: &[Capacity],
    total: u64,
    is_prescribed: bool,
) -> Problem {
    let ranks = request.ranks.unwrap_or(1);
    let mut problem = match is_prescribed {
        true => format!("{} asked for", counted(ranks, "rank")),
        false => product(ranks, request.threads.unwrap_or(1), unit(request)),
    };
    problem += &format!(", but there is room for {}:", counted(total, "rank"));
    for capacity in capacities.iter().take(MAX_HOSTS_SHOWN) {
        let mut facts = vec![match request.per {
            _ if !capacity.topology.rank_cpus.is_empty() => {
                format!("{} of -C", counted(capacity.topology.rank_cpus.len(), "expression"))
            }
            Some(PerDomain { domain: kind, ranks: each }) => {
                format!(
                    "{} × {}",
                    counted(capacity.domains.len(), kind.noun()),
                    counted(each, "rank")
                )
            }
            None => format!(
                "{} ÷ {}",
                counted(capacity.units(), unit(request)),
                counted(capacity.threads, "thread")
            ),
        }];
        facts.extend(capacity.host.slots.map(|slots| counted(slots, "slot")));
        facts.extend(
            capacity.host.allocated_cpus.map(|cpus| format!("{} allocated", counted(cpus, "CPU"))),
        );
        problem += &format!(
            "\n    {}: {} → {}",
            capacity.host.name,
            facts.join(", "),
            counted(capacity.ranks(), "rank")
        );
    }
    if capacities.len() > MAX_HOSTS_SHOWN {
        problem += &format!("\n    and {} more", capacities.len() - MAX_HOSTS_SHOWN);
    }
    let remedy = match is_prescribed {
        true => "ask for fewer ranks, put more on each host, or add hosts".into(),
        false => advice(request, capacities),
    };
    Problem::new(problem, remedy)
}

/// Returns the host's capacity, unless a domain is too small or two CPU expressions overlap.
pub(super) fn checked_capacity<'a>(
    request: &'a Request,
    host: &'a Host,
    topology: &'a HostTopology,
) -> Result<Capacity<'a>, Problem> {
    let PerDomain { domain, ranks } = request.per_domain();
    let capacity =
        Capacity::new(request, host, topology).ok_or_else(|| unknown_domains(host, domain))?;
    if request.oversubscribe {
        return Ok(capacity);
    }
    let smallest = capacity.domains.iter().map(Vec::len).min().unwrap_or(0) as u64;
    if request.per.is_some() && u64::from(ranks) * u64::from(capacity.threads) > smallest {
        return Err(small_domain(request, &capacity, smallest));
    }
    for (later, cpus) in topology.rank_cpus.iter().enumerate() {
        for (earlier, taken) in topology.rank_cpus[..later].iter().enumerate() {
            if let Some(&cpu) = cpus.iter().find(|cpu| taken.contains(cpu)) {
                return Err(overlap(host, [earlier, later], cpu));
            }
        }
    }
    Ok(capacity)
}

fn small_domain(request: &Request, capacity: &Capacity, units: u64) -> Problem {
    let PerDomain { domain, ranks } = request.per_domain();
    let place = match domain {
        Domain::Node => capacity.host.name.clone(),
        _ => format!("a {} of {}", domain.noun(), capacity.host.name),
    };
    let needed = product(ranks, capacity.threads, unit(request));
    Problem::new(
        format!("{needed} per {}, but {place} has {units} for this job", domain.noun()),
        advice(request, std::slice::from_ref(capacity)),
    )
}

fn unknown_domains(host: &Host, kind: Domain) -> Problem {
    Problem::new(
        format!("{} does not say which {} its CPUs belong to", host.name, kind.noun()),
        "see `eaves topo` there, and use --per-node or -C",
    )
}

fn overlap(host: &Host, expressions: [usize; 2], cpu: u32) -> Problem {
    let [first, second] = expressions.map(|index| index + 1);
    Problem::new(
        format!("expressions {first} and {second} of -C both select CPU {cpu} on {}", host.name),
        "give each rank CPUs of its own, or add --oversubscribe",
    )
}
