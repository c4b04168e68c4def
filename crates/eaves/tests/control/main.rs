//! Tests the commands for energy, clocks and SMT that change nothing. The others are tested in a
//! guest.

mod compare;
mod showing;

use std::process::Command;

use eaves_testkit::{Ran, run};

/// Runs eaves. It refuses every argument that could change this machine, in case the test has the
/// privileges.
#[track_caller]
fn eaves(words: &[&str]) -> Ran {
    let changing = ["set", "on", "off", "--sweep", "memsweep", "restore"];
    assert!(
        !words.iter().any(|word| changing.contains(word)),
        "{words:?} belongs in tests/guest/control.sh"
    );
    run(Command::new(env!("CARGO_BIN_EXE_eaves")).args(words).env("OMP_NUM_THREADS", "7"))
}
