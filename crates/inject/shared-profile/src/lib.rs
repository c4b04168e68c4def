//! The shared profile: memory that eaves shares with the instrumentation client, in addition to the
//! shared counts. It holds the settings of the run, the simulated caches that cores share, and
//! counts for each basic block.
//!
//! The measured program may overwrite any of it, so readers check every offset.

#![cfg_attr(not(test), no_std)]

mod blocks;
mod records;
mod shared_profile;
mod thread_slot;
mod threads;

pub use blocks::{BlockView, CHUNK_WORDS};
pub use records::{BlockHead, Flow, InstructionRecord, SiteRecord, SiteTally, Unit, Work};
pub use shared_profile::{Header, MAX_CPUS, SharedProfile};
pub use thread_slot::MAX_THREAD_SLOTS;
pub use threads::CoreClaim;

/// Whether the file is an OpenMP, TBB or MPI library, whose threads spin while they wait.
pub fn is_thread_runtime(path: &[u8]) -> bool {
    const PREFIXES: [&str; 14] = [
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
    PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// Whether the file is the library behind eaves's markers, whose work is not the program's.
pub fn is_marker_runtime(path: &[u8]) -> bool {
    let mut names = path.rsplit(|&byte| byte == b'/');
    names.next() == Some(b"runtime") && names.next().is_some_and(|it| it.starts_with(b"runtime-"))
}
