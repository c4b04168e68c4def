//! Finds the settings with which a program runs best. It runs nothing itself: the caller supplies the runs.
//!
//! [`candidates`] picks the settings that are worth trying, [`search`] races them, and [`CommandLine`] turns
//! the winners into the words that a user can paste.

mod candidates;
mod command_line;
mod document;
mod placements;
mod scaling;
mod search;
mod setting;
#[cfg(test)]
mod tests;
mod trial;

pub use candidates::{Evidence, Host, candidates};
pub use command_line::CommandLine;
pub use document::{Best, Document, ScalingPoint, TrialRow};
pub use scaling::{ScalingModel, scaling_points, thread_counts};
pub use search::{Outcome, Plan, Runner, Stage, search};
pub use setting::{Kind, Setting, Variable};
pub use trial::{Ending, Run, Trial};
