//! Everything in eaves that runs as root. `docs/helper.md` has the threat model.
//!
//! To audit it, read in this order: `protocol` and `register` (what a caller can ask for), `peer` and `server`
//! (who may ask), `session` (how callers are kept apart), `plan`, `knob` and `prefetcher` (what is
//! written where), and `write`, `record` and `journal` (how it is written and undone).

mod journal;
mod kernel;
mod knob;
mod peer;
mod plan;
mod prefetcher;
mod protocol;
mod record;
mod refusal;
mod register;
mod server;
mod session;
mod wire;
mod write;

pub use journal::{Layer, Store};
pub use kernel::{Kernel, Live};
pub use knob::{CPU, UNCORE};
pub use peer::Caller;
pub use prefetcher::{Prefetcher, Prefetchers, Processor};
pub use protocol::{Answer, Gauge, Governor, Request, Setting};
pub use refusal::Refusal;
pub use register::Register;
pub use server::{DIRECTORY, SOCKET, serve, serve_parent};
pub use session::Session;
pub use wire::{receive, send};
