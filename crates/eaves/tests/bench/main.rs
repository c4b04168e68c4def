//! Tests `eaves bench` and `eaves machine`. No test here depends on how fast anything runs.

mod kernels;
mod machine;
mod refusals;
mod studies;
mod work;

use std::process::Command;

use eaves_testkit::{Ran, run};
use serde_json::Value;

fn eaves() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eaves"));
    command.env("XDG_CONFIG_HOME", "/nonexistent").env_remove("EAVES_KERNEL_PATH");
    command
}

/// Runs `eaves bench`. `first` is one argument and may contain spaces; `others` is split at spaces.
fn bench(first: &str, others: &str) -> Ran {
    run(eaves().args(["bench", first]).args(others.split_whitespace()))
}

fn json(first: &str, others: &str) -> Value {
    bench(first, &format!("{others} --json")).succeeded().stdout_json()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn column(result: &Value, field: &str) -> Vec<f64> {
    items(&result["points"]).iter().map(|point| number(&point[field])).collect()
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-9 * expected.abs(), "{found} is not {expected}");
}
