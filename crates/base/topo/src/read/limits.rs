//! Which CPUs are online, and which of them this process may use.

use super::cgroup;
use super::files::{CPUS, field, filled_list, numbered, value};
use crate::gaps::{Cause, Fault, Gaps};
use crate::{IdSet, Limits, Root};

const STATUS: &str = "proc/self/status";

#[derive(Debug, thiserror::Error)]
#[error("found no online CPU in {CPUS}")]
pub struct NoCpus;

pub fn read(root: &Root, gaps: &mut Gaps) -> Result<Limits, NoCpus> {
    let directories = numbered(root, CPUS, "cpu").unwrap_or_default();
    let present = filled_list(root, &format!("{CPUS}/present")).unwrap_or(directories.clone());
    let online = online(root, &directories, &present, gaps);
    if online.is_empty() {
        return Err(NoCpus);
    }
    let isolated = gaps.optional("isolated CPUs", value(root, &format!("{CPUS}/isolated")));
    let (cpuset, cpuset_nodes) = cgroup::cpuset(root, gaps);

    let status = root.lines(STATUS, |line| line.contains("_allowed_list"));
    let mut from_status = |what, key| {
        let ids = status.as_ref().map_err(|error| Fault::io(STATUS, error)).and_then(|status| {
            let list = field(status, key).ok_or(Fault::new(STATUS, Cause::Missing))?;
            list.parse::<IdSet>().map_err(|_| Fault::new(STATUS, Cause::Garbled))
        });
        gaps.optional(what, ids)
    };
    let mask = from_status("the affinity mask", "Cpus_allowed_list");
    let mask_nodes = from_status("the allowed nodes", "Mems_allowed_list");
    // The kernel keeps the mask within the cpuset. A copied tree may have only the cpuset.
    let allowed = mask.as_ref().or(cpuset.as_ref()).unwrap_or(&online).intersection(&online);
    Ok(Limits {
        offline: present.difference(&online),
        isolated: online.intersection(&isolated.unwrap_or_default()),
        cpuset: cpuset.map(|cpus| cpus.intersection(&online)),
        allowed,
        allowed_nodes: mask_nodes.or(cpuset_nodes),
        online,
    })
}

fn online(root: &Root, directories: &IdSet, present: &IdSet, gaps: &mut Gaps) -> IdSet {
    let path = format!("{CPUS}/online");
    let listed = filled_list(root, &path).and_then(|cpus| {
        let exists = |cpu| present.contains(cpu) || directories.contains(cpu);
        match present.is_empty() || cpus.iter().all(exists) {
            true => Ok(cpus),
            false => Err(Fault::new(&path, Cause::Contradictory)),
        }
    });
    gaps.optional("the list of online CPUs", listed).unwrap_or_else(|| {
        // A CPU that cannot be taken offline has no such file.
        let mut state = |cpu| {
            let state = value::<u8>(root, &format!("{CPUS}/cpu{cpu}/online"));
            gaps.optional("whether a CPU is online", state)
        };
        directories.iter().filter(|&cpu| state(cpu) != Some(0)).collect()
    })
}
