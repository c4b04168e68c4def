//! Tests of bad input: files that are corrupt, oddly encoded or too large, and overwritten counts.

mod limits;
mod parsers;
mod saved;
mod scribbling;
#[path = "../../../../fuzz/src/targets/mod.rs"]
mod targets;
mod variations;

use std::process::Command;

use eaves_testkit::{Built, Ran, compile, in_repository, run};

const EAVES: &str = env!("CARGO_BIN_EXE_eaves");
const MODEL: &str = "model --machine haswell-ep-2695v3 --incore counts -D n=5000 --json";

/// Runs eaves in a directory that holds one file, with 512 MiB of memory and 20 s of CPU time.
fn capped(arguments: &str, name: &str, contents: impl AsRef<[u8]>) -> Ran {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), contents).unwrap();
    let program = if arguments.starts_with("mpirun") { "-- true" } else { "" };
    let script = format!("ulimit -v 524288 && ulimit -t 20 && exec \"$0\" {arguments} {program}");
    let mut command = Command::new("sh");
    command.args(["-c", &script, EAVES]).current_dir(&directory);
    run(command
        .env("STORED", in_repository("tests/data/stored/1"))
        .env("XDG_CONFIG_HOME", "/nonexistent"))
}

fn marked(source: &str) -> Built {
    let sdk = run(Command::new(EAVES).args(["sdk", "--cflags", "--libs"])).succeeded().stdout;
    compile(
        "cc",
        &format!("count/{source}"),
        &Vec::from_iter(sdk.split_whitespace().chain(["-O2", "-pthread"])),
    )
}

fn stored(name: &str) -> String {
    std::fs::read_to_string(in_repository("tests/data/stored/1").join(name)).unwrap()
}

#[track_caller]
fn assert_refused(ran: &Ran, cause: &str) {
    assert!(
        matches!(ran.status, 1 | 2 | 125) && (ran.stderr.clone() + &ran.stdout).contains(cause),
        "{cause}: {ran:?}"
    );
}
