//! Defines LIKWID's usual groups, with the metric names that scripts look for. Each is defined once
//! for all processors, in terms of eaves's quantities.

use super::{Counter, EventSet};

const NAMES: [&str; 24] = [
    "BRANCH",
    "CACHE",
    "CLOCK",
    "CPI",
    "DATA",
    "DIVIDE",
    "ENERGY",
    "FLOPS_AVX",
    "FLOPS_DP",
    "FLOPS_SP",
    "ICACHE",
    "L2",
    "L2CACHE",
    "L3",
    "L3CACHE",
    "MEM",
    "MEM_DP",
    "MEM_SP",
    "NUMA",
    "TLB",
    "TLB_DATA",
    "TLB_INSTR",
    "TMA",
    "UPI",
];
const FIXED: [(&str, &str); 3] = [
    ("INSTR_RETIRED_ANY", "FIXC0"),
    ("CPU_CLK_UNHALTED_CORE", "FIXC1"),
    ("CPU_CLK_UNHALTED_REF", "FIXC2"),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    NAMES.into_iter()
}

/// Adds the events of the fixed counters that the set does not use yet.
pub fn add_fixed_counters(set: &mut EventSet) {
    for (event, counter) in FIXED {
        if !set.counters.iter().any(|it| it.register().eq_ignore_ascii_case(counter)) {
            let (event, counter) = (event.into(), counter.into());
            set.counters.push(Counter { event, counter, is_incidental: true });
        }
    }
}

struct Builder {
    set: EventSet,
}

struct EnergyDomain {
    /// The domain's name within its event, `PWR_NAME_ENERGY`.
    name: &'static str,
    counter: &'static str,
    /// What follows `Energy` and `Power` in the names of its metrics.
    label: &'static str,
}

impl Builder {
    /// Adds events that are central to the group, and so justify instrumenting the program.
    fn needs(&mut self, events: &str) -> &mut Self {
        self.events(events, false)
    }

    /// Adds events that are counted only where that needs no further instrumentation.
    fn also(&mut self, events: &str) -> &mut Self {
        self.events(events, true)
    }

    fn events(&mut self, events: &str, is_incidental: bool) -> &mut Self {
        let pairs = events.split_whitespace().filter_map(|pair| pair.split_once(':'));
        self.set.counters.extend(pairs.map(|(event, counter)| Counter {
            event: event.into(),
            counter: counter.into(),
            is_incidental,
        }));
        self
    }

    fn metric(&mut self, name: &str, formula: &str) -> &mut Self {
        let undefined = self.set.add_metric(name, formula);
        assert_eq!(undefined, Ok(None), "a test builds every group");
        self
    }

    fn rate(&mut self, name: &str, count: &str) -> &mut Self {
        self.metric(name, &format!("1e-6*({count})/time"))
    }

    fn traffic(&mut self, name: &str, bytes: &str) -> &mut Self {
        self.rate(&format!("{name} bandwidth [MBytes/s]"), bytes)
            .metric(&format!("{name} data volume [GBytes]"), &format!("1e-9*({bytes})"))
    }

    /// Adds the FLOP events. `precision` is `DP` or `SP`, and `is_alone` adds the metrics that only
    /// the `FLOPS_` groups have.
    fn flops(&mut self, precision: &str, is_alone: bool) -> &mut Self {
        let (word, lanes) = if precision == "DP" { ("DOUBLE", 4) } else { ("SINGLE", 8) };
        let widths = ["128B_PACKED", "SCALAR", "256B_PACKED", "512B_PACKED"];
        for (index, width) in widths.iter().enumerate() {
            self.also(&format!("FP_ARITH_INST_RETIRED_{width}_{word}:PMC{index}"));
        }
        self.needs(&format!("FLOPS_{precision}:PMC4"))
            .rate(&format!("{precision} [MFLOP/s]"), "PMC4")
            .rate(&format!("AVX {precision} [MFLOP/s]"), &format!("{lanes}*(PMC2+2*PMC3)"));
        if is_alone {
            self.rate(&format!("AVX512 {precision} [MFLOP/s]"), &format!("{lanes}*2*PMC3"));
        }
        self.rate("Packed [MUOPS/s]", "PMC0+PMC2+PMC3").rate("Scalar [MUOPS/s]", "PMC1");
        if is_alone {
            self.metric("Vectorization ratio", "100*(PMC0+PMC2+PMC3)/(PMC0+PMC1+PMC2+PMC3)");
        }
        self
    }

    fn memory(&mut self) -> &mut Self {
        self.also("MEM_READ_BYTES:MBOX0C0 MEM_WRITE_BYTES:MBOX0C1")
            .needs("MEM_BYTES:MBOX0C2")
            .traffic("Memory read", "MBOX0C0")
            .traffic("Memory write", "MBOX0C1")
            .traffic("Memory", "MBOX0C2")
    }

    fn energy(&mut self, domains: &[EnergyDomain]) -> &mut Self {
        for EnergyDomain { name: event, counter, label } in domains {
            self.also(&format!("PWR_{event}_ENERGY:{counter}"))
                .metric(&format!("Energy{label} [J]"), counter)
                .metric(&format!("Power{label} [W]"), &format!("{counter}/time"));
        }
        self
    }

    /// Adds a cache's metrics, with its requests on `PMC0` and its misses on `PMC1`.
    fn misses(&mut self, name: &str) -> &mut Self {
        self.metric(&format!("{name} request rate"), "PMC0/FIXC0")
            .metric(&format!("{name} miss rate"), "PMC1/FIXC0")
            .metric(&format!("{name} miss ratio"), "PMC1/PMC0")
    }

    fn walks(&mut self, tlb: &str, first: u32) -> &mut Self {
        let [walks, cycles] = [first, first + 1].map(|index| format!("PMC{index}"));
        self.also(&format!("{tlb}_WALKS:{walks} {tlb}_WALK_CYCLES:{cycles}"))
            .metric(&format!("L1 {tlb} misses"), &walks)
            .metric(&format!("L1 {tlb} miss rate"), &format!("{walks}/FIXC0"))
            .metric(&format!("L1 {tlb} miss duration [Cyc]"), &format!("{cycles}/{walks}"))
    }

    fn about(&mut self, short: &str) -> &mut Self {
        self.set.short = short.into();
        self
    }
}

const PACKAGE: EnergyDomain = EnergyDomain { name: "PKG", counter: "PWR0", label: "" };
const CORES: EnergyDomain = EnergyDomain { name: "PP0", counter: "PWR1", label: " PP0" };
const DRAM: EnergyDomain = EnergyDomain { name: "DRAM", counter: "PWR3", label: " DRAM" };

pub fn find(name: &str) -> Option<EventSet> {
    let mut group = Builder { set: EventSet { name: name.into(), ..EventSet::default() } };
    add_fixed_counters(&mut group.set);
    group
        .metric("Runtime (RDTSC) [s]", "time")
        .metric("Runtime unhalted [s]", "FIXC1*inverseClock");
    if name == "CLOCK" {
        // This formula also works on processors that do not count reference cycles.
        group.also("CPU_SECONDS:OS0 UNCORE_CLOCK:UBOXFIX").metric("Clock [MHz]", "1e-6*FIXC1/OS0");
        group.rate("Uncore Clock [MHz]", "UBOXFIX");
    } else {
        group.metric("Clock [MHz]", "1e-6*FIXC1/FIXC2/inverseClock");
    }
    group.metric("CPI", "FIXC1/FIXC0");
    add_specific_events(&mut group, name)?;
    let mut set = group.set;
    set.counters[0].is_incidental = name != "CPI";
    let events = set.counters.iter().map(|it| format!("{} = {}\n", it.counter, it.event));
    let metrics = set.metrics.iter().map(|it| format!("{} = {}\n", it.name, it.text));
    let [events, metrics] = [events.collect::<String>(), metrics.collect()];
    set.long = format!("{}.\n\nEvents:\n{events}\nFormulas:\n{}", set.short, metrics.trim_end());
    Some(set)
}

fn add_specific_events<'a>(group: &'a mut Builder, name: &str) -> Option<&'a mut Builder> {
    Some(match name {
        "BRANCH" => group
            .about("Branches and their mispredictions")
            .needs("BR_INST_RETIRED_ALL_BRANCHES:PMC0")
            .also("BR_MISP_RETIRED_ALL_BRANCHES:PMC1")
            .metric("Branch rate", "PMC0/FIXC0")
            .metric("Branch misprediction rate", "PMC1/FIXC0")
            .metric("Branch misprediction ratio", "PMC1/PMC0")
            .metric("Instructions per branch", "FIXC0/PMC0"),
        "CACHE" => group
            .about("Accesses to the L1 data cache, and its misses")
            .also("LOADS:PMC0 STORES:PMC1")
            .needs("L1_MISSES:PMC2")
            .metric("data cache requests", "PMC0+PMC1")
            .metric("data cache request rate", "(PMC0+PMC1)/FIXC0")
            .metric("data cache misses", "PMC2")
            .metric("data cache miss rate", "PMC2/FIXC0")
            .metric("data cache miss ratio", "PMC2/(PMC0+PMC1)"),
        "CLOCK" => group.about("The clocks of cores and sockets").energy(&[PACKAGE]),
        "CPI" => group.about("Instructions and cycles").metric("IPC", "FIXC0/FIXC1"),
        "DATA" => group
            .about("Loads and stores")
            .needs("MEM_INST_RETIRED_ALL_LOADS:PMC0 MEM_INST_RETIRED_ALL_STORES:PMC1")
            .metric("Load to store ratio", "PMC0/PMC1"),
        "DIVIDE" => group
            .about("Divisions and the cycles that they take")
            .also("DIVIDES:PMC0 DIVIDE_CYCLES:PMC1")
            .metric("Number of divide ops", "PMC0")
            .metric("Avg. divide unit usage duration", "PMC1/PMC0"),
        "ENERGY" => group
            .about("Energy and power of each socket, its cores and its memory")
            .energy(&[PACKAGE, CORES, DRAM]),
        "FLOPS_AVX" => group
            .about("Floating-point operations on vectors of 256 and 512 bits")
            .needs("FP_ARITH_INST_RETIRED_256B_PACKED_SINGLE:PMC0")
            .needs("FP_ARITH_INST_RETIRED_256B_PACKED_DOUBLE:PMC1")
            .needs("FP_ARITH_INST_RETIRED_512B_PACKED_SINGLE:PMC2")
            .needs("FP_ARITH_INST_RETIRED_512B_PACKED_DOUBLE:PMC3")
            .rate("Packed SP [MFLOP/s]", "8*PMC0+16*PMC2")
            .rate("Packed DP [MFLOP/s]", "4*PMC1+8*PMC3"),
        "FLOPS_DP" => group.about("Double-precision operations by vector width").flops("DP", true),
        "FLOPS_SP" => group.about("Single-precision operations by vector width").flops("SP", true),
        "ICACHE" => group
            .about("Accesses to the L1 instruction cache, and its misses")
            .also("ICACHE_ACCESSES:PMC0 ICACHE_MISSES:PMC1")
            .misses("L1I"),
        "L2" => group
            .about("Traffic between L1 and L2")
            .needs("L2_LOAD_BYTES:PMC0")
            .also("L2_EVICT_BYTES:PMC1")
            .traffic("L2D load", "PMC0")
            .traffic("L2D evict", "PMC1")
            .traffic("L2", "PMC0+PMC1"),
        "L3" => group
            .about("Traffic between L2 and L3")
            .needs("L3_LOAD_BYTES:PMC0")
            .also("L3_EVICT_BYTES:PMC1")
            .traffic("L3 load", "PMC0")
            .traffic("L3 evict", "PMC1")
            .traffic("L3", "PMC0+PMC1"),
        "L2CACHE" | "L3CACHE" => group
            .about(&format!("Requests to {}, and its misses", &name[..2]))
            .needs(&format!("{0}_REQUESTS:PMC0 {0}_MISSES:PMC1", &name[..2]))
            .misses(&name[..2]),
        "MEM" => group.about("Traffic with memory").memory(),
        "MEM_DP" | "MEM_SP" => group
            .about(&format!("{} operations against traffic with memory", &name[4..]))
            .energy(&[PACKAGE, DRAM])
            .flops(&name[4..], false)
            .memory()
            .metric("Operational intensity", "PMC4/MBOX0C2"),
        "NUMA" => group
            .about("Reads from the own NUMA node and from others")
            .also("NUMA_LOCAL_BYTES:PMC0 NUMA_REMOTE_BYTES:PMC1")
            .metric("Local DRAM data volume [GByte]", "1e-9*PMC0")
            .rate("Local DRAM bandwidth [MByte/s]", "PMC0")
            .metric("Remote DRAM data volume [GByte]", "1e-9*PMC1")
            .rate("Remote DRAM bandwidth [MByte/s]", "PMC1")
            .metric("Memory data volume [GByte]", "1e-9*(PMC0+PMC1)")
            .rate("Memory bandwidth [MByte/s]", "PMC0+PMC1"),
        "TLB" => group.about("Page walks for data and code").walks("DTLB", 0).walks("ITLB", 2),
        "TLB_DATA" => group.about("Page walks for data").walks("DTLB", 0),
        "TLB_INSTR" => group.about("Page walks for instructions").walks("ITLB", 0),
        "TMA" => group
            .about("Top-down analysis, level 1")
            .also("SLOTS:PMC0 SLOTS_FRONTEND:PMC1 SLOTS_BAD_SPECULATION:PMC2")
            .also("SLOTS_RETIRING:PMC3 SLOTS_BACKEND:PMC4")
            .metric("IPC", "FIXC0/FIXC1")
            .metric("Total Slots", "PMC0")
            .metric("Slots Retired", "PMC3")
            .metric("Fetch Bubbles", "PMC1")
            .metric("Front End [%]", "100*PMC1/PMC0")
            .metric("Speculation [%]", "100*PMC2/PMC0")
            .metric("Retiring [%]", "100*PMC3/PMC0")
            .metric("Back End [%]", "100*PMC4/PMC0"),
        "UPI" => group
            .about("Data that each socket sends to the others")
            .also("LINK_BYTES:SBOX0C0")
            .rate("Sent data bandwidth [MByte/s]", "SBOX0C0")
            .metric("Sent data volume [GByte]", "1e-9*SBOX0C0"),
        _ => return None,
    })
}
