//! An event that is encoded for `perf_event_open`.

/// The fields of `perf_event_attr` that select an event.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct EventCode {
    pub pmu_type: u32,
    /// The fields `config`, `config1` and `config2`.
    pub config: [u64; 3],
    pub exclude_user: bool,
    pub exclude_kernel: bool,
}

/// The scope of an event: which part of the machine it counts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum EventScope {
    /// A core event. It counts a thread or a CPU, on the kind of core with this index in
    /// `Hardware::kinds`.
    Core(usize),
    /// An event that works on any core and needs no hardware counter, such as a software event.
    AnyCore,
    /// An uncore event of a socket or a die. Its count is the sum of these counters.
    Uncore(Vec<UncoreCounter>),
}

/// One instance of an uncore event, with the CPU on which it must be opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct UncoreCounter {
    pub code: EventCode,
    pub cpu: u32,
}

#[derive(Debug, Clone)]
pub struct Event {
    /// The name as the user or the table wrote it.
    pub name: String,
    /// For an uncore event, this is the code of its first counter.
    pub code: EventCode,
    pub reach: EventScope,
    /// The value of one count, in `unit`.
    pub scale: f64,
    /// A base unit such as `B` or `J`; empty for a plain count.
    pub unit: String,
    /// The `slots` event, if this is one of Intel's top-down metrics. It must lead their group.
    pub leader: Option<EventCode>,
}

impl Event {
    pub(crate) fn new(name: &str, code: EventCode, reach: EventScope) -> Self {
        Self { name: name.into(), code, reach, scale: 1.0, unit: String::new(), leader: None }
    }

    /// Whether it is an uncore event, which all cores of a socket or a die share.
    pub fn is_uncore(&self) -> bool {
        matches!(self.reach, EventScope::Uncore(_))
    }

    /// Whether both events are the same counter, whatever their names.
    pub fn counts_like(&self, other: &Self) -> bool {
        (self.code, &self.reach) == (other.code, &other.reach)
    }
}
