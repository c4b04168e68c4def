//! The profile of a program: its samples, its code and loops, and their counts, as one plain value.
//!
//! `eaves-profiler` builds a [`Profile`] from a program's runs, and `eaves-report` analyses it. The
//! value holds no handle to a file or a process, so it can be stored, sent, or written by hand in a
//! test. Its serialised form is not a released format.

mod code;
mod counts;
pub mod data;
mod errors;
mod flags;
mod mix;
mod module;
mod profile;
pub mod region;
mod sampling;
pub mod snippets;
mod stacks;
mod time;
mod vector_units;

pub use code::{
    AssemblyLine, Code, CodeKind, CompilerTrial, Entry, Function, LineWork, SourceLocation,
    SourceRange,
};
pub use counts::{CacheTraffic, Counts};
pub use errors::{Errors, MAX_CACHE_LEVELS, Measure};
pub use flags::Flags;
pub use mix::{Arithmetic, InstructionMix, MixEntry};
pub use module::{Module, Role};
pub use profile::{Cpu, INTERRUPTED, Profile, Usage, Windows};
pub use region::{Region, RegionThread};
pub use sampling::{Sample, SampledThread, Sampling, SamplingMethod};
pub use stacks::{CallSite, Frame, FrameKind, Lane, Node, Path, Stacks, ThreadState, Work};
pub use time::SampledTime;
