//! Tests of `eaves model` as a user runs it.

mod compiled;
mod numbers;
mod published;
mod timed;
mod totals;
mod usage;

use std::process::Command;

use eaves_testkit::{Ran, in_repository, run};
use serde_json::Value;

const HASWELL: &str = "--machine haswell-ep-2695v3";
const LOOPS: &str = "tests/programs/model/loops.c";
const SHAPES: &str = "tests/programs/model/shapes.c";

fn command(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eaves"));
    command
        .current_dir(in_repository(""))
        .env_remove("CC")
        .env_remove("FC")
        .arg("model")
        .args(shlex::split(words).unwrap());
    command
}

fn model(words: &str) -> Ran {
    run(&mut command(words))
}

/// The only loop of a run that must succeed.
#[track_caller]
fn only_loop(words: &str) -> Value {
    let document = model(&format!("{words} --json")).succeeded().stdout_json();
    assert_eq!(document["loops"].as_array().unwrap().len(), 1, "{document:#}");
    document["loops"][0].clone()
}

fn lines(of: &Value) -> [f64; 3] {
    ["L1-L2", "L2-L3", "L3-MEM"].map(|link| of["lines"][link].as_f64().unwrap())
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!(
        value.as_f64().is_some_and(|value| (value - expected).abs() <= tolerance),
        "{value} is not {expected}"
    );
}
