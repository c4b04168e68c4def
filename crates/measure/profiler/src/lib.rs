//! Builds an [`eaves_profile::Profile`] from the samples of a native run, the counts of basic blocks, and
//! the ELF files. The counts come from windows in the same run, or from a second, instrumented run.

mod blocks;
mod builder;
mod code_map;
mod counts;
mod data;
mod estimate;
mod flow;
mod loops;
mod regions;
mod sampled_code;
mod samples;
mod snippets;
mod source;
mod stacks;
mod trials;

pub use builder::{ProfileBuilder, Runs};
pub use regions::group;
pub use sampled_code::SampledCode;
