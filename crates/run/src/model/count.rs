//! Counts the traffic of a nest's benchmark program with [`crate::stat`], which uses hardware
//! counters if there are any, and otherwise simulates the caches.

use anyhow::ensure;
use eaves_count::{Library, Measurement};
use eaves_ecm::{ByLink, Link};
use eaves_model::harness::{ENVIRONMENT, Harness, REGION};
use eaves_model::report::{CountedTraffic, Prediction};
use eaves_result::Level;
use nix::sys::signal::{SigSet, Signal, raise};

use crate::stat;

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
    let measurement = measure(harness, cpus, runs as u64);
    let on_link = |&link: &Link| match &measurement {
        Ok(measurement) => (link, traffic_on(link, measurement, divisor)),
        Err(error) => (link, CountedTraffic::unavailable(one_line(error))),
    };
    predicted.lines.keys().map(on_link).collect()
}

/// Does what `eaves stat -g L2,L3,MEM -m` does. Its warnings are dropped, because they would be about
/// a program that the user has never seen.
fn measure(harness: &Harness, cpus: &[u32], runs: u64) -> anyhow::Result<Measurement> {
    let library = Library::new(&Library::directories());
    let request = stat::Request {
        command: harness.marked_command(cpus, runs),
        environment: ENVIRONMENT.map(|(name, value)| (name.into(), Some(value.into()))).into(),
        groups: ["L2", "L3", "MEM"]
            .into_iter()
            .map(|name| library.load(name))
            .collect::<Result<_, _>>()?,
        markers: true,
        ..stat::Request::default()
    };
    let prepared = stat::prepare(request, &|_, _| Ok(()), &|_| {})?;

    // `stat` blocks the terminating signals and forwards them to the program. A sweep has more points
    // to run, so Ctrl-C must still end eaves, both during this run and after it.
    let mask = SigSet::thread_get_mask()?;
    let result = prepared.run(stat::Sinks::default());
    mask.thread_set_mask()?;
    let measurement = result?.measurement;
    if let Some(number) = measurement.interruption {
        raise(Signal::try_from(number)?)?;
    }

    let status = measurement.status();
    ensure!(status == 0, "the counting run failed with exit status {status}");
    Ok(measurement)
}

/// `divisor` converts the bytes of all runs into cache lines per unit of work.
fn traffic_on(link: Link, measurement: &Measurement, divisor: f64) -> CountedTraffic {
    let missing = || format!("eaves stat did not count the traffic on {link}");
    let column = quantity(link.outer)
        .and_then(|name| measurement.columns.iter().position(|column| column.name == name));
    let Some(column) = column else { return CountedTraffic::unavailable(missing()) };
    let region = measurement.regions.iter().find(|region| region.name == REGION);
    match region.and_then(|region| Some((region.total[column].value()?, region.origin(column)))) {
        Some((bytes, origin)) => {
            CountedTraffic { lines: Some(bytes / divisor), origin, cause: None }
        }
        None => CountedTraffic::unavailable(
            measurement
                .causes(column)
                .first()
                .map_or_else(missing, |problem| problem.on_one_line()),
        ),
    }
}

/// The quantity that counts the bytes between a level and the cache above it.
fn quantity(level: Level) -> Option<&'static str> {
    match level {
        Level::Cache(2) => Some("l2_bytes"),
        Level::Cache(3) => Some("l3_bytes"),
        Level::Cache(_) => None,
        Level::Memory => Some("mem_bytes"),
    }
}

/// The cause goes into a table cell.
fn one_line(error: &anyhow::Error) -> String {
    format!("{error:#}").lines().map(str::trim).collect::<Vec<_>>().join("; ")
}
