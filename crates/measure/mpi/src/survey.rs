//! Gets each host's topology before the job, by starting one agent there. That also shows that eaves
//! runs on the host, and can reach the coordinator.

use std::collections::HashMap;
use std::process::Stdio;

use eaves_result::Problem;

use crate::hosts::{Host, host_name};
use crate::launcher::Invocation;
use crate::layout::{Expressions, HostTopology};
use crate::net::{Coordinator, Event, ToAgent, ToCoordinator};
use crate::rank::Rank;

const MAX_HOSTS_NAMED: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum SurveyError {
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error("on {host}: {problem}")]
    OnHost { host: String, problem: String },
    #[error("{}", Problem::new(format!("{launcher} {ending}, and eaves did not start on {hosts}"), "see its message above; every host needs eaves at the same path, or at that of --remote-eaves"))]
    NoAnswer { launcher: String, ending: String, hosts: String },
    #[error("{}", Problem::new(format!("{first} and {second} are the same host, {own_name}"), "name it once"))]
    SameHost { first: String, second: String, own_name: String },
    #[error("interrupted before the job began")]
    Interrupted,
}

/// `invocation` starts one process on each host. The topologies are in the order of `hosts`.
pub fn survey(
    coordinator: &Coordinator,
    invocation: &Invocation,
    hosts: &[Host],
    expressions: &Expressions,
) -> Result<Vec<HostTopology>, SurveyError> {
    // These processes must not consume the program's input.
    let mut session = coordinator.launch(invocation, hosts.len(), Stdio::null())?;
    let (mut ranks, mut answers) = (HashMap::new(), Vec::new());
    let mut deadline = coordinator.deadline();
    let ending = loop {
        match session.next(deadline)? {
            Event::Message(peer, ToCoordinator::Hello { rank, .. }, _) => {
                ranks.insert(peer, rank);
                deadline = coordinator.deadline();
                session.send(peer, &ToAgent::Survey(expressions.clone()))?;
            }
            Event::Message(peer, ToCoordinator::Topology(topology), _) => {
                answers.extend(ranks.remove(&peer).flatten().map(|rank| (rank.rank, Ok(topology))));
                session.send(peer, &ToAgent::Leave)?;
            }
            Event::Message(peer, ToCoordinator::SurveyFailed(problem), _) => {
                let failure =
                    |rank: Rank| (rank.rank, Err(SurveyError::OnHost { host: rank.host, problem }));
                answers.extend(ranks.remove(&peer).flatten().map(failure));
                session.send(peer, &ToAgent::Leave)?;
            }
            Event::Signal { .. } => return Err(SurveyError::Interrupted),
            Event::LauncherEnded(status) => break format!("ended with status {status}"),
            Event::Deadline => {
                break format!(
                    "made no progress for {:?} (--start-timeout)",
                    coordinator.start_timeout
                );
            }
            _ => {}
        }
    };
    answers.sort_by_key(|&(rank, _)| rank);
    let topologies = answers.into_iter().map(|(_, answer)| answer);
    let topologies = in_order_of(hosts, topologies.collect::<Result<_, _>>()?);

    let silent: Vec<&str> = hosts
        .iter()
        .zip(&topologies)
        .filter(|(_, topology)| topology.is_none())
        .map(|(host, _)| host.name.as_str())
        .collect();
    if !silent.is_empty() {
        let hosts = eaves_text::some_of(&silent, silent.len(), MAX_HOSTS_NAMED);
        return Err(SurveyError::NoAnswer { launcher: invocation.words[0].clone(), ending, hosts });
    }
    let topologies: Vec<HostTopology> = topologies.into_iter().flatten().collect();
    let mut seen = HashMap::new();
    for (host, topology) in hosts.iter().zip(&topologies) {
        if let Some(earlier) = seen.insert(&topology.name, &host.name) {
            return Err(SurveyError::SameHost {
                first: earlier.clone(),
                second: host.name.clone(),
                own_name: topology.name.clone(),
            });
        }
    }
    Ok(topologies)
}

/// Matches topologies to hosts by name, because launchers reorder hosts. Hosts that are known by an
/// alias or an address are matched in the order of their ranks.
fn in_order_of(hosts: &[Host], topologies: Vec<HostTopology>) -> Vec<Option<HostTopology>> {
    let mut ordered = vec![None; hosts.len()];
    let mut unnamed = Vec::new();
    let own_name = host_name();
    for (rank, topology) in topologies.into_iter().enumerate() {
        let is_its_host = |index: &usize| {
            let host = &hosts[*index];
            ordered[*index].is_none()
                && (host.is_named(&topology.name) || topology.name == own_name && host.is_local())
        };
        match (rank..hosts.len()).chain(0..rank.min(hosts.len())).find(is_its_host) {
            Some(index) => ordered[index] = Some(topology),
            None => unnamed.push(topology),
        }
    }
    ordered
        .iter_mut()
        .filter(|topology| topology.is_none())
        .zip(unnamed)
        .for_each(|(gap, topology)| *gap = Some(topology));
    ordered
}
