//! What eaves puts into a program: the marker library that it links, the run-time that the library
//! loads, and the preload that sees threads start.

mod marks;

use std::path::PathBuf;

use eaves_launch::{Bundle, CacheError, Embedded, Program};

pub use marks::{Marks, MarksError};

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

const RUNTIME: Embedded = Embedded { path: "runtime", contents: built!("runtime") };
const PRELOAD: Embedded =
    Embedded { path: "libeaves-threads.so", contents: built!("libeaves-threads.so") };
const KNOWN: Embedded = Embedded { path: "known", contents: built!("known") };
/// The stub, for languages that load libraries. As `libeaves.so` the linker would prefer it to the
/// archive, which the header needs.
const SHARED: Embedded =
    Embedded { path: "lib/libeaves-shared.so", contents: built!("libeaves-shared.so") };
const COST: Embedded = Embedded { path: "cost", contents: built!("cost") };

pub const FORTRAN_MODULE: &str = "include/eaves.f90";

/// What a marked program is built with, laid out as under an installation prefix.
pub const SDK: Bundle = Bundle {
    name: "sdk",
    files: &[
        Embedded {
            path: "include/eaves.h",
            contents: include_bytes!("../../../../include/eaves.h"),
        },
        Embedded {
            path: FORTRAN_MODULE,
            contents: include_bytes!("../../../../include/eaves.f90"),
        },
        Embedded { path: "lib/libeaves.a", contents: built!("libeaves.a") },
        SHARED,
    ],
};

/// The variables that `c/load.c` reads.
pub const RUNTIME_VARIABLE: &str = "EAVES_RUNTIME";
const SHARED_COUNTS_VARIABLE: &str = "EAVES_LEDGER";
/// Where bindings find [`SHARED`], so that they need no compiled code of their own.
const LIBRARY_VARIABLE: &str = "EAVES_LIBRARY";

/// Makes the program's marker libraries report to the shared counts. With `watch_threads`, every thread of
/// a dynamic program reports, marked or not.
pub fn connect(
    program: &mut Program,
    shared_counts_address: &str,
    watch_threads: bool,
) -> Result<(), CacheError> {
    let dir = Bundle { name: "runtime", files: &[RUNTIME, PRELOAD, SHARED] }.unpack()?;
    program.set_env(RUNTIME_VARIABLE, dir.join(RUNTIME.path));
    program.set_env(SHARED_COUNTS_VARIABLE, shared_counts_address);
    program.set_env(LIBRARY_VARIABLE, dir.join(SHARED.path));
    if watch_threads {
        program.preload(&dir.join(PRELOAD.path));
    }
    Ok(())
}

fn unpack_program(program: &Embedded) -> Result<PathBuf, CacheError> {
    Ok(Bundle { name: "programs", files: &[COST, KNOWN, SHARED] }.unpack()?.join(program.path))
}

/// The program that times markers; see `c/cost.c`.
pub fn cost_program() -> Result<PathBuf, CacheError> {
    unpack_program(&COST)
}

/// A program whose one region makes as many double-precision additions as its argument says.
pub fn known_program() -> Result<PathBuf, CacheError> {
    unpack_program(&KNOWN)
}
