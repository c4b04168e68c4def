//! Counts hardware events through `perf_event_open`.
//!
//! [`Hardware`] knows a machine's PMUs and its processor's event [`Table`]. It turns an event's
//! text or a quantity's name into a [`Method`], which holds formulas over encoded [`Event`]s. A
//! [`Schedule`] packs events into sets that fit the counters, and [`Counters`] counts them for a
//! thread, a CPU or a cgroup. [`UncoreCounters`] counts the uncore events, such as memory traffic
//! and energy, which belong to a socket.

mod counters;
mod event;
mod generic;
mod hardware;
mod identity;
mod listing;
mod lookup;
mod method;
mod perf;
mod probe;
mod refusal;
mod schedule;
mod spec;
mod sysfs;
mod table;
mod uncore;

pub use counters::{Counters, CpuClock};
pub use event::{Event, EventCode, EventScope, UncoreCounter};
pub use hardware::{CoreKind, Hardware, UserReadSetting};
pub use identity::Identity;
pub use listing::NamedEvent;
pub use lookup::EventError;
pub use method::{LackingKind, Method};
pub use perf::{Start, Target};
pub use probe::{KernelProbe, Probe};
pub use schedule::{EventPlace, EventSet, Schedule};
pub use spec::{SpecError, check_syntax, split_list};
pub use table::{Caveat, ExampleCpu, Table, TableError, Tables};
pub use uncore::{UncoreCount, UncoreCounters, UncoreReadings};
