//! The TCP connections between the coordinator and its agents.
//!
//! A variable in the agents' environment holds the coordinator's addresses and two random tokens. The
//! coordinator greets with one token, and the agent answers with the other. Frames follow: the
//! length of a JSON message, the length of a payload, the message, and the payload.

mod connection;
mod contact;
mod coordinator;
mod message;

pub use connection::{ConnectError, Connection};
pub use contact::CONTACT_VARIABLE;
pub use coordinator::Coordinator;
pub(crate) use coordinator::{Event, Peer, Session};
pub use message::{Assignment, ToAgent, ToCoordinator, take_frame};
