//! A thin wrapper around `perf_event_open` and its file descriptors.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, RawFd};

use eaves_result::Problem;
use eaves_shared_counts::events::{MAX_SET_EVENTS, fill_from_read};
use perf_event_open_sys::bindings as perf;

use crate::event::EventCode;
use crate::refusal::{OpenAttempt, paranoid_level};

/// What a set of events counts.
#[derive(Debug, Clone, Copy)]
pub enum Target<'a> {
    /// One thread, by id. The id 0 means the calling thread.
    Thread(u32),
    /// One thread that uses markers, and so may read its counters in user space.
    MarkedThread(u32),
    /// A thread together with the threads and processes that it starts later, as one sum.
    ProcessTree(u32),
    /// Everything that runs on a CPU.
    Cpu(u32),
    /// Everything that a cgroup, given by its directory, runs on a CPU.
    Cgroup(BorrowedFd<'a>, u32),
}

/// The moment at which counting starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Start {
    /// Counting starts when the counters are enabled.
    Later,
    AtExec,
}

impl Target<'_> {
    pub(crate) fn cpu(self) -> Option<u32> {
        match self {
            Self::Cpu(cpu) | Self::Cgroup(_, cpu) => Some(cpu),
            Self::Thread(_) | Self::MarkedThread(_) | Self::ProcessTree(_) => None,
        }
    }
}

/// A perf event group, which the kernel schedules as a unit. It stays readable after its thread
/// ends.
#[derive(Default)]
pub(crate) struct Group {
    /// The events' descriptors, with the group leader first.
    members: Vec<File>,
}

/// The reading of a group that has only one event.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Reading {
    pub enabled_ns: u64,
    /// The part of the enabled time in which the event had no counter.
    pub waiting_ns: u64,
    pub count: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub target: Target<'a>,
    pub start: Start,
    pub pinned: bool,
    pub user_reads: bool,
}

impl<'a> Options<'a> {
    pub fn of(target: Target<'a>) -> Self {
        Self { target, start: Start::Later, pinned: false, user_reads: false }
    }
}

impl Group {
    pub fn open(
        codes: impl IntoIterator<Item = EventCode>,
        options: Options<'_>,
    ) -> Result<Self, Problem> {
        let mut group = Self::default();
        for code in codes {
            group.add(code, options).map_err(|error| {
                // The events have already opened on a CPU, so ENOENT concerns the cgroup.
                if let (Target::Cgroup(..), Some(libc::ENOENT)) =
                    (options.target, error.raw_os_error())
                {
                    return crate::refusal::no_cgroup_controller();
                }
                let attempt = OpenAttempt {
                    machine_wide: options.target.cpu().is_some(),
                    kernel_mode: !code.exclude_kernel,
                    foreign_task: matches!(
                        options.target,
                        Target::Thread(1..) | Target::MarkedThread(1..) | Target::ProcessTree(1..)
                    ),
                };
                crate::refusal::explain(&error, attempt, paranoid_level())
            })?;
        }
        Ok(group)
    }

    fn add(&mut self, code: EventCode, options: Options<'_>) -> io::Result<()> {
        let mut attributes = perf::perf_event_attr::default();
        attributes.size = size_of_val(&attributes) as u32;
        attributes.type_ = code.pmu_type;
        [attributes.config, attributes.config1, attributes.config2] = code.config;
        attributes.read_format = (perf::PERF_FORMAT_GROUP
            | perf::PERF_FORMAT_TOTAL_TIME_ENABLED
            | perf::PERF_FORMAT_TOTAL_TIME_RUNNING)
            .into();
        attributes.set_exclude_user(code.exclude_user.into());
        attributes.set_exclude_kernel(code.exclude_kernel.into());
        // A PMU that cannot exclude any privilege level refuses this bit too.
        attributes.set_exclude_hv((code.exclude_user || code.exclude_kernel).into());
        attributes.set_inherit(matches!(options.target, Target::ProcessTree(_)).into());
        if self.members.is_empty() {
            attributes.set_disabled(1);
            attributes.set_enable_on_exec((options.start == Start::AtExec).into());
            attributes.set_pinned(options.pinned.into());
        }
        if cfg!(target_arch = "aarch64") && options.user_reads {
            // This bit requests user-space access; see Linux's Documentation/arch/arm64/perf.rst.
            attributes.config1 |= 1 << 1;
        }
        let (task, flags) = match options.target {
            Target::Thread(tid) | Target::MarkedThread(tid) | Target::ProcessTree(tid) => {
                (tid as i32, 0)
            }
            Target::Cpu(_) => (-1, 0),
            Target::Cgroup(directory, _) => (directory.as_raw_fd(), perf::PERF_FLAG_PID_CGROUP),
        };
        let cpu = options.target.cpu().map_or(-1, |cpu| cpu as i32);
        let (leader, flags) = (self.leader(), (flags | perf::PERF_FLAG_FD_CLOEXEC).into());
        // SAFETY: The attributes are initialised and state their own size. The call returns a new
        // descriptor, which nothing else owns.
        unsafe {
            match perf_event_open_sys::perf_event_open(
                &raw mut attributes,
                task,
                cpu,
                leader,
                flags,
            ) {
                ..0 => return Err(io::Error::last_os_error()),
                descriptor => self.members.push(File::from_raw_fd(descriptor)),
            }
        }
        Ok(())
    }

    fn leader(&self) -> RawFd {
        self.members.first().map_or(-1, File::as_raw_fd)
    }

    pub fn enable(&self) -> Result<(), Problem> {
        // SAFETY: This ioctl takes no pointer, and the leader is a perf descriptor.
        match unsafe { perf_event_open_sys::ioctls::ENABLE(self.leader(), 0) } {
            0.. => Ok(()),
            _ => Err(crate::refusal::explain(
                &io::Error::last_os_error(),
                OpenAttempt::default(),
                None,
            )),
        }
    }

    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.members.iter().map(File::as_raw_fd)
    }

    pub fn read_single(&self) -> Option<Reading> {
        let mut slots = [0; 3];
        self.read(&mut slots).ok()?;
        let [enabled_ns, waiting_ns, count] = slots;
        Some(Reading { enabled_ns, waiting_ns, count })
    }

    /// Reads the group into the slots of its set: the time enabled, the time waiting, then the
    /// counts.
    pub fn read(&self, slots: &mut [u64]) -> Result<(), Problem> {
        let mut words = [[0u8; 8]; 3 + MAX_SET_EVENTS];
        // The read fails with ECHILD while an inherited copy of the group is created or destroyed.
        let attempt = |_| match self.members.first()?.read(words.as_flattened_mut()) {
            Err(error) if error.raw_os_error() == Some(libc::ECHILD) => {
                std::thread::sleep(std::time::Duration::from_millis(1));
                None
            }
            read => Some(read.unwrap_or(0)),
        };
        let bytes = (0..100).find_map(attempt).unwrap_or(0);
        fill_from_read(&words.map(u64::from_ne_bytes)[..bytes / 8], slots)
            .ok_or_else(crate::refusal::unreadable)
    }
}
