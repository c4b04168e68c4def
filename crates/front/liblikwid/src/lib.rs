//! Embeds eaves's replacement for LIKWID's C library and headers. The library is thin: it passes
//! markers to eaves's own, and forwards every other call to the server in `eaves-likwid`.

use std::ffi::OsString;

use eaves_launch::{Bundle, CacheError, Embedded, Program};

macro_rules! built {
    ($name:literal) => {
        Embedded {
            path: concat!("lib/", $name),
            contents: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)),
        }
    };
}

macro_rules! source {
    ($directory:literal, $name:literal) => {
        Embedded {
            path: concat!($directory, "/", $name),
            contents: include_bytes!(concat!("../include/", $name)),
        }
    };
}

const PRELOAD: Embedded = built!("libeaves-likwid.so");
const LOADED: &[Embedded] = &[
    PRELOAD,
    built!("liblikwid.so.5.0"),
    built!("liblikwid.so.5.1"),
    built!("liblikwid.so.5.2"),
    built!("liblikwid.so.5.3"),
    built!("liblikwid.so.5.4"),
];

pub const FORTRAN_MODULE: Embedded = source!("include", "likwid.f90");
const SOURCES: &[Embedded] = &[
    source!("include", "likwid.h"),
    source!("include", "likwid-marker.h"),
    FORTRAN_MODULE,
    source!("share/likwid", "likwid-config.cmake"),
];

/// The library of the release whose structs the header declares.
pub const DEFAULT_LIBRARY: &str = "liblikwid.so.5.2";
/// The symbolic links to [`DEFAULT_LIBRARY`].
pub const LINKS: [&str; 2] = ["lib/liblikwid.so", "lib/liblikwid.so.5"];

/// The files to install, with their paths relative to the prefix.
pub fn files() -> impl Iterator<Item = &'static Embedded> {
    SOURCES.iter().chain(LOADED.iter().filter(|file| file.path != PRELOAD.path))
}

/// Makes the program and its descendants use this library wherever they would use LIKWID's.
/// `LD_AUDIT` could redirect every library search, but it leaves programs too little thread-local
/// storage.
pub fn substitute(program: &mut Program) -> Result<(), CacheError> {
    let directory = Bundle { name: "likwid", files: LOADED }.unpack()?;
    let mut path = OsString::from(directory.join("lib"));
    // An empty entry would mean the current directory.
    if let Some(own) = program.env("LD_LIBRARY_PATH").filter(|own| !own.is_empty()) {
        path.push(":");
        path.push(own);
    }
    program.set_env("LD_LIBRARY_PATH", path);
    program.preload(&directory.join(PRELOAD.path));
    Ok(())
}
