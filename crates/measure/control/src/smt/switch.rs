//! The kernel's SMT switch: its state, and whether it can safely be used.

use eaves_access::platform::processor;
use eaves_helper::{CPU, Setting};
use eaves_result::Problem;
use eaves_topo::{IdSet, Root};

/// The state of the switch: `on`, `off`, a number of threads, `forceoff`, `notsupported` or
/// `notimplemented`.
pub fn control(root: &Root) -> Option<String> {
    root.text(&format!("{CPU}/smt/control")).ok()
}

/// Returns `None` if SMT can be switched.
pub fn why_not_switchable(root: &Root) -> Option<Problem> {
    let (cause, remedy) = match control(root).as_deref() {
        Some("on" | "off") => return None,
        Some(threads) if threads.parse::<u32>().is_ok() => return None,
        Some("forceoff") => ("SMT was forced off until the next boot", "boot without nosmt=force"),
        Some("notsupported") if processor(root).is_virtual => (
            "the hypervisor exposes no SMT siblings to this virtual machine",
            "`eaves bench smt` finds hidden siblings",
        ),
        Some("notsupported") => (
            "this processor has no SMT, or the firmware has turned it off",
            "look in the firmware's settings",
        ),
        _ => ("this kernel cannot switch SMT", "leave the siblings idle with `eaves pin -C cores`"),
    };
    Some(Problem::new(cause, remedy))
}

/// The setting that switches SMT, if that is possible and can be undone.
pub fn setting(root: &Root, on: bool) -> Result<Setting, Problem> {
    why_not_switchable(root).map_or(Ok(()), Err)?;
    match cpuset_with_siblings(root).filter(|_| !on) {
        Some(cpuset) => Err(Problem::new(
            format!(
                "the cpuset /{cpuset} uses cgroup v1, so the kernel would never give its siblings back"
            ),
            "leave the siblings idle with `eaves pin -C cores`, or mount the cpusets with cpuset_v2_mode",
        )),
        None => Ok(Setting::Smt { on }),
    }
}

/// Finds a cgroup v1 cpuset that would lose CPUs permanently. Only the children of the root cpuset
/// are checked: the root follows the online CPUs, and deeper ones hold only CPUs of their parents.
fn cpuset_with_siblings(root: &Root) -> Option<String> {
    let is_old_cpuset = |line: &str| {
        line.contains(" cgroup ") && line.contains("cpuset") && !line.contains("cpuset_v2_mode")
    };
    let mounts = root.lines("proc/mounts", is_old_cpuset).ok()?;
    let mount = mounts.split_whitespace().nth(1)?.trim_matches('/');
    let is_sibling = |cpu: u32| {
        let core = root.value::<IdSet>(&format!("{CPU}/cpu{cpu}/topology/thread_siblings_list"));
        core.is_some_and(|core| core.first() != Some(cpu))
    };
    let mut cpusets =
        root.list(mount, |_| true).ok()?.into_iter().map(|name| format!("{mount}/{name}"));
    cpusets.find(|cpuset| {
        let cpus = ["cpuset.cpus", "cpus"]
            .iter()
            .find_map(|name| root.value::<IdSet>(&format!("{cpuset}/{name}")));
        cpus.is_some_and(|cpus| cpus.iter().any(is_sibling))
    })
}

#[cfg(test)]
mod tests {
    use eaves_testkit::machine_tree::SMALL;

    use super::*;

    #[test]
    fn smt_stays_on_where_a_cpuset_would_lose_cpus_for_good() {
        let refusal = |options: &str, cpus, on| {
            let tree = SMALL.tree().with(&[
                (&format!("{CPU}/smt/control"), "on"),
                (&format!("{CPU}/cpu0/topology/thread_siblings_list"), "0,8"),
                (&format!("{CPU}/cpu8/topology/thread_siblings_list"), "0,8"),
                ("proc/mounts", &format!("cgroup /cg cgroup rw,{options} 0 0")),
                ("cg/cpuset.cpus", "0-15"),
                ("cg/docker/cpuset.cpus", cpus),
            ]);
            let directory = tree.directory();
            setting(&Root::open(&directory).unwrap(), on).err().map(|refusal| refusal.to_string())
        };
        assert!(refusal("cpuset", "0,8", false).unwrap().contains("/cg/docker"));
        assert_eq!(refusal("cpuset", "0,8", true), None);
        assert_eq!(refusal("cpuset", "0", false), None);
        assert_eq!(refusal("cpuset,cpuset_v2_mode", "0,8", false), None);
    }
}
