//! Runs a program under DynamoRIO, with the client from `eaves-instrument`.

mod attachment;
mod caches;

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use eaves_launch::{Bundle, CacheError, Linkage, Program};
use nix::sys::stat::Mode;
use nix::unistd::{getegid, geteuid};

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
    // Otherwise the engine raises the program's soft `ulimit -n`, and lowers its hard one.
    "-steal_fds 0",
    // The engine's own routines stay writable. Protecting them would parse /proc/self/maps at each flush.
    "-protect_mask 1",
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
        "{0} cannot be instrumented: it would run without its set-uid or set-gid rights\n  fix: measure it natively, with --source os, or measure a copy without those rights"
    )]
    Privileged(String),
    #[error(
        "eaves is itself being instrumented, and that does not nest\n  fix: give one of the two --source os"
    )]
    Nested,
    #[error("cannot make the memory that holds the simulated caches: {0}")]
    SharedProfile(std::io::Error),
    #[error(transparent)]
    Cache(#[from] CacheError),
}

/// Whether `exec` would give the image another user or group, which the engine cannot.
fn changes_rights(image: &Path) -> bool {
    let Ok(file) = image.metadata() else { return false };
    let has = |bits: Mode| file.mode() & bits.bits() == bits.bits();
    has(Mode::S_ISUID) && file.uid() != geteuid().as_raw()
        || has(Mode::S_ISGID | Mode::S_IXGRP) && file.gid() != getegid().as_raw()
}

fn is_inside_engine() -> bool {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(CLIENT.as_bytes()))
}

/// Checks that the program can be instrumented, and gives the directory of the unpacked engine.
pub fn unpack_for(program: &Program) -> Result<PathBuf, EngineError> {
    if program.linkage() == Linkage::Foreign {
        return Err(EngineError::Foreign(program.image().display().to_string()));
    }
    if changes_rights(&program.image()) {
        return Err(EngineError::Privileged(program.image().display().to_string()));
    }
    if is_inside_engine() {
        return Err(EngineError::Nested);
    }
    Ok(Bundle { name: "engine", files: FILES }.unpack()?)
}

/// Makes the program start inside the engine, and count into the shared counts at this address.
/// `simulates` says whether that shared counts has counters for the settings' caches.
pub fn instrument(
    program: &mut Program,
    shared_counts_address: &str,
    settings: &Settings,
    simulates: bool,
) -> Result<Option<Attachment>, EngineError> {
    let (dir, image) = (unpack_for(program)?, program.image());
    let attachment = Attachment::new(settings, simulates).map_err(EngineError::SharedProfile)?;
    let shared_profile =
        attachment.as_ref().map_or(String::new(), |it| format!(" {}", it.address()));
    let mut options = OsString::from(format!("{} -client_lib '", OPTIONS.join(" ")));
    options.push(dir.join(CLIENT));
    options.push(format!(";0;{shared_counts_address}{shared_profile}'"));
    program.set_env("DYNAMORIO_OPTIONS", options);
    // The program is named after the first, which may be a script, and loaded from the second.
    program.set_env("DYNAMORIO_EXE_PATH", program.path().to_owned());
    program.set_env("DYNAMORIO_EXE_FILE", image.canonicalize().unwrap_or(image));
    program.load_with(&dir.join(ENGINE));
    Ok(attachment)
}
