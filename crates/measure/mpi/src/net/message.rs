//! The messages between the coordinator and its agents, and the frames that carry them.

use serde::{Deserialize, Serialize};

use crate::layout::{Expressions, HostTopology, RankPlacement};
use crate::rank::Rank;

/// Messages change freely between versions, so both sides must have the same one.
pub(super) const VERSION: &str = concat!("2/", env!("CARGO_PKG_VERSION"));
pub(super) const HEADER_BYTES: usize = 8;

/// What an agent sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToCoordinator {
    /// The first message. `has_pmi` says whether the launcher lets an MPI library find other ranks.
    Hello { rank: Option<Rank>, has_pmi: bool },
    /// The answer to a survey.
    Topology(HostTopology),
    /// The reason why the agent cannot answer a survey.
    SurveyFailed(String),
    /// The payload is the interim report of a program that is still running.
    Interim,
    /// The payload is the rank's report, if it has one. The agent then waits for [`ToAgent::Leave`].
    Done { status: u8, error: Option<String> },
}

/// What the coordinator sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// Asks for the host's topology, and for the CPUs that these expressions select there.
    Survey(Expressions),
    /// Starts the rank. The payload describes the work, which is the same for all ranks.
    Run(Assignment),
    /// Passes this signal to the program.
    Signal(i32),
    /// Lets the agent exit.
    Leave,
}

/// The part of a job that differs from rank to rank.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub placement: RankPlacement,
    /// The CPUs of all the ranks on the same host.
    pub host_cpus: Vec<u32>,
}

pub(super) fn frame(message: &impl Serialize, payload: &[u8]) -> std::io::Result<Vec<u8>> {
    let message = serde_json::to_vec(message)?;
    let length = |bytes: &[u8]| {
        u32::try_from(bytes.len())
            .map(u32::to_be_bytes)
            .map_err(|_| std::io::Error::other("it is larger than 4 GiB"))
    };
    Ok([&length(&message)?[..], &length(payload)?, &message, payload].concat())
}

/// Removes the first frame from the input if it is complete, and returns its message and payload.
pub fn take_frame(input: &mut Vec<u8>) -> Option<serde_json::Result<(ToCoordinator, Vec<u8>)>> {
    let [message, payload] = lengths(input.first_chunk()?);
    let (middle, end) = (HEADER_BYTES + message, HEADER_BYTES + message + payload);
    let payload = input.get(middle..end)?.to_vec();
    let message = serde_json::from_slice(&input[HEADER_BYTES..middle]);
    *input = input.split_off(end);
    Some(message.map(|message| (message, payload)))
}

/// The lengths of the message and of the payload.
pub(super) fn lengths(header: &[u8; HEADER_BYTES]) -> [usize; 2] {
    let halves = header.as_chunks().0;
    [halves[0], halves[1]].map(|half| u32::from_be_bytes(half) as usize)
}
