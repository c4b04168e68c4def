//! The map of a machine, live or from a snapshot, and CPU expressions over it.

mod anonymous;
pub mod cpuid;
mod domain;
mod expr;
mod gaps;
mod machine;
mod read;
mod root;
mod ticks;

pub use domain::{Domain, DomainKind};
pub use eaves_result::{IdSet, ListError};
pub use expr::{ExprError, SelectError, Selection, select};
pub use gaps::Gap;
pub use machine::{
    Cache, CacheKind, CoreKind, Cpu, Device, DeviceKind, Limits, Machine, Node, Processor,
};
pub use read::{MemoryLimit, MemoryRoom, NoCpus};
pub use root::{Root, RootError};
pub use ticks::Ticks;
