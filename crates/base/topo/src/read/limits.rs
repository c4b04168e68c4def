//! Reads which CPUs are online, and which of them this process may use.

use eaves_result::IdSet;

use super::cgroup;
use super::files::{CPUS, field, non_empty_list, numbered, value};
use crate::machine::Limits;
use crate::root::Root;
use crate::unknown::{FileError, FileErrorKind, Unknowns};

const STATUS: &str = "proc/self/status";

#[derive(Debug, thiserror::Error)]
#[error("found no online CPU in {CPUS}")]
pub struct NoCpus;

pub fn read(root: &Root, unknowns: &mut Unknowns) -> Result<Limits, NoCpus> {
    let directories = numbered(root, CPUS, "cpu").unwrap_or_default();
    let present = non_empty_list(root, &format!("{CPUS}/present")).unwrap_or(directories.clone());
    let online = online(root, &directories, &present, unknowns);
    if online.is_empty() {
        return Err(NoCpus);
    }
    let isolated = unknowns.optional("isolated CPUs", value(root, &format!("{CPUS}/isolated")));
    let cgroup::Cpuset { cpus: cpuset, nodes: cpuset_nodes } = cgroup::cpuset(root, unknowns);

    let status = root.lines(STATUS, |line| line.contains("_allowed_list"));
    let mut from_status = |what, key| {
        let ids =
            status.as_ref().map_err(|error| FileError::io(STATUS, error)).and_then(|status| {
                let list =
                    field(status, key).ok_or(FileError::new(STATUS, FileErrorKind::Missing))?;
                list.parse::<IdSet>().map_err(|_| FileError::new(STATUS, FileErrorKind::Garbled))
            });
        unknowns.optional(what, ids)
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

fn online(root: &Root, directories: &IdSet, present: &IdSet, unknowns: &mut Unknowns) -> IdSet {
    let path = format!("{CPUS}/online");
    let listed = non_empty_list(root, &path).and_then(|cpus| {
        let exists = |cpu| present.contains(cpu) || directories.contains(cpu);
        match present.is_empty() || cpus.iter().all(exists) {
            true => Ok(cpus),
            false => Err(FileError::new(&path, FileErrorKind::Contradictory)),
        }
    });
    unknowns.optional("the list of online CPUs", listed).unwrap_or_else(|| {
        // A CPU that cannot be taken offline has no `online` file.
        let mut state = |cpu| {
            let state = value::<u8>(root, &format!("{CPUS}/cpu{cpu}/online"));
            unknowns.optional("whether a CPU is online", state)
        };
        directories.iter().filter(|&cpu| state(cpu) != Some(0)).collect()
    })
}
