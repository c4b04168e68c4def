//! The hosts of a job: from the command line, a host file, or the scheduler's allocation.

mod file;
mod pattern;

use std::path::{Path, PathBuf};

use eaves_result::Problem;
use eaves_text::Mistake;
use indexmap::IndexMap;

use crate::Variables;

use file::Entry;
pub use pattern::MAX_HOSTS;
use pattern::PatternError;
pub(crate) use pattern::repeated_counts;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    /// The maximum number of ranks on the host.
    pub slots: Option<u32>,
    /// How many CPUs the scheduler gave the job there.
    pub allocated_cpus: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
pub enum HostsError {
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error("cannot read the host file {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}", Problem::new(format!("{host} is not in this job's allocation"), format!("choose among {allocation}")))]
    NotAllocated { host: String, allocation: String },
}

impl Host {
    pub fn local() -> Self {
        Self { name: "localhost".into(), slots: None, allocated_cpus: None }
    }

    /// Whether it is the host that calls itself `own_name`, with or without its domain.
    pub fn is_named(&self, own_name: &str) -> bool {
        let is_short_for = |short: &str, long: &str| {
            long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
        };
        self.name.eq_ignore_ascii_case(own_name)
            || is_short_for(&self.name, own_name)
            || is_short_for(own_name, &self.name)
    }

    pub fn is_local(&self) -> bool {
        self.is_named("localhost") || self.name == "127.0.0.1" || self.is_named(&host_name())
    }
}

/// Parses a host file, or a list such as `a,b:4,n[01-03]`. `origin` names the text in messages.
pub fn parse(origin: &str, text: &str) -> Result<Vec<Host>, Mistake> {
    let entries = file::entries(origin, text)?;
    // A host that is listed several times gets a slot for each, as in PBS's files.
    let mut hosts: IndexMap<String, Host> = IndexMap::new();
    for Entry { name, slots } in entries {
        let add = |host: &mut Host| {
            host.slots = Some(host.slots.unwrap_or(1).saturating_add(slots.unwrap_or(1)))
        };
        hosts.entry(name.to_lowercase()).and_modify(add).or_insert(Host {
            name,
            slots,
            allocated_cpus: None,
        });
    }
    match hosts.len() {
        ..=MAX_HOSTS => Ok(hosts.into_values().collect()),
        _ => Err(Mistake::new(origin, text, 0, PatternError::TooManyHosts.to_string())),
    }
}

pub fn read(path: &Path) -> Result<Vec<Host>, HostsError> {
    let text = eaves_text::read(path)
        .map_err(|cause| HostsError::Unreadable { path: path.into(), cause })?;
    Ok(parse(&path.display().to_string(), &text)?)
}

/// The hosts of the Slurm job that this process is in.
pub fn of_slurm(variable: Variables) -> Result<Option<Vec<Host>>, HostsError> {
    let Some(list) = variable("SLURM_JOB_NODELIST") else { return Ok(None) };
    let mut hosts = parse("SLURM_JOB_NODELIST", &list)?;
    let cpus = variable("SLURM_JOB_CPUS_PER_NODE").and_then(|counts| repeated_counts(&counts));
    if let Some(cpus) = cpus.filter(|cpus| cpus.len() == hosts.len()) {
        hosts.iter_mut().zip(cpus).for_each(|(host, cpus)| host.allocated_cpus = Some(cpus));
    }
    Ok(Some(hosts))
}

fn short_name(name: &str) -> String {
    name.split('.').next().unwrap_or_default().to_lowercase()
}

/// Maps each host's lower-case name to its index. Its name without the domain is a key too, unless
/// another host has that name.
fn indices_by_name(hosts: &[Host]) -> IndexMap<String, usize> {
    let indices = || hosts.iter().enumerate().rev();
    let short = indices().map(|(index, host)| (short_name(&host.name), index));
    short.chain(indices().map(|(index, host)| (host.name.to_lowercase(), index))).collect()
}

/// Returns the hosts that the user named, or else the scheduler's, or else this one.
pub fn choose(named: Option<Vec<Host>>, variable: Variables) -> Result<Vec<Host>, HostsError> {
    match (named, of_slurm(variable)?) {
        (Some(named), Some(allocation)) => {
            let indices = indices_by_name(&allocation);
            let find = |name: &str| {
                let (name, short) = (name.to_lowercase(), short_name(name));
                let known = indices.get(&name).or(indices.get(&short)).map(|&at| &allocation[at]);
                known.filter(|known| known.is_named(&name))
            };
            let allocated = |host: Host| match find(&host.name) {
                Some(known) => Ok(Host { slots: host.slots, ..known.clone() }),
                None => Err(HostsError::NotAllocated {
                    host: host.name,
                    allocation: variable("SLURM_JOB_NODELIST").unwrap_or_default(),
                }),
            };
            named.into_iter().map(allocated).collect()
        }
        (Some(hosts), None) | (None, Some(hosts)) => Ok(hosts),
        (None, None) => {
            match ["PBS_NODEFILE", "LSB_DJOB_HOSTFILE"].into_iter().find_map(variable) {
                Some(path) => read(path.as_ref()),
                None => Ok(vec![Host::local()]),
            }
        }
    }
}

/// The name of the host that this process runs on.
pub fn host_name() -> String {
    nix::unistd::gethostname()
        .map_or("localhost".into(), |name| name.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests;
