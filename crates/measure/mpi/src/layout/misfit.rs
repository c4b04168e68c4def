//! Why a request does not fit, with the arithmetic.

use eaves_text::counted;

use super::on_host::Room;
use super::{Domain, PerDomain, Request};
use crate::hosts::Host;

const HOSTS_SHOWN: usize = 6;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}\n  fix: {remedy}")]
pub struct Misfit {
    problem: String,
    remedy: String,
}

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

fn fewer(request: &Request, rooms: &[Room]) -> String {
    let has_smt = rooms.iter().flat_map(|room| &room.map.cores).any(|core| core.cpus.len() > 1);
    let smt = if has_smt && !request.smt { "--smt to use every hardware thread, or " } else { "" };
    format!("ask for fewer ranks or threads, or add {smt}--oversubscribe to share CPUs")
}

/// What can be refused from the scheduler's figures, before any host is asked.
pub fn check_allocation(request: &Request, hosts: &[Host]) -> Result<(), Misfit> {
    let cpus: Option<u64> = hosts.iter().map(|host| host.allocated_cpus.map(u64::from)).sum();
    let (ranks, threads) = (request.ranks.unwrap_or(1), request.threads.unwrap_or(1));
    match cpus {
        Some(cpus) if !request.oversubscribe && u64::from(ranks) * u64::from(threads) > cpus => {
            Err(Misfit {
                problem: format!(
                    "{}, but the allocation has {cpus} on {}",
                    product(ranks, threads, "CPU"),
                    counted(hosts.len(), "host")
                ),
                remedy: fewer(request, &[]),
            })
        }
        _ => Ok(()),
    }
}

pub(super) fn too_many(
    request: &Request,
    rooms: &[Room],
    total: u64,
    is_prescribed: bool,
) -> Misfit {
    let ranks = request.ranks.unwrap_or(1);
    let mut problem = match is_prescribed {
        true => format!("{} asked for", counted(ranks, "rank")),
        false => product(ranks, request.threads.unwrap_or(1), unit(request)),
    };
    problem += &format!(", but there is room for {}:", counted(total, "rank"));
    for room in rooms.iter().take(HOSTS_SHOWN) {
        let mut facts = vec![match request.per {
            _ if !room.map.chosen.is_empty() => {
                format!("{} of -C", counted(room.map.chosen.len(), "expression"))
            }
            Some(PerDomain { domain: kind, ranks: each }) => {
                format!("{} × {}", counted(room.domains.len(), kind.noun()), counted(each, "rank"))
            }
            None => format!(
                "{} ÷ {}",
                counted(room.units(), unit(request)),
                counted(room.threads, "thread")
            ),
        }];
        facts.extend(room.host.slots.map(|slots| counted(slots, "slot")));
        facts.extend(
            room.host.allocated_cpus.map(|cpus| format!("{} allocated", counted(cpus, "CPU"))),
        );
        problem += &format!(
            "\n    {}: {} → {}",
            room.host.name,
            facts.join(", "),
            counted(room.ranks(), "rank")
        );
    }
    if rooms.len() > HOSTS_SHOWN {
        problem += &format!("\n    and {} more", rooms.len() - HOSTS_SHOWN);
    }
    let remedy = match is_prescribed {
        true => "ask for fewer ranks, put more on each host, or add hosts".into(),
        false => fewer(request, rooms),
    };
    Misfit { problem, remedy }
}

pub(super) fn small_domain(request: &Request, room: &Room, units: u32) -> Misfit {
    let PerDomain { domain: kind, ranks: each } =
        request.per.unwrap_or(PerDomain { domain: Domain::Node, ranks: 1 });
    let place = match kind {
        Domain::Node => room.host.name.clone(),
        _ => format!("a {} of {}", kind.noun(), room.host.name),
    };
    Misfit {
        problem: format!(
            "{} per {}, but {place} has {units} for this job",
            product(each, room.threads, unit(request)),
            kind.noun()
        ),
        remedy: fewer(request, std::slice::from_ref(room)),
    }
}

pub(super) fn unknown_domains(host: &Host, kind: Domain) -> Misfit {
    Misfit {
        problem: format!("{} does not say which {} its CPUs belong to", host.name, kind.noun()),
        remedy: "see `eaves topo` there, and use --per-node or -C".into(),
    }
}

pub(super) fn overlap(host: &Host, [first, second]: [usize; 2], cpu: u32) -> Misfit {
    Misfit {
        problem: format!(
            "expressions {} and {} of -C both select CPU {cpu} on {}",
            first + 1,
            second + 1,
            host.name
        ),
        remedy: "give each rank CPUs of its own, or add --oversubscribe".into(),
    }
}
