//! The kernel's generic hardware and software events, which have the same code on every processor.

use perf_event_open_sys::bindings as perf;

pub struct Generic {
    /// The spelling of `perf`, followed by others. On a hybrid Arm processor, the last one is the
    /// alias to look up in sysfs.
    pub names: &'static [&'static str],
    pub pmu_type: u32,
    pub config: u32,
    pub description: &'static str,
}

const fn hardware(
    names: &'static [&'static str],
    config: u32,
    description: &'static str,
) -> Generic {
    Generic { names, pmu_type: perf::PERF_TYPE_HARDWARE, config, description }
}

const fn software(
    names: &'static [&'static str],
    config: u32,
    description: &'static str,
) -> Generic {
    Generic { names, pmu_type: perf::PERF_TYPE_SOFTWARE, config, description }
}

#[rustfmt::skip]
pub static GENERIC: &[Generic] = &[
    hardware(&["instructions", "inst_retired"], perf::PERF_COUNT_HW_INSTRUCTIONS, "Retired instructions"),
    hardware(&["cycles", "cpu-cycles", "cpu_cycles"], perf::PERF_COUNT_HW_CPU_CYCLES, "Core cycles"),
    hardware(&["ref-cycles"], perf::PERF_COUNT_HW_REF_CPU_CYCLES, "Cycles of the reference clock"),
    hardware(&["branches", "branch-instructions", "br_retired"], perf::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "Retired branches"),
    hardware(&["branch-misses", "br_mis_pred_retired"], perf::PERF_COUNT_HW_BRANCH_MISSES, "Mispredicted branches"),
    hardware(&["cache-references", "l1d_cache"], perf::PERF_COUNT_HW_CACHE_REFERENCES, "Accesses to a cache; which one depends on the processor"),
    hardware(&["cache-misses", "l1d_cache_refill"], perf::PERF_COUNT_HW_CACHE_MISSES, "Misses in that cache"),
    hardware(&["stalled-cycles-frontend", "stall_frontend"], perf::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "Cycles in which the front end stalled"),
    hardware(&["stalled-cycles-backend", "stall_backend"], perf::PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "Cycles in which the back end stalled"),
    software(&["task-clock"], perf::PERF_COUNT_SW_TASK_CLOCK, "Time on a CPU"),
    software(&["cpu-clock"], perf::PERF_COUNT_SW_CPU_CLOCK, "Time on a CPU, by that CPU's clock"),
    software(&["page-faults", "faults"], perf::PERF_COUNT_SW_PAGE_FAULTS, "Page faults"),
    software(&["minor-faults"], perf::PERF_COUNT_SW_PAGE_FAULTS_MIN, "Page faults that needed no storage"),
    software(&["major-faults"], perf::PERF_COUNT_SW_PAGE_FAULTS_MAJ, "Page faults that waited for storage"),
    software(&["context-switches", "cs"], perf::PERF_COUNT_SW_CONTEXT_SWITCHES, "Context switches"),
    software(&["cpu-migrations"], perf::PERF_COUNT_SW_CPU_MIGRATIONS, "Moves to another CPU"),
    software(&["alignment-faults"], perf::PERF_COUNT_SW_ALIGNMENT_FAULTS, "Unaligned accesses that the kernel carried out"),
    software(&["emulation-faults"], perf::PERF_COUNT_SW_EMULATION_FAULTS, "Instructions that the kernel emulated"),
];

impl Generic {
    pub fn named(name: &str) -> Option<&'static Self> {
        // Names with an underscore are Arm's own, and are resolved through libpfm4 and sysfs.
        let is_named = |known: &&str| !known.contains('_') && known.eq_ignore_ascii_case(name);
        GENERIC.iter().find(|generic| generic.names.iter().any(is_named))
    }

    pub fn is_software(&self) -> bool {
        self.pmu_type == perf::PERF_TYPE_SOFTWARE
    }

    /// Whether the event counts nanoseconds.
    pub fn is_clock(&self) -> bool {
        self.is_software()
            && matches!(self.config, perf::PERF_COUNT_SW_TASK_CLOCK | perf::PERF_COUNT_SW_CPU_CLOCK)
    }

    /// Whether the event happens only in the kernel, and would count 0 in user space.
    pub fn needs_kernel(&self) -> bool {
        self.is_software()
            && matches!(
                self.config,
                perf::PERF_COUNT_SW_CONTEXT_SWITCHES | perf::PERF_COUNT_SW_CPU_MIGRATIONS
            )
    }
}
