//! The portable names that groups are written in, and how each source provides them.

use eaves_ledger::Boundary::{L2, L3, Memory};
use eaves_ledger::Counter::{BytesIn, BytesOut};
use eaves_ledger::Precision::{Double, Single};
use eaves_ledger::Width::{Bits128, Bits256, Bits512, Scalar};
use eaves_ledger::{Counter, Gap, Precision, os};

use crate::pmu::Event;

#[derive(Debug)]
pub struct Quantity {
    pub name: &'static str,
    /// Empty for a plain count.
    pub unit: &'static str,
    pub definition: &'static str,
    pub(crate) os: Option<FromKernel>,
    pub(crate) pmu: Option<Event>,
    /// The counters to add up.
    pub(crate) exact: &'static [Counter],
    /// The kind of unclassified instruction that spoils the sum.
    pub(crate) gap: Option<Gap>,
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
        self.exact(exact, Some(Gap::Accesses))
    }

    const fn new(name: &'static str, unit: &'static str, definition: &'static str) -> Self {
        Self { name, unit, definition, os: None, pmu: None, exact: &[], gap: None }
    }

    const fn os(self, how: FromKernel) -> Self {
        Self { os: Some(how), ..self }
    }

    const fn pmu(self, event: Event) -> Self {
        Self { pmu: Some(event), ..self }
    }

    const fn exact(self, exact: &'static [Counter], gap: Option<Gap>) -> Self {
        Self { exact, gap, ..self }
    }

    const fn arithmetic(self, precision: Precision, exact: &'static [Counter]) -> Self {
        self.exact(
            exact,
            Some(if matches!(precision, Double) { Gap::DoubleFlops } else { Gap::SingleFlops }),
        )
    }
}

macro_rules! flops {
    ($name:literal, $precision:ident, $width:ident, $definition:literal) => {
        Quantity::new($name, "FLOP", $definition)
            .arithmetic($precision, &[Counter::Flops($precision, $width)])
    };
}

macro_rules! instructions {
    ($name:literal, $precision:ident, $width:ident, $definition:literal) => {
        Quantity::new($name, "", $definition)
            .arithmetic($precision, &[Counter::FlopInstructions($precision, $width)])
    };
}

#[rustfmt::skip]
pub static QUANTITIES: &[Quantity] = &[
    Quantity::new("calls", "", "completed calls of the region").os(FromKernel::Calls),
    Quantity::new("seconds", "s", "wall-clock time; a sum has the slowest thread's").os(FromKernel::Seconds),
    Quantity::new("call_seconds", "s", "wall-clock time of all calls; a sum has every thread's").os(FromKernel::CallSeconds),
    Quantity::new("cpu_seconds", "s", "time on a CPU, in user space and in the kernel").os(FromKernel::Usage(&[os::CPU_NANOSECONDS])),
    Quantity::new("page_faults", "", "minor and major page faults").os(FromKernel::Usage(&[os::MINOR_FAULTS, os::MAJOR_FAULTS])),
    Quantity::new("major_faults", "", "page faults that waited for storage").os(FromKernel::Usage(&[os::MAJOR_FAULTS])),
    Quantity::new("context_switches", "", "times that the thread gave up its CPU or lost it")
        .os(FromKernel::Usage(&[os::VOLUNTARY_SWITCHES, os::INVOLUNTARY_SWITCHES])),
    Quantity::new("involuntary_switches", "", "times that the thread lost its CPU to another thread").os(FromKernel::Usage(&[os::INVOLUNTARY_SWITCHES])),
    Quantity::new("migrations", "", "moves to another CPU").os(FromKernel::Migrations),

    Quantity::new("instructions", "", "retired instructions, in user space").pmu(Event::Instructions).exact(&[Counter::Instructions], None),
    Quantity::new("cycles", "", "core cycles, in user space").pmu(Event::Cycles),
    Quantity::new("ref_cycles", "", "cycles of the reference clock, in user space").pmu(Event::ReferenceCycles),
    Quantity::new("branches", "", "retired jumps, calls and returns").pmu(Event::Branches).exact(&[Counter::Branches], Some(Gap::Branches)),
    Quantity::new("branch_misses", "", "mispredicted branches").pmu(Event::BranchMisses),

    Quantity::new("loads", "", "reads of data, explicit and implicit").exact(&[Counter::Loads], Some(Gap::Accesses)),
    Quantity::new("stores", "", "writes of data, explicit and implicit").exact(&[Counter::Stores], Some(Gap::Accesses)),
    Quantity::new("load_bytes", "B", "bytes that loads read").exact(&[Counter::LoadBytes], Some(Gap::Accesses)),
    Quantity::new("store_bytes", "B", "bytes that stores write").exact(&[Counter::StoreBytes], Some(Gap::Accesses)),

    Quantity::new("l1_misses", "", "lines that the L1 data cache had to load").simulated(&[Counter::L1Misses]),
    Quantity::new("l2_requests", "", "lines that L2 was asked for").simulated(&[Counter::L1Misses]),
    Quantity::new("l2_misses", "", "lines that L2 had to load").simulated(&[Counter::L2Misses]),
    Quantity::new("l3_requests", "", "lines that L3 was asked for").simulated(&[Counter::L2Misses]),
    Quantity::new("l3_misses", "", "lines that L3 did not have").simulated(&[Counter::L3Misses]),
    Quantity::new("l2_bytes", "B", "traffic between L1 and L2, both ways").simulated(&[BytesIn(L2), BytesOut(L2)]),
    Quantity::new("l2_load_bytes", "B", "the part of l2_bytes that L1 loads, write-allocates included").simulated(&[BytesIn(L2)]),
    Quantity::new("l2_evict_bytes", "B", "the part of l2_bytes that L1 evicts").simulated(&[BytesOut(L2)]),
    Quantity::new("l3_bytes", "B", "traffic between L2 and the levels beyond it, both ways").simulated(&[BytesIn(L3), BytesOut(L3)]),
    Quantity::new("l3_load_bytes", "B", "the part of l3_bytes that L2 loads").simulated(&[BytesIn(L3)]),
    Quantity::new("l3_evict_bytes", "B", "the part of l3_bytes that L2 evicts; into a victim cache, clean lines too").simulated(&[BytesOut(L3)]),
    Quantity::new("mem_bytes", "B", "traffic with memory, both ways").simulated(&[BytesIn(Memory), BytesOut(Memory)]),
    Quantity::new("mem_read_bytes", "B", "the part of mem_bytes that is read, write-allocates included").simulated(&[BytesIn(Memory)]),
    Quantity::new("mem_write_bytes", "B", "the part of mem_bytes that is written").simulated(&[BytesOut(Memory)]),
    Quantity::new("simulated_l2_bytes", "B", "l2_bytes from the simulation, also where hardware counts it").simulated(&[BytesIn(L2), BytesOut(L2)]),
    Quantity::new("simulated_l3_bytes", "B", "l3_bytes from the simulation, also where hardware counts it").simulated(&[BytesIn(L3), BytesOut(L3)]),
    Quantity::new("simulated_mem_bytes", "B", "mem_bytes from the simulation, also where hardware counts it").simulated(&[BytesIn(Memory), BytesOut(Memory)]),

    Quantity::new("flops_dp", "FLOP", "double-precision operations of every width, x87 included").arithmetic(Double, &[
        Counter::X87, Counter::Flops(Double, Scalar), Counter::Flops(Double, Bits128), Counter::Flops(Double, Bits256), Counter::Flops(Double, Bits512),
    ]),
    Quantity::new("flops_x87", "FLOP", "the part of flops_dp from the x87 unit, whatever the type in the source").arithmetic(Double, &[Counter::X87]),
    flops!("flops_dp_scalar", Double, Scalar, "the part of flops_dp from scalar instructions"),
    flops!("flops_dp_128", Double, Bits128, "the part of flops_dp from 128-bit instructions"),
    flops!("flops_dp_256", Double, Bits256, "the part of flops_dp from 256-bit instructions"),
    flops!("flops_dp_512", Double, Bits512, "the part of flops_dp from 512-bit instructions"),
    instructions!("instructions_dp_scalar", Double, Scalar, "scalar double-precision arithmetic instructions"),
    instructions!("instructions_dp_128", Double, Bits128, "128-bit double-precision arithmetic instructions"),
    instructions!("instructions_dp_256", Double, Bits256, "256-bit double-precision arithmetic instructions"),
    instructions!("instructions_dp_512", Double, Bits512, "512-bit double-precision arithmetic instructions"),

    Quantity::new("flops_sp", "FLOP", "single-precision operations of every width").arithmetic(Single, &[
        Counter::Flops(Single, Scalar), Counter::Flops(Single, Bits128), Counter::Flops(Single, Bits256), Counter::Flops(Single, Bits512),
    ]),
    flops!("flops_sp_scalar", Single, Scalar, "the part of flops_sp from scalar instructions"),
    flops!("flops_sp_128", Single, Bits128, "the part of flops_sp from 128-bit instructions"),
    flops!("flops_sp_256", Single, Bits256, "the part of flops_sp from 256-bit instructions"),
    flops!("flops_sp_512", Single, Bits512, "the part of flops_sp from 512-bit instructions"),
    instructions!("instructions_sp_scalar", Single, Scalar, "scalar single-precision arithmetic instructions"),
    instructions!("instructions_sp_128", Single, Bits128, "128-bit single-precision arithmetic instructions"),
    instructions!("instructions_sp_256", Single, Bits256, "256-bit single-precision arithmetic instructions"),
    instructions!("instructions_sp_512", Single, Bits512, "512-bit single-precision arithmetic instructions"),
];
