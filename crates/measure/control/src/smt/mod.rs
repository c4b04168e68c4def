//! Simultaneous multithreading (SMT): its switch, and whether a program gains from it.

mod compare;
mod counts;
mod switch;

pub use compare::{Comparison, Placement, Run, Summary, Verdict, placements};
pub use counts::{Counts, CpiEvents};
pub use switch::{control, setting, why_not_switchable};
