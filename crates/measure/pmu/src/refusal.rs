//! The causes and remedies that explain why an event cannot be counted.

use std::io;

use eaves_result::Problem;

/// The properties of a `perf_event_open` call that decide which permissions it needs.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct OpenAttempt {
    /// Whether it counts a whole CPU or socket, and not one task.
    pub machine_wide: bool,
    pub kernel_mode: bool,
    pub foreign_task: bool,
}

pub(crate) fn paranoid_level() -> Option<i32> {
    std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?.trim().parse().ok()
}

pub(crate) fn no_counters() -> Problem {
    Problem::new(
        "this machine shows no hardware counters, as is usual in a virtual machine",
        "run on bare metal, or in a VM with a virtual PMU",
    )
}

/// Explains an uncore PMU that has no directory in sysfs.
pub(crate) fn no_uncore_pmu(family: &str, is_virtual: bool) -> Problem {
    let remedy = match family {
        _ if is_virtual => "run on bare metal: hypervisors hide these counters from their guests",
        "power" => "sudo modprobe rapl",
        _ if family.starts_with("uncore") => "sudo modprobe intel-uncore",
        _ if family.starts_with("amd") => "sudo modprobe amd-uncore",
        _ if family.starts_with("nvidia") => "sudo modprobe nvidia_cspmu",
        _ => "load its driver; `eaves list events` shows what is there",
    };
    Problem::new(format!("the kernel shows no PMU {family:?}"), remedy)
}

/// Explains an error of `perf_event_open`.
pub(crate) fn explain(error: &io::Error, attempt: OpenAttempt, paranoid: Option<i32>) -> Problem {
    let (allowing, kept) = match attempt {
        OpenAttempt { machine_wide: true, .. } => (0, "the counters of whole CPUs and sockets"),
        OpenAttempt { kernel_mode: true, .. } => (1, "counts of what happens in the kernel"),
        OpenAttempt { .. } => (2, "hardware counters"),
    };
    match (error.raw_os_error().unwrap_or(0), paranoid) {
        (libc::EACCES, Some(level)) if level > allowing => Problem::new(
            format!("kernel.perf_event_paranoid is {level}, which keeps {kept} from normal users"),
            format!("sudo sysctl kernel.perf_event_paranoid={allowing}"),
        ),
        (libc::EACCES, _) if attempt.foreign_task => Problem::new(
            "the process is another user's, or it has disabled tracing",
            "run eaves with sudo",
        ),
        (libc::ENOSYS, None) => Problem::new(
            "this kernel was built without perf events",
            "boot a kernel that has CONFIG_PERF_EVENTS",
        ),
        (libc::EACCES | libc::EPERM | libc::ENOSYS, _) => Problem::new(
            "perf_event_open is forbidden here, by a container's seccomp filter or a security module",
            "start the container with --cap-add PERFMON",
        ),
        (libc::ENODEV, _) if attempt.machine_wide => Problem::new(
            "the CPU is offline, or lacks the event",
            "choose CPUs from `eaves cpus N`",
        ),
        (libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV, _) => Problem::new(
            "the kernel has no such event for this CPU",
            "`eaves list events` shows those that it has",
        ),
        (libc::EINVAL | libc::ENOSPC | libc::E2BIG, _) => Problem::new(
            "the kernel rejects the event or one of its options for this CPU",
            "`eaves list events` shows those that it has",
        ),
        (libc::EBUSY, _) => Problem::new(
            "another program has exclusive use of the counters",
            "end it; `sudo ls -l /proc/*/fd | grep -c perf_event` tells whether any are left",
        ),
        (libc::EMFILE, _) => Problem::new(
            "eaves ran out of descriptors; each thread or CPU needs one file descriptor per event",
            "sudo prlimit --nofile=1048576 --pid $$",
        ),
        (libc::ENFILE, _) => {
            Problem::new("the system ran out of open files", "sudo sysctl fs.file-max=10000000")
        }
        (libc::ESRCH, _) => {
            Problem::new("the thread had ended before it could be counted", "measure again")
        }
        (libc::EBADF, _) if attempt.machine_wide => Problem::new(
            "the directory is not a cgroup with the perf_event controller",
            "name one under `findmnt -t cgroup2`",
        ),
        _ => Problem::new(format!("the kernel refused the event: {error}"), "run `eaves doctor`"),
    }
}

pub(crate) fn no_cgroup_controller() -> Problem {
    Problem::new(
        "the perf_event controller is not active in this cgroup",
        "name one under `findmnt -t cgroup -O perf_event`; with cgroup2 alone, enable any controller in the root's cgroup.subtree_control",
    )
}

pub(crate) fn unreadable() -> Problem {
    Problem::new(
        "its events lost their counters to another user of them",
        "sudo sysctl kernel.nmi_watchdog=0",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_gets_the_remedy_that_would_work() {
        let own = OpenAttempt::default();
        let kernel = OpenAttempt { kernel_mode: true, ..own };
        let cpu = OpenAttempt { machine_wide: true, ..kernel };
        let foreign = OpenAttempt { foreign_task: true, ..own };
        for (errno, attempt, level, remedy) in [
            (libc::EACCES, own, Some(3), "paranoid=2"),
            (libc::EACCES, kernel, Some(4), "paranoid=1"),
            (libc::EACCES, cpu, Some(1), "paranoid=0"),
            (libc::EACCES, foreign, Some(2), "with sudo"),
            (libc::EACCES, cpu, Some(-1), "PERFMON"),
            // The paranoid level causes EACCES and not EPERM, so lowering it would not help here.
            (libc::EPERM, own, Some(3), "PERFMON"),
            (libc::ENOSYS, own, None, "CONFIG_PERF_EVENTS"),
            (libc::EMFILE, own, Some(2), "--nofile"),
        ] {
            let refusal = explain(&io::Error::from_raw_os_error(errno), attempt, level);
            assert!(refusal.remedy.contains(remedy), "{errno} {attempt:?} {level:?}: {refusal}");
        }
    }
}
