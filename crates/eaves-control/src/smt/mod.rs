//! Simultaneous multithreading: its switch, and whether a program gains from it.

mod compare;
mod counts;

use eaves_helper::CPU;
use eaves_topo::Root;

pub use compare::{Comparison, Layout, Run, Summary, Verdict, layouts, turns};
pub use counts::{Counting, Counts};

use crate::sysfs::processor;
use crate::{Refusal, Setting};

/// `on`, `off`, a number of threads, `forceoff`, `notsupported` or `notimplemented`.
pub fn control(root: &Root) -> Option<String> {
    root.text(&format!("{CPU}/smt/control")).ok()
}

/// Why SMT cannot be switched, if so.
pub fn lock(root: &Root) -> Option<Refusal> {
    let (cause, remedy) = match control(root).as_deref() {
        Some("on" | "off") => return None,
        Some(threads) if threads.parse::<u32>().is_ok() => return None,
        Some("forceoff") => ("SMT was forced off until the next boot", "boot without nosmt=force"),
        Some("notsupported") if processor(root).is_virtual => (
            "the hypervisor shows this virtual machine no siblings",
            "`eaves bench smt` finds those that it hides",
        ),
        Some("notsupported") => (
            "this processor has no SMT, or the firmware has turned it off",
            "look in the firmware's settings",
        ),
        _ => ("this kernel cannot switch SMT", "leave the siblings idle with `eaves pin -C cores`"),
    };
    Some(Refusal::new(cause, remedy))
}

/// With warnings.
pub fn setting(root: &Root, on: bool) -> Result<(Setting, Vec<String>), Refusal> {
    lock(root).map_or(Ok(()), Err)?;
    let is_old_cpuset = |line: &str| {
        line.contains(" cgroup ") && line.contains("cpuset") && !line.contains("cpuset_v2_mode")
    };
    let loses_cpus =
        !on && root.lines("proc/mounts", is_old_cpuset).is_ok_and(|lines| !lines.is_empty());
    let warning =
        "cpusets of cgroup version 1 lose the CPUs that go offline, and do not get them back";
    Ok((Setting::Smt { on }, loses_cpus.then(|| warning.into()).into_iter().collect()))
}
