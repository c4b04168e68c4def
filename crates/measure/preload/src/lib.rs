//! The library for `LD_PRELOAD` that sees a program's threads start, to place them or to count them.
//!
//! `c/wrappers.c` wraps thread creation and calls the two parts, `c/placement/` and `c/counting.h`.
//! Each combination of parts is a library of its own, so a program loads one library, and that
//! interposes only what the run needs. A report also loads `c/allocations.c`, which lists large heap blocks.

pub mod protocol;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use eaves_launch::{Bundle, CacheError, Embedded, Program};

macro_rules! built {
    ($name:literal) => {
        Embedded { path: $name, contents: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)) }
    };
}

const PLACEMENT: Embedded = built!("libeaves-pin.so");
const COUNTING: Embedded = built!("libeaves-threads.so");
const BOTH: Embedded = built!("libeaves-pin-threads.so");
const ALLOCATIONS: Embedded = built!("libeaves-allocations.so");
const LIBRARIES: Bundle =
    Bundle { name: "preload", files: &[PLACEMENT, COUNTING, BOTH, ALLOCATIONS] };

const VARIABLE: &str = "LD_PRELOAD";

/// A job of the preload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// Binds threads to CPUs, as the variables in [`protocol`] say.
    Placement,
    /// Loads the marker run-time, and has it count each thread from its start.
    Counting,
}

/// Makes the program load this part, after the user's own preloads.
///
/// The program keeps a part that an earlier call or an enclosing eaves has added: one library with
/// both parts replaces it. The libraries of another eaves version have other paths, and stay.
pub fn add(program: &mut Program, part: Part) -> Result<(), CacheError> {
    add_from(&LIBRARIES.unpack()?, program, part);
    Ok(())
}

/// Makes the program list its large heap blocks. An allocator that the user preloads comes first, and hides them.
pub fn add_allocations(program: &mut Program) -> Result<(), CacheError> {
    program.preload(&LIBRARIES.unpack()?.join(ALLOCATIONS.path));
    Ok(())
}

fn add_from(directory: &Path, program: &mut Program, part: Part) {
    let [placement, counting, both] =
        [PLACEMENT, COUNTING, BOTH].map(|library| directory.join(library.path));
    let (wanted, other) = match part {
        Part::Placement => (placement, counting),
        Part::Counting => (counting, placement),
    };
    let list = program.env(VARIABLE).unwrap_or_default().to_owned();
    let is = |entry: &OsStr, library: &PathBuf| entry == library.as_os_str();
    // The loader separates entries by colons or spaces.
    let (ours, others): (Vec<_>, Vec<_>) = (list.as_bytes().split(|byte| b": ".contains(byte)))
        .map(OsStr::from_bytes)
        .filter(|entry| !entry.is_empty())
        .partition(|entry| [&wanted, &other, &both].iter().any(|library| is(entry, library)));
    if !ours.is_empty() {
        program.set_env(VARIABLE, others.join(OsStr::new(":")));
    }
    let has_other_part = ours.iter().any(|entry| !is(entry, &wanted));
    program.preload(if has_other_part { &both } else { &wanted });
}

#[cfg(test)]
mod tests {
    use super::Part::{Counting, Placement};
    use super::*;

    fn preloads(inherited: &str, parts: &[Part]) -> String {
        let mut program = Program::find(&["true".into()]).unwrap();
        program.set_env(VARIABLE, inherited);
        parts.iter().for_each(|&part| add_from(Path::new("/new"), &mut program, part));
        program.env(VARIABLE).unwrap().to_str().unwrap().to_owned()
    }

    #[test]
    fn a_program_gets_one_library_with_only_the_parts_that_were_added() {
        assert_eq!(preloads("", &[Placement, Placement]), "/new/libeaves-pin.so");
        assert_eq!(preloads("", &[Counting]), "/new/libeaves-threads.so");
        for parts in [&[Placement, Counting][..], &[Counting, Placement, Placement, Counting]] {
            assert_eq!(preloads("", parts), "/new/libeaves-pin-threads.so");
        }
    }

    #[test]
    fn the_preloads_of_the_user_and_of_another_version_stay_in_front() {
        assert_eq!(preloads("a.so b.so", &[Placement]), "a.so b.so:/new/libeaves-pin.so");
        assert_eq!(
            preloads("/old/libeaves-pin.so a.so /new/libeaves-pin.so", &[Counting]),
            "/old/libeaves-pin.so:a.so:/new/libeaves-pin-threads.so"
        );
    }
}
