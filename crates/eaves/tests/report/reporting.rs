//! Runs `eaves report` against a made-up machine, so that no test has to measure this one.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use eaves_testkit::{Ran, in_repository, run};
use serde_json::Value;

use crate::harness::eaves;

pub fn small_machine() -> PathBuf {
    in_repository("tests/programs/cache/small.toml")
}

/// A run whose files are `report.json` and `report.html` in a directory of its own.
pub struct Reported {
    pub dir: tempfile::TempDir,
    pub ran: Ran,
    pub json: Value,
}

#[track_caller]
pub fn report(program: impl AsRef<OsStr>, arguments: &[&str]) -> Reported {
    report_with(eaves(""), program, arguments)
}

/// Runs a report with exact counts through `command`, whose last word is eaves.
#[track_caller]
pub fn report_with(command: Command, program: impl AsRef<OsStr>, arguments: &[&str]) -> Reported {
    report_by(command, &["--replay"], program, arguments)
}

#[track_caller]
pub fn report_by(
    mut command: Command,
    options: &[&str],
    program: impl AsRef<OsStr>,
    arguments: &[&str],
) -> Reported {
    let dir = tempfile::tempdir().unwrap();
    command.current_dir(&dir).arg("report").args(options);
    command.args(["-o", "report.html", "--save", "report.json", "--machine"]);
    let ran = run(command.arg(small_machine()).arg("--").arg(&program).args(arguments));
    let json = std::fs::read(dir.path().join("report.json")).unwrap_or_else(|_| panic!("{ran:#?}"));
    Reported { dir, ran, json: serde_json::from_slice(&json).unwrap() }
}

impl Reported {
    pub fn rows(&self, list: &str) -> &[Value] {
        self.json[list].as_array().unwrap()
    }

    /// The loop with the most iterations among those whose name contains `name`.
    #[track_caller]
    pub fn main_loop(&self, name: &str) -> &Value {
        let named = self
            .rows("loops")
            .iter()
            .filter(|row| row["scope"] == "loop" && row["name"].as_str().unwrap().contains(name));
        let found = named.max_by_key(|row| value(row, "iterations") as u64);
        found.unwrap_or_else(|| panic!("no loop in {name}: {}", self.ran.stderr))
    }
}

#[track_caller]
pub fn value(row: &Value, figure: &str) -> f64 {
    row["total"]["values"][figure].as_f64().unwrap_or_else(|| panic!("no {figure} in {row:#}"))
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, percent: f64) {
    assert!(
        (found - expected).abs() <= expected * percent / 100.0,
        "{found} is not within {percent}% of {expected}"
    );
}
