//! What `likwid-perfctr`, `-mpirun` and `-perfscope` share: they count event sets with the
//! functions of `eaves-run`, and arrange the results in LIKWID's tables.

pub mod columns;
pub mod job;
pub mod notes;
pub mod results;
pub mod run;
mod setup;
pub mod stat_options;
pub mod tables;
pub mod timeline;

pub use setup::{FORCE, Host, TranslatedSet, TranslatedSets};
