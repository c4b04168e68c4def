//! Which events this user can count on this machine, and why not the others.

use std::fs;
use std::io;
use std::path::Path;

use super::events::{Event, EventGroup, Options};
use crate::cause::Cause;

const DEVICES: &str = "/sys/bus/event_source/devices";

#[derive(Debug, Clone, Default)]
pub struct Support {
    /// The events that were asked about and cannot be had. The others fit one group.
    pub refused: Vec<(Event, &'static Cause)>,
    /// There is a PMU for each kind of core, and generic events count on one kind only.
    pub hybrid: bool,
}

impl Support {
    pub fn refusal(&self, event: Event) -> Option<&'static Cause> {
        self.refused.iter().find(|(refused, _)| *refused == event).map(|&(_, cause)| cause)
    }
}

/// Whether markers may read counters without a system call, where the kernel says, and the command
/// that allows it.
pub fn user_read_setting() -> (Option<bool>, &'static str) {
    let (path, command) = match cfg!(target_arch = "aarch64") {
        true => ("/proc/sys/kernel/perf_user_access", "sudo sysctl kernel.perf_user_access=1"),
        false => (
            "/sys/bus/event_source/devices/cpu/rdpmc",
            "echo 1 | sudo tee /sys/bus/event_source/devices/cpu/rdpmc",
        ),
    };
    (fs::read_to_string(path).ok().map(|setting| setting.trim() != "0"), command)
}

pub(super) fn paranoid_level() -> Option<i32> {
    fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?.trim().parse().ok()
}

/// `None` where sysfs does not say.
fn core_pmus() -> Option<usize> {
    let is_core = |device: &Path| device.ends_with("cpu") || device.join("cpus").exists();
    Some(
        Path::new(DEVICES)
            .read_dir()
            .ok()?
            .flatten()
            .filter(|device| is_core(&device.path()))
            .count(),
    )
}

/// Asks the kernel, by opening the events on this thread.
pub fn probe(events: &[Event]) -> Support {
    let (mut group, pmus) = (EventGroup::default(), core_pmus());
    let mut refusal = |event| {
        Some((
            event,
            explain(&group.add(event, 0, Options::default()).err()?, pmus, paranoid_level()),
        ))
    };
    Support {
        refused: events.iter().filter_map(|&event| refusal(event)).collect(),
        hybrid: pmus > Some(1),
    }
}

pub(super) fn explain(
    error: &io::Error,
    core_pmus: Option<usize>,
    paranoid: Option<i32>,
) -> &'static Cause {
    match (error.raw_os_error().unwrap_or(0), paranoid) {
        _ if core_pmus == Some(0) => Cause::new(
            "this machine shows no hardware counters, as is usual in a virtual machine",
            "run on bare metal, or in a VM with a virtual PMU",
        ),
        (libc::EACCES | libc::EPERM, Some(level @ 3..)) => Cause::new(
            format!(
                "kernel.perf_event_paranoid is {level}, which keeps hardware counters from normal users"
            ),
            "sudo sysctl kernel.perf_event_paranoid=2",
        ),
        (libc::EACCES | libc::EPERM | libc::ENOSYS, _) => Cause::new(
            "perf_event_open is forbidden here, by a container's seccomp filter or a security module",
            "start the container with --cap-add PERFMON",
        ),
        (libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV, _) => {
            Cause::new("the kernel has no such event for this CPU", "try a newer kernel")
        }
        (libc::EINVAL | libc::ENOSPC, _) => Cause::new(
            "this CPU lacks the event, or has too few counters for all these events at once",
            "count fewer groups in one run",
        ),
        (libc::EMFILE | libc::ENFILE, _) => Cause::new(
            "eaves ran out of descriptors, of which each thread takes one per event",
            "raise `ulimit -Hn`, or use --totals",
        ),
        _ => Cause::new(format!("the kernel refused the event: {error}"), "run `eaves doctor`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_gets_the_remedy_that_would_work() {
        let remedy = |errno, pmus, level| {
            &*explain(&io::Error::from_raw_os_error(errno), pmus, level).remedy
        };
        assert!(remedy(libc::EACCES, Some(1), Some(3)).contains("paranoid=2"));
        assert!(remedy(libc::EPERM, Some(1), Some(2)).contains("PERFMON"));
        // Lowering the level would not make counters appear.
        assert!(remedy(libc::EACCES, Some(0), Some(3)).contains("bare metal"));
    }
}
