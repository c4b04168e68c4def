//! Everything in eaves that runs as root. `docs/helper.md` has the threat model.
//!
//! To audit it, read in this order: `protocol` (all that a caller can say), `peer` and `server`
//! (who may say it), `session` (whose turn it is), `plan`, `knob` and `prefetcher` (what is
//! written where), `put`, `record` and `journal` (how it is written, and taken back).

mod journal;
mod kernel;
mod knob;
mod peer;
mod plan;
mod prefetcher;
mod protocol;
mod put;
mod record;
mod refusal;
mod server;
mod session;
mod wire;

pub use journal::{Layer, Store};
pub use kernel::{Kernel, Live};
pub use knob::{CPU, UNCORE};
pub use peer::Caller;
pub use prefetcher::{Prefetcher, Prefetchers, Processor};
pub use protocol::{Answer, Gauge, Governor, Register, Request, Setting};
pub use refusal::Refusal;
pub use server::{DIRECTORY, SOCKET, serve, serve_parent};
pub use session::Session;
pub use wire::{receive, send};
