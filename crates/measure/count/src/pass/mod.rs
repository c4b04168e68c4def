//! A pass is one run of the program, either native or instrumented. `run` carries it out, and the
//! other files turn its raw counts into figures.

mod add_time;
mod figures;
mod limits;
mod live;
mod overhead;
mod raw_counts;
mod recount;
mod regions;
mod results;
mod run;
mod run_data;
mod so_far;
mod stragglers;
mod threads;
mod whole_run;

pub use recount::recount;
pub use run::{Pass, has_fast_clock, prepare};
pub use threads::is_alive;

#[cfg(test)]
mod tests;
