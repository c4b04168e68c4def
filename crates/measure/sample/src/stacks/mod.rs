//! Takes call stacks. They are rarer than the timer's samples, and tell who called the sampled code.

mod reader;
mod samples;
mod sleepers;
mod unwind;

pub(crate) use reader::{Lack, StackReader};
pub use samples::{RawFrame, RawNode, Stack, StackSample, StackSamples};
pub(crate) use sleepers::Sleepers;
pub use unwind::Registers;
pub(crate) use unwind::Space;
