//! Runs a program under DynamoRIO, with the client from `eaves-instrument`.

mod attachment;
mod caches;

use std::ffi::OsString;
use std::path::PathBuf;

use eaves_launch::{Bundle, CacheError, Linkage, Program};
use nix::sys::resource::{Resource, getrlimit};

pub use attachment::{Attachment, Settings};
pub use caches::Caches;

/// Whether this build's client does more than count: it simulates caches, profiles blocks of code
/// and recognises waiting.
pub const SIMULATES: bool = cfg!(target_arch = "x86_64");

const ENGINE: &str = "lib64/release/libdynamorio.so";
const CLIENT: &str = "libeaves-client.so";

const FILES: &[eaves_launch::Embedded] = &[
    eaves_launch::Embedded {
        path: ENGINE,
        contents: include_bytes!(concat!(env!("OUT_DIR"), "/libdynamorio.so")),
    },
    eaves_launch::Embedded {
        path: CLIENT,
        contents: include_bytes!(concat!(env!("OUT_DIR"), "/libeaves-client.so")),
    },
    eaves_launch::Embedded {
        path: "DynamoRIO-License.txt",
        contents: include_bytes!(concat!(env!("OUT_DIR"), "/License.txt")),
    },
];

const OPTIONS: &[&str] = &[
    "-code_api",
    // Traces translate hot code a second time, which costs short runs more than it gains long ones.
    "-disable_traces",
    // The engine's support for glibc's restartable sequences is fragile. Refused, glibc does without.
    "-disable_rseq",
    "-no_enable_reset",
    // The engine would keep a pipe open that the program has closed.
    "-no_dup_stdin_on_close -no_dup_stdout_on_close -no_dup_stderr_on_close",
    // c/client.c relies on this.
    "-max_bb_instrs 256",
    // A signal frame with AMX state takes 12 kB, and the engine's handlers nest.
    "-signal_stack_size 96K",
    "-stack_size 96K",
];

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(
        "{0} cannot be instrumented: it is not a readable 64-bit program for this processor\n  fix: measure it natively, with --source os or --source pmu"
    )]
    Foreign(String),
    #[error(
        "eaves is itself being instrumented, and that does not nest\n  fix: give one of the two --source os"
    )]
    Nested,
    #[error("cannot make the memory that holds the simulated caches: {0}")]
    Board(std::io::Error),
    #[error(transparent)]
    Cache(#[from] CacheError),
}

/// By itself the engine reserves 9 GiB of address space, which `ulimit -v` on a cluster may not allow.
fn reservations() -> String {
    match getrlimit(Resource::RLIMIT_AS) {
        Ok((limit, _)) if limit < 128 << 30 => format!(
            "-vm_size {}M -vmheap_size {}M",
            (limit >> 25).clamp(64, 1024),
            (limit >> 24).max(64)
        ),
        _ => String::new(),
    }
}

/// Checks that the program can be instrumented, and gives the directory of the unpacked engine.
pub fn unpack_for(program: &Program) -> Result<PathBuf, EngineError> {
    if program.linkage() == Linkage::Foreign {
        return Err(EngineError::Foreign(program.image().display().to_string()));
    }
    if program.env("DYNAMORIO_EXE_PATH").is_some() {
        return Err(EngineError::Nested);
    }
    Ok(Bundle { name: "engine", files: FILES }.unpack()?)
}

/// Makes the program start inside the engine, and count into the ledger at this address.
/// `simulates` says whether that ledger has counters for the settings' caches.
pub fn instrument(
    program: &mut Program,
    ledger_address: &str,
    settings: &Settings,
    simulates: bool,
) -> Result<Option<Attachment>, EngineError> {
    let (dir, image) = (unpack_for(program)?, program.image());
    let attachment = Attachment::new(settings, simulates).map_err(EngineError::Board)?;
    let board = attachment.as_ref().map_or(String::new(), |it| format!(" {}", it.address()));
    let mut options =
        OsString::from(format!("{} {} -client_lib '", OPTIONS.join(" "), reservations()));
    options.push(dir.join(CLIENT));
    options.push(format!(";0;{ledger_address}{board}'"));
    program.set_env("DYNAMORIO_OPTIONS", options);
    program.set_env("DYNAMORIO_EXE_PATH", image);
    program.load_with(&dir.join(ENGINE));
    Ok(attachment)
}
