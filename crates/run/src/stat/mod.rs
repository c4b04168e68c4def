//! `eaves stat` as a function: counts what a program does, or what is already running.
//!
//! [`prepare`] checks a [`Request`] and plans it, without starting anything. [`Prepared::run`] then
//! counts and returns a [`StatResult`], which converts to the JSON document.

mod delivery;
mod document;
mod plan;
mod request;
mod result;
mod run;

pub use delivery::IntervalSink;
pub use request::{Machine, Request};
pub use result::{Interval, StatResult};
pub use run::{Prepared, ProgramHook, Sinks, prepare};

#[cfg(test)]
mod tests;
