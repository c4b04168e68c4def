//! The topology of a machine, read from `/sys` and `/proc` or from a snapshot of them, and the CPU
//! expressions that select from it.

pub mod cpuid;
mod domain;
mod expr;
mod machine;
mod read;
mod root;
mod ticks;
mod unknown;

pub use domain::{Domain, DomainKind, transpose};
pub use eaves_result::{IdSet, ListError};
pub use expr::{ExprError, SelectError, Selection, select};
pub use machine::{
    Cache, CacheKind, CoreKind, Cpu, Device, DeviceKind, Limits, Machine, Node, Processor,
};
pub use read::{AvailableMemory, MemoryLimit, NoCpus};
pub use root::{Root, RootError};
pub use ticks::Ticks;
pub use unknown::UnknownFact;
