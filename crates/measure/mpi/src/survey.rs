//! Before the job, one process on each host maps it. That also shows that eaves runs there, and
//! can reach the head.

use std::collections::HashMap;
use std::process::Stdio;

use crate::hosts::Host;
use crate::launcher::Invocation;
use crate::layout::{Expressions, HostMap};
use crate::net::{Event, Hub, ToHead, ToRank};

#[derive(Debug, thiserror::Error)]
pub enum SurveyError {
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error("on {host}: {problem}")]
    OnHost { host: String, problem: String },
    #[error(
        "{launcher} {ending}, and eaves did not start on {hosts}\n  fix: see its message above; every host needs eaves at the same path, or at that of --remote-eaves"
    )]
    Silent { launcher: String, ending: String, hosts: String },
    #[error("{0} and {1} are the same host, {2}\n  fix: name it once")]
    SameHost(String, String, String),
    #[error("interrupted before the job began")]
    Interrupted,
}

/// `invocation` starts one process on each host. The maps are in the order of `hosts`.
pub fn survey(
    hub: &Hub,
    invocation: &Invocation,
    hosts: &[Host],
    expressions: &Expressions,
) -> Result<Vec<HostMap>, SurveyError> {
    // The program's input is not for these processes.
    let mut launch = hub.launch(invocation, hosts.len(), Stdio::null())?;
    let (mut ranks, mut answers) = (HashMap::new(), Vec::new());
    let mut deadline = hub.deadline();
    let ending = loop {
        match launch.next(deadline)? {
            Event::Message(peer, ToHead::Hello { rank, .. }, _) => {
                ranks.insert(peer, rank);
                deadline = hub.deadline();
                launch.send(peer, &ToRank::Map(expressions.clone()))?;
            }
            Event::Message(peer, ToHead::Map(map), _) => {
                answers.extend(ranks.remove(&peer).flatten().map(|rank| (rank, map)));
                launch.send(peer, &ToRank::Leave)?;
            }
            Event::Signal { .. } => return Err(SurveyError::Interrupted),
            Event::LauncherEnded(status) => break format!("ended with status {status}"),
            Event::Deadline => {
                break format!("made no progress for {:?} (--start-timeout)", hub.patience);
            }
            _ => {}
        }
    };
    answers.sort_by_key(|(rank, _)| rank.rank);
    let maps = answers
        .into_iter()
        .map(|(rank, map)| map.map_err(|problem| SurveyError::OnHost { host: rank.host, problem }));
    let maps = in_order_of(hosts, maps.collect::<Result<_, _>>()?);

    let silent: Vec<&str> = hosts
        .iter()
        .zip(&maps)
        .filter(|(_, map)| map.is_none())
        .map(|(host, _)| host.name.as_str())
        .collect();
    if !silent.is_empty() {
        let hosts = eaves_text::some_of(&silent, silent.len(), 5);
        return Err(SurveyError::Silent { launcher: invocation.words[0].clone(), ending, hosts });
    }
    let maps: Vec<HostMap> = maps.into_iter().flatten().collect();
    let mut seen = HashMap::new();
    for (host, map) in hosts.iter().zip(&maps) {
        if let Some(earlier) = seen.insert(&map.name, &host.name) {
            return Err(SurveyError::SameHost(
                earlier.clone(),
                host.name.clone(),
                map.name.clone(),
            ));
        }
    }
    Ok(maps)
}

/// By name, since launchers reorder hosts. Those known by an alias or an address go by rank.
fn in_order_of(hosts: &[Host], maps: Vec<HostMap>) -> Vec<Option<HostMap>> {
    let mut ordered = vec![None; hosts.len()];
    let mut unnamed = Vec::new();
    let own_name = crate::rank::host_name();
    for (rank, map) in maps.into_iter().enumerate() {
        let is_it = |index: &usize| {
            let host = &hosts[*index];
            ordered[*index].is_none()
                && (host.is_named(&map.name) || map.name == own_name && host.is_local())
        };
        match (rank..hosts.len()).chain(0..rank.min(hosts.len())).find(is_it) {
            Some(index) => ordered[index] = Some(map),
            None => unnamed.push(map),
        }
    }
    ordered
        .iter_mut()
        .filter(|map| map.is_none())
        .zip(unnamed)
        .for_each(|(gap, map)| *gap = Some(map));
    ordered
}
