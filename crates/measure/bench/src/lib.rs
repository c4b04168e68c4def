//! Runs microbenchmarks on pinned threads, and combines them to measure a whole machine.

mod arrays;
pub mod barrier;
pub mod c2c;
pub mod characterise;
mod check;
pub mod clock;
mod error;
mod estimate;
mod foreign;
mod host;
pub mod latency;
mod routine;
pub mod series;
pub mod smt;
pub mod steady;
mod system;
mod team;
pub mod throughput;
mod workgroup;

pub use arrays::{Arrays, Indices, Storage};
pub use check::check;
pub use error::BenchError;
pub use estimate::{Budget, Disturbance, Quality};
pub use foreign::Foreign;
pub use host::{Capacity, Host};
pub use routine::Routine;
pub use system::pages::{PageSize, Pages};
pub use system::thread::{allow as set_thread_affinity, bind_memory, pin as pin_thread};
pub use workgroup::{Placement, Workgroup, WorkgroupText};
