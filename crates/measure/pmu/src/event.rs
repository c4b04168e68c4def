//! An event, ready for the kernel.

/// What `perf_event_attr` says about an event.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Code {
    pub pmu_type: u32,
    /// `config`, `config1` and `config2`.
    pub config: [u64; 3],
    pub exclude_user: bool,
    pub exclude_kernel: bool,
}

/// Whose doings an event counts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Reach {
    /// A thread's or a CPU's, on the kind of core with this index in `Hardware::kinds`.
    Core(usize),
    /// The same on any core, with no counter to compete for: the kernel's own events.
    Anywhere,
    /// A socket's or a die's. The event is the sum of these counters, each opened on its CPU.
    Shared(Vec<(Code, u32)>),
}

#[derive(Debug, Clone)]
pub struct Event {
    /// As it was asked for.
    pub name: String,
    /// Of a shared event, its first counter's.
    pub code: Code,
    pub reach: Reach,
    /// What one count is worth, in `unit`.
    pub scale: f64,
    /// A base unit such as `B` or `J`; empty for a plain count.
    pub unit: String,
    /// For one of Intel's top-down shares: the `slots` event, which must lead its set.
    pub leader: Option<Code>,
}

impl Event {
    pub(crate) fn new(name: &str, code: Code, reach: Reach) -> Self {
        Self { name: name.into(), code, reach, scale: 1.0, unit: String::new(), leader: None }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.reach, Reach::Shared(_))
    }

    /// Whether one counter serves both, whatever their names.
    pub fn counts_like(&self, other: &Self) -> bool {
        (self.code, &self.reach) == (other.code, &other.reach)
    }
}
