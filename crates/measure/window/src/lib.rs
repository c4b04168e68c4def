//! Records one native run: samples all along, and short windows in which every instruction is traced.
//!
//! A window tells what the code does: its instructions, and its traffic in the simulated caches. An
//! *anchor* is an instruction whose executions are counted natively, and so tells how often the code does
//! that. `eaves-profiler` makes estimates from the two.

mod activity;
#[cfg(target_arch = "x86_64")]
mod anchor;
#[cfg_attr(
    not(target_arch = "x86_64"),
    allow(dead_code, reason = "there are no windows to sample")
)]
mod burst;
#[cfg(target_arch = "x86_64")]
mod data;
#[cfg(target_arch = "x86_64")]
mod engine;
#[cfg(target_arch = "x86_64")]
mod escort;
#[cfg(target_arch = "x86_64")]
mod phase;
mod recorder;
mod recording;
pub mod refusal;
mod schedule;
#[cfg_attr(
    not(target_arch = "x86_64"),
    allow(dead_code, reason = "there are no windows to sample")
)]
mod storage;
#[cfg(target_arch = "x86_64")]
mod tally;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_tracer.rs")]
mod tracer;
mod unknown;

pub use activity::{ActiveBlock, Activity, BlockCode, Operand, Series, anchor_cost};
pub use burst::{Burst, Stop};
pub use recorder::{Excerpt, Recorder, Request};
pub use recording::{
    Anchor, AnchorCounts, Circumstances, PartWork, Pause, Pulse, Reading, Recording, Tallies,
    Traced, Window,
};
pub use storage::{Extent, SiteUse, Storage, UseKey};
