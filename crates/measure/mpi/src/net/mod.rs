//! The connections between the head and its ranks.
//!
//! A ticket in the ranks' environment holds the head's addresses and two random words. The head
//! greets with one, and the rank answers with the other. After that come frames: the length of a
//! JSON message and that of a payload, then both.

mod hub;
mod link;
mod ticket;

use serde::{Deserialize, Serialize};

use crate::layout::{Expressions, HostMap, RankPlacement};
use crate::rank::Rank;

pub use hub::Hub;
pub(crate) use hub::{Event, Launch, Peer};
pub use link::{Link, LinkError};
pub use ticket::TICKET;

/// Messages change freely between versions, so both sides must be the same one.
const VERSION: &str = concat!("2/", env!("CARGO_PKG_VERSION"));
const HEADER_BYTES: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToHead {
    Hello {
        rank: Option<Rank>,
        has_pmi: bool,
    },
    Map(Result<HostMap, String>),
    /// Its payload is the report of a program that is still running.
    SoFar,
    /// Its payload is the rank's report, if it has one. The rank then waits for [`ToRank::Leave`].
    Done {
        status: u8,
        error: Option<String>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToRank {
    Map(Expressions),
    /// Starts the rank. The payload describes the work, which is the same for all ranks.
    Run(Assignment),
    Signal(i32),
    Leave,
}

/// The part of a job that differs from rank to rank.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub placement: RankPlacement,
    /// The CPUs of all the ranks on the same host.
    pub host_cpus: Vec<u32>,
}

fn frame(message: &impl Serialize, payload: &[u8]) -> std::io::Result<Vec<u8>> {
    let message = serde_json::to_vec(message)?;
    let length = |bytes: &[u8]| {
        u32::try_from(bytes.len())
            .map(u32::to_be_bytes)
            .map_err(|_| std::io::Error::other("it is larger than 4 GiB"))
    };
    Ok([&length(&message)?[..], &length(payload)?, &message, payload].concat())
}

/// Removes the first frame from what has come so far, if that is whole. Gives its message and payload.
pub fn take_frame(input: &mut Vec<u8>) -> Option<serde_json::Result<(ToHead, Vec<u8>)>> {
    let [message, payload] = lengths(input.first_chunk()?);
    let (middle, end) = (HEADER_BYTES + message, HEADER_BYTES + message + payload);
    let payload = input.get(middle..end)?.to_vec();
    let message = serde_json::from_slice(&input[HEADER_BYTES..middle]);
    *input = input.split_off(end);
    Some(message.map(|message| (message, payload)))
}

/// Of the message and of the payload.
fn lengths(header: &[u8; HEADER_BYTES]) -> [usize; 2] {
    let halves = header.as_chunks().0;
    [halves[0], halves[1]].map(|half| u32::from_be_bytes(half) as usize)
}
