//! The `exact` source: runs a program under the binary instrumentation engine DynamoRIO, with the
//! client from `eaves-instrument`. Both are embedded in this crate, and unpacked before a run.

mod caches;
mod profile_memory;

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use eaves_launch::{Bundle, CacheError, Linkage, Program};
use eaves_result::Problem;
use eaves_shared_counts::{Counter, CounterSet, Thread};
use nix::sys::stat::Mode;
use nix::unistd::{getegid, geteuid};

pub use caches::{Caches, CachesError};
pub use profile_memory::{ProfileMemory, Settings};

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
    // Building traces translates hot code a second time. That costs short runs more than it saves
    // in long ones.
    "-disable_traces",
    // The engine's support for restartable sequences is fragile, and glibc works without them.
    "-disable_rseq",
    "-no_enable_reset",
    // Libraries are mapped below these two reservations, and must stay within 2 GiB of the code cache.
    "-vm_size 512M -vmheap_size 512M",
    // Collisions in these tables make indirect branches mispredict.
    "-private_bb_ibl_targets_load 20",
    // Each `dlclose` would search the whole table of branch targets that have not run yet.
    "-no_free_unmapped_futures",
    // The engine would keep a pipe open that the program has closed.
    "-no_dup_stdin_on_close -no_dup_stdout_on_close -no_dup_stderr_on_close",
    // Otherwise the engine raises the program's soft `ulimit -n`, and lowers its hard one.
    "-steal_fds 0",
    // The engine's own routines stay writable, because protecting them would parse /proc/self/maps
    // at each flush.
    "-protect_mask 1",
    // `MAX_INSTRUCTIONS` in c/common.h relies on this limit.
    "-max_bb_instrs 256",
    // A signal frame with AMX state takes 12 kB, and the engine's handlers nest.
    "-signal_stack_size 96K",
    "-stack_size 96K",
];

/// Why a program cannot be started under the engine.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("{}", foreign_program(.program))]
    Foreign { program: String },
    #[error("{}", privileged_program(.program))]
    Privileged { program: String },
    #[error("{NESTED}")]
    Nested,
    #[error("cannot create the shared memory for the simulated caches: {0}")]
    SharedProfile(std::io::Error),
    #[error(transparent)]
    Cache(#[from] CacheError),
}

impl EngineError {
    /// The cause and the remedy, if there is a known remedy.
    pub fn problem(&self) -> Option<Problem> {
        match self {
            Self::Foreign { program } => Some(foreign_program(program)),
            Self::Privileged { program } => Some(privileged_program(program)),
            Self::Nested => Some(NESTED.clone()),
            Self::SharedProfile(_) => None,
            Self::Cache(CacheError(problem)) => Some(problem.clone()),
        }
    }
}

static NESTED: Problem = Problem::fixed(
    "eaves is itself being instrumented, and instrumentation does not nest",
    "run one of the two with --source os",
);

fn foreign_program(program: &str) -> Problem {
    Problem::new(
        format!(
            "{program} cannot be instrumented: it is not a readable 64-bit program for this processor"
        ),
        "measure it natively, with --source os or --source pmu",
    )
}

fn privileged_program(program: &str) -> Problem {
    Problem::new(
        format!(
            "{program} cannot be instrumented: it would run without its set-uid or set-gid privileges"
        ),
        "measure it natively, with --source os, or measure a copy without those privileges",
    )
}

/// Whether `exec` would switch to another user or group, which the engine cannot do.
fn changes_privileges(image: &Path) -> bool {
    let Ok(file) = image.metadata() else { return false };
    let has = |bits: Mode| file.mode() & bits.bits() == bits.bits();
    has(Mode::S_ISUID) && file.uid() != geteuid().as_raw()
        || has(Mode::S_ISGID | Mode::S_IXGRP) && file.gid() != getegid().as_raw()
}

fn is_inside_engine() -> bool {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(CLIENT.as_bytes()))
}

/// Checks that the program can be instrumented, and returns the directory of the unpacked engine.
pub fn unpack_for(program: &Program) -> Result<PathBuf, EngineError> {
    if program.linkage() == Linkage::Foreign {
        return Err(EngineError::Foreign { program: program.image().display().to_string() });
    }
    if changes_privileges(&program.image()) {
        return Err(EngineError::Privileged { program: program.image().display().to_string() });
    }
    if is_inside_engine() {
        return Err(EngineError::Nested);
    }
    Ok(Bundle { name: "engine", files: FILES }.unpack()?)
}

/// Makes the program start inside the engine and count into the shared counts at this address.
/// They have these `counters`, and `simulates` says whether that includes those of the cache simulation.
pub fn instrument(
    program: &mut Program,
    shared_counts_address: &str,
    counters: CounterSet,
    settings: &Settings,
    simulates: bool,
) -> Result<Option<ProfileMemory>, EngineError> {
    let (dir, image) = (unpack_for(program)?, program.image());
    let attachment = ProfileMemory::new(settings, simulates).map_err(EngineError::SharedProfile)?;
    let shared_profile =
        attachment.as_ref().map_or(String::new(), |it| format!(" {}", it.address()));
    let mut options = OsString::from(OPTIONS.join(" "));
    if let Some(position) = counters.position(Counter::AddedWork) {
        let counter = Thread::SEGMENT_OFFSET + Thread::counter_offset(position);
        let step = Counter::INDIRECT_BRANCH_WORK;
        options.push(format!(" -ibl_counter {counter} -ibl_counter_step {step}"));
    }
    options.push(" -client_lib '");
    options.push(dir.join(CLIENT));
    options.push(format!(";0;{shared_counts_address}{shared_profile}'"));
    program.set_env("DYNAMORIO_OPTIONS", options);
    // The engine names the program after the first variable, which may be a script, and loads it
    // from the second.
    program.set_env("DYNAMORIO_EXE_PATH", program.path().to_owned());
    program.set_env("DYNAMORIO_EXE_FILE", image.canonicalize().unwrap_or(image));
    program.load_with(&dir.join(ENGINE));
    Ok(attachment)
}
