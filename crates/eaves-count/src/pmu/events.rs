//! Opening and reading one thread's group of events. This makes the calls and decides nothing.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use eaves_ledger::{MAX_PMU_EVENTS, broker};
use perf_event_open_sys::bindings as perf;

/// The kernel's generic events, which mean about the same on every CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Instructions,
    Cycles,
    ReferenceCycles,
    Branches,
    BranchMisses,
    /// Counts nothing and takes no counter. Its time enabled is the CPU time of what it follows.
    Dummy,
}

impl Event {
    fn type_and_config(self) -> (u32, u32) {
        let hardware = |config| (perf::PERF_TYPE_HARDWARE, config);
        match self {
            Self::Instructions => hardware(perf::PERF_COUNT_HW_INSTRUCTIONS),
            Self::Cycles => hardware(perf::PERF_COUNT_HW_CPU_CYCLES),
            Self::ReferenceCycles => hardware(perf::PERF_COUNT_HW_REF_CPU_CYCLES),
            Self::Branches => hardware(perf::PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
            Self::BranchMisses => hardware(perf::PERF_COUNT_HW_BRANCH_MISSES),
            Self::Dummy => (perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_DUMMY),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Options {
    pub start_at_exec: bool,
    /// Count every later thread and child too, in one sum. Such events cannot be mapped.
    pub inherit: bool,
    pub user_reads: bool,
}

/// In the order of `Slots::pmu_range`.
pub(crate) type Counts = [u64; 2 + MAX_PMU_EVENTS];

/// Events that the kernel schedules together. They stay readable after the thread has ended.
#[derive(Default)]
pub(crate) struct EventGroup {
    /// The leader first.
    members: Vec<File>,
}

impl EventGroup {
    pub fn open(events: &[Event], tid: u32, options: Options) -> io::Result<Self> {
        let mut group = Self::default();
        events.iter().try_for_each(|&event| group.add(event, tid, options))?;
        if !options.start_at_exec {
            // SAFETY: an ioctl without a pointer, on a perf descriptor.
            if unsafe { perf_event_open_sys::ioctls::ENABLE(group.leader(), 0) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(group)
    }

    fn leader(&self) -> RawFd {
        self.members.first().map_or(-1, File::as_raw_fd)
    }

    /// Thread 0 is the calling one. The group does not count until its leader is enabled.
    pub fn add(&mut self, event: Event, tid: u32, options: Options) -> io::Result<()> {
        let mut attributes = perf::perf_event_attr::default();
        attributes.size = size_of_val(&attributes) as u32;
        let (kind, config) = event.type_and_config();
        (attributes.type_, attributes.config) = (kind, config.into());
        attributes.read_format = (perf::PERF_FORMAT_GROUP
            | perf::PERF_FORMAT_TOTAL_TIME_ENABLED
            | perf::PERF_FORMAT_TOTAL_TIME_RUNNING)
            .into();
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes.set_inherit(options.inherit.into());
        if self.members.is_empty() {
            attributes.set_disabled(1);
            attributes.set_enable_on_exec(options.start_at_exec.into());
        }
        if cfg!(target_arch = "aarch64") && options.user_reads {
            // See Documentation/arch/arm64/perf.rst.
            attributes.config1 = 1 << 1;
        }
        let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are initialised and state their own size. A new descriptor is ours.
        unsafe {
            match perf_event_open_sys::perf_event_open(
                &raw mut attributes,
                tid as i32,
                -1,
                self.leader(),
                flags,
            ) {
                ..0 => return Err(io::Error::last_os_error()),
                descriptor => self.members.push(File::from_raw_fd(descriptor)),
            }
        }
        Ok(())
    }

    pub fn descriptors(&self) -> Vec<RawFd> {
        self.members.iter().map(File::as_raw_fd).collect()
    }

    pub fn read(&self) -> io::Result<Counts> {
        let mut words = [[0u8; 8]; 3 + MAX_PMU_EVENTS];
        let bytes =
            self.members.first().ok_or(io::ErrorKind::NotFound)?.read(words.as_flattened_mut())?;
        let counts =
            broker::counts_in(&words.map(u64::from_ne_bytes)[..bytes / 8], self.members.len());
        counts.ok_or_else(|| io::Error::other("the kernel returned an incomplete group"))
    }
}
