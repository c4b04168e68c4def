//! Embeds the marker library that a program links and the run-time that this library loads, and
//! connects a program to a run's shared counts.

mod markers;

use std::path::PathBuf;

use eaves_launch::{Bundle, CacheError, Embedded, Program};

pub use markers::{Markers, MarksError};

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

const RUNTIME: Embedded = Embedded { path: "runtime", contents: built!("runtime") };
const KNOWN: Embedded = Embedded { path: "known", contents: built!("known") };
/// The stub as a shared library, for languages that load libraries. Were it named `libeaves.so`,
/// the linker would prefer it to the archive, which the header needs.
const SHARED: Embedded =
    Embedded { path: "lib/libeaves-shared.so", contents: built!("libeaves-shared.so") };
const COST: Embedded = Embedded { path: "cost", contents: built!("cost") };

/// The path of the Fortran module's source within [`SDK`].
pub const FORTRAN_MODULE: &str = "include/eaves.f90";

/// The files that a marked program is built with, laid out as under an installation prefix.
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

/// The variable that names the run-time's file. The preload's `load.c` reads it and the next one.
pub const RUNTIME_VARIABLE: &str = "EAVES_RUNTIME";
const SHARED_COUNTS_VARIABLE: &str = "EAVES_LEDGER";
/// The variable in which bindings find [`SHARED`], so that they need no compiled code of their own.
const LIBRARY_VARIABLE: &str = "EAVES_LIBRARY";

/// Makes the program's markers write to the shared counts. With `watch_threads`, the preload also
/// gives a record to every thread of a dynamic program, whether or not it calls a marker.
pub fn connect(
    program: &mut Program,
    shared_counts_address: &str,
    watch_threads: bool,
) -> Result<(), CacheError> {
    let dir = Bundle { name: "runtime", files: &[RUNTIME, SHARED] }.unpack()?;
    program.set_env(RUNTIME_VARIABLE, dir.join(RUNTIME.path));
    program.set_env(SHARED_COUNTS_VARIABLE, shared_counts_address);
    program.set_env(LIBRARY_VARIABLE, dir.join(SHARED.path));
    if watch_threads {
        eaves_preload::add(program, eaves_preload::Part::Counting)?;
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
