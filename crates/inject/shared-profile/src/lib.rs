//! The shared profile: memory that eaves shares with the instrumentation client, beside the shared counts. It has
//! the run's settings, the caches that cores share, and the profile: counts by block of code.
//!
//! The program may scribble on it, so readers check every offset.

#![cfg_attr(not(test), no_std)]

mod profile;
mod records;
mod seats;
mod shared_profile;

pub use profile::{BlockView, CHUNK_WORDS};
pub use records::{BlockHead, Flow, InstructionRecord, SiteRecord, SiteTally, Unit, Work};
pub use seats::{Claim, MAX_SEATS};
pub use shared_profile::{Header, MAX_CPUS, SharedProfile};

/// Whether the file is an OpenMP, TBB or MPI library, whose threads spin while they wait.
pub fn is_thread_runtime(path: &[u8]) -> bool {
    const STARTS: [&str; 14] = [
        "libgomp",
        "libomp.",
        "libomp-",
        "libomp5",
        "libiomp",
        "libtbb.",
        "libmpi.",
        "libmpich",
        "libopen-pal",
        "mca_",
        "libucp.",
        "libuct.",
        "libfabric.",
        "libpsm",
    ];
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    STARTS.iter().any(|start| name.starts_with(start.as_bytes()))
}
