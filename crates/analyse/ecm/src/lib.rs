//! The Execution-Cache-Memory (ECM) model, which `eaves model` and `eaves report` share.
//!
//! [`Ecm`] adds the time of the cache traffic to an in-core time. [`core`] finds that time for a program
//! that has run, from snippets of its execution.

pub mod core;
mod lines;
mod link;
mod processor;
mod transfers;

pub use lines::{LinkTraffic, TrafficOrigin};
pub use link::{ByLink, Link};
pub use processor::{Cache, Processor, ProcessorError};
pub use transfers::{Component, Contribution, Ecm, InCoreTime, memory_rate};
