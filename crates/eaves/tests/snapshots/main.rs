//! Compares what commands print with the transcripts in `tests/snapshots/`.
//!
//! A line that starts with `$ ` is a shell command, and the lines below it are its output. To add a
//! case, add such a line. `UPDATE_EXPECT=1` rewrites the outputs, so a change shows in the diff.
//! A command belongs here only if it prints the same on every machine.

use std::fmt::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

use eaves_testkit::{in_repository, run};

/// The commands' working directory has these links into the repository.
const INPUTS: [(&str, &str); 5] = [
    ("data", "tests/data"),
    ("stored", "tests/data/stored/1"),
    ("programs", "tests/programs"),
    ("examples", "examples"),
    ("machines", "machines"),
];

fn check_transcript(name: &str) {
    let directory = tempfile::tempdir().unwrap();
    let home = directory.path();
    for (link, target) in INPUTS {
        symlink(in_repository(target), home.join(link)).unwrap();
    }
    std::fs::create_dir(home.join("bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_eaves"), home.join("bin/eaves")).unwrap();

    let path = in_repository(&format!("tests/snapshots/{name}.txt"));
    let expected = std::fs::read_to_string(&path).unwrap();
    let mut transcript = String::new();
    for command in expected.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(home).env_clear();
        shell.env("HOME", home).env("PATH", format!("{}/bin:/usr/bin:/bin", home.display()));
        let ran = run(&mut shell);
        write!(transcript, "$ {command}\n{}", ran.stdout).unwrap();
        if ran.status != 0 {
            writeln!(transcript, "[exit status {}]", ran.status).unwrap();
        }
        transcript.push('\n');
    }
    assert!(!transcript.is_empty(), "{} has no command", path.display());
    expect_test::expect_file![path].assert_eq(&transcript);
}

macro_rules! transcripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check_transcript(stringify!($name));
        }
    )*};
}

transcripts!(bench, control, general, likwid, model, mpi, pin, report, stat, topo);
