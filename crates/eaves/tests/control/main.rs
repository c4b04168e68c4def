//! The commands for energy, clocks and SMT, as far as they change nothing. The rest runs in a guest.

mod compare;
mod showing;

use std::process::Command;

use eaves_testkit::{Ran, run};

/// Refuses every word that could change this machine, which may have the features and the rights.
#[track_caller]
fn eaves(words: &[&str]) -> Ran {
    let changing = ["set", "on", "off", "--sweep", "memsweep", "restore"];
    assert!(
        !words.iter().any(|word| changing.contains(word)),
        "{words:?} belongs in tests/guest/control.sh"
    );
    run(Command::new(env!("CARGO_BIN_EXE_eaves")).args(words).env("OMP_NUM_THREADS", "7"))
}
