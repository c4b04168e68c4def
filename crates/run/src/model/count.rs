//! Counts the traffic of a nest's benchmark program, as `eaves stat` does.

use std::process::{Command, Stdio};

use anyhow::{Context, bail};
use eaves_model::harness::{ENVIRONMENT, Harness, REGION};
use eaves_model::link::{ByLink, Link};
use eaves_model::report::{CountedTraffic, Prediction};
use eaves_result::Level;
use serde_json::Value;

/// With this many iterations, the markers' own traffic is negligible.
const COUNTED_ITERATIONS: f64 = 4e6;

/// A failure does not end the command. It becomes the cause of each missing count.
pub fn count_traffic(
    harness: &Harness,
    cpus: &[u32],
    predicted: &Prediction,
    line_bytes: u64,
) -> ByLink<CountedTraffic> {
    let runs = (COUNTED_ITERATIONS / predicted.iterations).ceil();
    let divisor = runs * predicted.units() * line_bytes as f64;
    let stat = count(harness, cpus, runs as u64);
    let on_link = |&link: &Link| match &stat {
        Ok(stat) => (link, counted(stat, link.outer, divisor)),
        Err(error) => (link, CountedTraffic::unavailable(format!("{error:#}"))),
    };
    predicted.lines.keys().map(on_link).collect()
}

/// The JSON of `eaves stat`, which takes hardware counters where there are any, and else simulates.
fn count(harness: &Harness, cpus: &[u32], runs: u64) -> anyhow::Result<Value> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["stat", "-g", "L2,L3,MEM", "-m", "--json", "-o", "-", "--"])
        .args(harness.marked_command(cpus, runs))
        .envs(ENVIRONMENT);
    let output = command.stdin(Stdio::null()).output().context("cannot run eaves stat")?;
    if !output.status.success() {
        bail!(
            "eaves stat failed: {}",
            String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default()
        );
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn counted(stat: &Value, level: Level, divisor: f64) -> CountedTraffic {
    let quantity = &format!("{}_bytes", level.to_string().to_lowercase());
    let unavailable = CountedTraffic::unavailable;
    let region = stat["regions"]
        .as_array()
        .and_then(|regions| regions.iter().find(|region| region["name"] == REGION));
    match region.and_then(|region| {
        region["total"]["values"][quantity]
            .as_f64()
            .zip(serde_json::from_value(region["origin"][quantity].clone()).ok())
    }) {
        Some((bytes, origin)) => {
            CountedTraffic { lines: Some(bytes / divisor), origin, cause: None }
        }
        None => {
            let reasons =
                ["cause", "remedy"].map(|field| stat["figures"][quantity][field].as_str());
            let known: Vec<&str> = reasons.into_iter().flatten().collect();
            unavailable(if known.is_empty() {
                format!("eaves stat gave no {quantity}")
            } else {
                known.join("; ")
            })
        }
    }
}
