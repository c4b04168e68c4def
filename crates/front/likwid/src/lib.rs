//! LIKWID's commands and the server behind its C library, as a thin layer on `eaves-run`. No lower
//! layer knows LIKWID's names.

mod command;
pub mod commands;
mod control;
mod counting;
mod cpus;
mod destination;
mod dispatch;
mod executable;
mod layout;
pub mod library;
mod messages;
mod options;
mod placement;
mod processor;
pub mod sets;
mod topology;

pub use command::{IntervalSink, Renderers};
pub use dispatch::{dispatch, names, run};
