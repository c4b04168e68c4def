//! The portable names that groups are written in, and how each source provides them.

use eaves_energy::Domain;
use eaves_overlap::ACTIVE_SECONDS;
use eaves_pmu::Hardware;
use eaves_shared_counts::Boundary::{L2, L3, Memory};
use eaves_shared_counts::Counter::{BytesIn, BytesOut};
use eaves_shared_counts::Precision::{Double, Single};
use eaves_shared_counts::Width::{Bits128, Bits256, Bits512, Scalar};
use eaves_shared_counts::{Counter, Precision, UnclassifiedKind};
use eaves_sys::os;

/// Something that can be counted, with the same meaning on every processor.
#[derive(Debug)]
pub struct Quantity {
    pub name: &'static str,
    /// The base unit, or an empty string for a plain count.
    pub unit: &'static str,
    pub definition: &'static str,
    pub(crate) os: Option<FromKernel>,
    /// The software event that counts it for a process or a CPU that eaves only watches.
    pub(crate) software_event: Option<&'static str>,
    pub(crate) pmu: Option<FromPmu>,
    /// Whether its total is the mean of the sockets rather than their sum.
    pub is_averaged: bool,
    /// The instrumentation counters whose sum it is.
    pub(crate) exact: &'static [Counter],
    /// The kind of unclassified instruction that makes that sum unavailable.
    pub(crate) gap: Option<UnclassifiedKind>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum FromPmu {
    /// It is computed by the formula of the same name in the processor's event table.
    Table,
    Event(&'static str),
    /// It is read from the energy meter.
    Energy(Domain),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum FromKernel {
    Calls,
    Seconds,
    CallSeconds,
    /// The sum of these positions in an [`os::Usage`].
    Usage(&'static [usize]),
    Migrations,
}

impl Quantity {
    pub fn named(name: &str) -> Option<&'static Self> {
        QUANTITIES.iter().find(|quantity| quantity.name.eq_ignore_ascii_case(name))
    }

    /// The event that a user's own quantity stands for.
    pub(crate) fn event(&self) -> Option<&'static str> {
        match self.pmu? {
            FromPmu::Event(event) => Some(event),
            FromPmu::Table | FromPmu::Energy(_) => None,
        }
    }

    pub fn is_from_kernel(&self) -> bool {
        self.os.is_some()
    }

    /// Whether the processor has events for it, whether or not this user may count them.
    pub fn has_events_on(&self, hardware: &Hardware) -> bool {
        hardware.quantity(self.name).is_ok()
            || matches!(self.pmu, Some(FromPmu::Energy(domain)) if domain.has_event_on(hardware))
    }

    /// Whether the kernel or instrumentation can count it on this architecture.
    pub fn needs_no_counters(&self) -> bool {
        self.is_from_kernel()
            || !self.exact.is_empty() && (eaves_exact::SIMULATES || !self.is_simulated())
    }

    /// Whether `exact` gets it from the cache simulation.
    pub fn is_simulated(&self) -> bool {
        self.exact.iter().any(|counter| counter.is_simulated())
    }

    /// The levels of cache that a simulated machine needs for it.
    pub(crate) fn levels_needed(&self) -> usize {
        let needed = |counter: &Counter| match counter {
            BytesIn(L3) | BytesOut(L3) | Counter::L3Misses => 3,
            BytesIn(L2) | BytesOut(L2) | Counter::L2Misses => 2,
            _ => 1,
        };
        self.exact.iter().map(needed).max().unwrap_or(0)
    }

    const fn simulated(self, exact: &'static [Counter]) -> Self {
        self.exact(exact, Some(UnclassifiedKind::Accesses))
    }

    /// Makes a quantity of an event that the user names. It is leaked, because there are only a
    /// few.
    pub(crate) fn of_event(name: &str, event: &str) -> &'static Self {
        let (name, event) = (&*name.to_owned().leak(), &*event.to_owned().leak());
        Box::leak(Box::new(Self { pmu: Some(FromPmu::Event(event)), ..Self::new(name, "", event) }))
    }

    const fn new(name: &'static str, unit: &'static str, definition: &'static str) -> Self {
        Self {
            name,
            unit,
            definition,
            os: None,
            software_event: None,
            pmu: None,
            is_averaged: false,
            exact: &[],
            gap: None,
        }
    }

    const fn os(self, how: FromKernel) -> Self {
        Self { os: Some(how), ..self }
    }

    const fn software(self, event: &'static str) -> Self {
        Self { software_event: Some(event), ..self }
    }

    const fn pmu(self) -> Self {
        Self { pmu: Some(FromPmu::Table), ..self }
    }

    const fn energy(self, domain: Domain) -> Self {
        Self { pmu: Some(FromPmu::Energy(domain)), ..self }
    }

    const fn averaged(self) -> Self {
        Self { is_averaged: true, ..self }
    }

    const fn exact(self, exact: &'static [Counter], gap: Option<UnclassifiedKind>) -> Self {
        Self { exact, gap, ..self }
    }

    const fn arithmetic(self, precision: Precision, exact: &'static [Counter]) -> Self {
        self.exact(
            exact,
            Some(if matches!(precision, Double) {
                UnclassifiedKind::DoubleFlops
            } else {
                UnclassifiedKind::SingleFlops
            }),
        )
    }
}

macro_rules! flops {
    ($name:literal, $precision:ident, $width:ident, $definition:literal) => {
        Quantity::new($name, "FLOP", $definition)
            .pmu()
            .arithmetic($precision, &[Counter::Flops($precision, $width)])
    };
}

macro_rules! instructions {
    ($name:literal, $precision:ident, $width:ident, $definition:literal) => {
        Quantity::new($name, "", $definition)
            .pmu()
            .arithmetic($precision, &[Counter::FlopInstructions($precision, $width)])
    };
}

/// Every built-in quantity. `calls` and `seconds` come first.
#[rustfmt::skip]
pub static QUANTITIES: &[Quantity] = &[
    Quantity::new("calls", "", "completed calls of the region").os(FromKernel::Calls),
    Quantity::new("seconds", "s", "wall-clock time; the total is that of the slowest thread").os(FromKernel::Seconds),
    Quantity::new(ACTIVE_SECONDS, "s", "wall-clock time; the total is the time during which any thread was in the region").os(FromKernel::Seconds),
    Quantity::new("call_seconds", "s", "wall-clock time of all calls; the total is the sum over the threads").os(FromKernel::CallSeconds),
    Quantity::new("cpu_seconds", "s", "time on a CPU, in user space and in the kernel").software("task-clock").os(FromKernel::Usage(&[os::CPU_NANOSECONDS])),
    Quantity::new("page_faults", "", "minor and major page faults").software("page-faults").os(FromKernel::Usage(&[os::MINOR_FAULTS, os::MAJOR_FAULTS])),
    Quantity::new("major_faults", "", "page faults that required I/O").software("major-faults").os(FromKernel::Usage(&[os::MAJOR_FAULTS])),
    Quantity::new("context_switches", "", "voluntary and involuntary context switches").software("context-switches")
        .os(FromKernel::Usage(&[os::VOLUNTARY_SWITCHES, os::INVOLUNTARY_SWITCHES])),
    Quantity::new("involuntary_switches", "", "context switches in which the thread was preempted").os(FromKernel::Usage(&[os::INVOLUNTARY_SWITCHES])),
    Quantity::new("migrations", "", "migrations of the thread to another CPU").software("cpu-migrations").os(FromKernel::Migrations),

    Quantity::new("instructions", "", "retired instructions, in user space").pmu().exact(&[Counter::Instructions], None),
    Quantity::new("cycles", "", "core cycles, in user space").pmu(),
    Quantity::new("ref_cycles", "", "cycles of the reference clock, in user space").pmu(),
    Quantity::new("branches", "", "retired jumps, calls and returns").pmu().exact(&[Counter::Branches], Some(UnclassifiedKind::Branches)),
    Quantity::new("branch_misses", "", "mispredicted branches").pmu(),

    Quantity::new("loads", "", "data loads, including implicit ones such as those from the stack").pmu().exact(&[Counter::Loads], Some(UnclassifiedKind::Accesses)),
    Quantity::new("stores", "", "data stores, including implicit ones such as those to the stack").pmu().exact(&[Counter::Stores], Some(UnclassifiedKind::Accesses)),
    Quantity::new("load_bytes", "B", "bytes read by loads").exact(&[Counter::LoadBytes], Some(UnclassifiedKind::Accesses)),
    Quantity::new("store_bytes", "B", "bytes written by stores").exact(&[Counter::StoreBytes], Some(UnclassifiedKind::Accesses)),

    Quantity::new("l1_misses", "", "cache lines loaded into the L1 data cache").pmu().simulated(&[Counter::L1Misses]),
    Quantity::new("l2_requests", "", "cache lines requested from L2").pmu().simulated(&[Counter::L1Misses]),
    Quantity::new("l2_misses", "", "cache lines loaded into L2").pmu().simulated(&[Counter::L2Misses]),
    Quantity::new("l3_requests", "", "cache lines requested from L3").pmu().simulated(&[Counter::L2Misses]),
    Quantity::new("l3_misses", "", "cache lines requested from L3 that missed").pmu().simulated(&[Counter::L3Misses]),
    Quantity::new("l2_bytes", "B", "traffic between L1 and L2, in both directions").pmu().simulated(&[BytesIn(L2), BytesOut(L2)]),
    Quantity::new("l2_load_bytes", "B", "the part of l2_bytes that L1 loads, write-allocates included").pmu().simulated(&[BytesIn(L2)]),
    Quantity::new("l2_evict_bytes", "B", "the part of l2_bytes that L1 evicts").pmu().simulated(&[BytesOut(L2)]),
    Quantity::new("l3_bytes", "B", "traffic between L2 and the levels beyond it, in both directions").pmu().simulated(&[BytesIn(L3), BytesOut(L3)]),
    Quantity::new("l3_load_bytes", "B", "the part of l3_bytes that L2 loads").pmu().simulated(&[BytesIn(L3)]),
    Quantity::new("l3_evict_bytes", "B", "the part of l3_bytes that L2 evicts, including clean lines if L3 is a victim cache").pmu().simulated(&[BytesOut(L3)]),
    Quantity::new("mem_bytes", "B", "traffic with memory, in both directions").pmu().simulated(&[BytesIn(Memory), BytesOut(Memory)]),
    Quantity::new("mem_read_bytes", "B", "the part of mem_bytes that is read, write-allocates included").pmu().simulated(&[BytesIn(Memory)]),
    Quantity::new("mem_write_bytes", "B", "the part of mem_bytes that is written").pmu().simulated(&[BytesOut(Memory)]),
    Quantity::new("simulated_l2_bytes", "B", "l2_bytes from the cache simulation, even where hardware counters are available").simulated(&[BytesIn(L2), BytesOut(L2)]),
    Quantity::new("simulated_l3_bytes", "B", "l3_bytes from the cache simulation, even where hardware counters are available").simulated(&[BytesIn(L3), BytesOut(L3)]),
    Quantity::new("simulated_mem_bytes", "B", "mem_bytes from the cache simulation, even where hardware counters are available").simulated(&[BytesIn(Memory), BytesOut(Memory)]),

    Quantity::new("flops_dp", "FLOP", "double-precision operations of every width, x87 included").pmu().arithmetic(Double, &[
        Counter::X87, Counter::Flops(Double, Scalar), Counter::Flops(Double, Bits128), Counter::Flops(Double, Bits256), Counter::Flops(Double, Bits512),
    ]),
    Quantity::new("flops_x87", "FLOP", "the part of flops_dp from the x87 unit, whatever the type in the source").arithmetic(Double, &[Counter::X87]),
    flops!("flops_dp_scalar", Double, Scalar, "the part of flops_dp from scalar instructions"),
    flops!("flops_dp_128", Double, Bits128, "the part of flops_dp from 128-bit instructions"),
    flops!("flops_dp_256", Double, Bits256, "the part of flops_dp from 256-bit instructions"),
    flops!("flops_dp_512", Double, Bits512, "the part of flops_dp from 512-bit instructions"),
    Quantity::new("instructions_dp", "", "double-precision arithmetic instructions of every width, x87 included").pmu().arithmetic(Double, &[
        Counter::X87, Counter::FlopInstructions(Double, Scalar), Counter::FlopInstructions(Double, Bits128), Counter::FlopInstructions(Double, Bits256), Counter::FlopInstructions(Double, Bits512),
    ]),
    instructions!("instructions_dp_scalar", Double, Scalar, "scalar double-precision arithmetic instructions"),
    instructions!("instructions_dp_128", Double, Bits128, "128-bit double-precision arithmetic instructions"),
    instructions!("instructions_dp_256", Double, Bits256, "256-bit double-precision arithmetic instructions"),
    instructions!("instructions_dp_512", Double, Bits512, "512-bit double-precision arithmetic instructions"),

    Quantity::new("flops_sp", "FLOP", "single-precision operations of every width").pmu().arithmetic(Single, &[
        Counter::Flops(Single, Scalar), Counter::Flops(Single, Bits128), Counter::Flops(Single, Bits256), Counter::Flops(Single, Bits512),
    ]),
    flops!("flops_sp_scalar", Single, Scalar, "the part of flops_sp from scalar instructions"),
    flops!("flops_sp_128", Single, Bits128, "the part of flops_sp from 128-bit instructions"),
    flops!("flops_sp_256", Single, Bits256, "the part of flops_sp from 256-bit instructions"),
    flops!("flops_sp_512", Single, Bits512, "the part of flops_sp from 512-bit instructions"),
    Quantity::new("instructions_sp", "", "single-precision arithmetic instructions of every width").pmu().arithmetic(Single, &[
        Counter::FlopInstructions(Single, Scalar), Counter::FlopInstructions(Single, Bits128), Counter::FlopInstructions(Single, Bits256), Counter::FlopInstructions(Single, Bits512),
    ]),
    instructions!("instructions_sp_scalar", Single, Scalar, "scalar single-precision arithmetic instructions"),
    instructions!("instructions_sp_128", Single, Bits128, "128-bit single-precision arithmetic instructions"),
    instructions!("instructions_sp_256", Single, Bits256, "256-bit single-precision arithmetic instructions"),
    instructions!("instructions_sp_512", Single, Bits512, "512-bit single-precision arithmetic instructions"),

    Quantity::new("icache_accesses", "", "accesses to the L1 instruction cache").pmu(),
    Quantity::new("icache_misses", "", "misses in the L1 instruction cache").pmu(),
    Quantity::new("icache_stall_cycles", "", "cycles in which instruction fetch stalled on the instruction cache").pmu(),
    Quantity::new("dtlb_walks", "", "page walks for data, after a miss in every TLB").pmu(),
    Quantity::new("dtlb_walk_cycles", "", "cycles spent in page walks for data").pmu(),
    Quantity::new("itlb_walks", "", "page walks for instructions").pmu(),
    Quantity::new("itlb_walk_cycles", "", "cycles spent in page walks for instructions").pmu(),
    Quantity::new("divides", "", "divisions and square roots").pmu(),
    Quantity::new("divide_cycles", "", "cycles in which the divider was busy").pmu(),
    Quantity::new("fp_assists", "", "floating-point operations that needed a microcode assist, for example for a denormal number").pmu(),
    Quantity::new("numa_local_bytes", "B", "bytes read from the memory of the thread's own NUMA node").pmu(),
    Quantity::new("numa_remote_bytes", "B", "bytes read from another node's memory").pmu(),

    Quantity::new("slots", "", "pipeline slots: cycles times the core's issue width").pmu(),
    Quantity::new("slots_retiring", "", "the slots whose operations retired").pmu(),
    Quantity::new("slots_bad_speculation", "", "the slots wasted on mis-speculated operations").pmu(),
    Quantity::new("slots_frontend", "", "the slots that the front end left empty").pmu(),
    Quantity::new("slots_backend", "", "the slots in which the back end could not accept an operation").pmu(),
    Quantity::new("slots_heavy", "", "the part of slots_retiring from microcode and other long instructions").pmu(),
    Quantity::new("slots_mispredicts", "", "the part of slots_bad_speculation due to mispredicted branches").pmu(),
    Quantity::new("slots_fetch_latency", "", "the part of slots_frontend in which the front end delivered no operations").pmu(),
    Quantity::new("slots_memory", "", "the part of slots_backend that waited for caches or memory").pmu(),

    Quantity::new("link_bytes", "B", "data that a socket sent to other sockets").pmu(),
    Quantity::new("uncore_cycles", "", "cycles of a socket's L3 and interconnect; the total is the mean over the sockets").pmu().averaged(),
    Quantity::new("energy_package", "J", "energy used by a processor socket").energy(Domain::Package),
    Quantity::new("energy_cores", "J", "the part of energy_package that the cores used").energy(Domain::Cores),
    Quantity::new("energy_dram", "J", "energy used by a socket's memory").energy(Domain::Dram),
];
