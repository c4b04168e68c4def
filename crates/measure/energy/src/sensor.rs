//! The files that report energy or power, and how to read them with or without the helper.

use std::io;

use eaves_access::Helper;
use eaves_result::Problem;
use eaves_topo::Root;

/// A file that reports energy or power.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Sensor {
    /// A counter of microjoules. It wraps around after `range`, if that is known.
    Counter { gauge: eaves_helper::Gauge, range: Option<u64> },
    /// The path of a file that gives the current power in microwatts.
    Power(String),
}

/// Reads each sensor directly where the kernel allows it, and the others in one request to the
/// helper.
pub(crate) fn read<'a>(
    root: &Root,
    helper: &mut dyn Helper,
    sensors: impl Iterator<Item = &'a Sensor>,
) -> Vec<Result<u64, Problem>> {
    let (mut readings, mut denied) = (Vec::new(), Vec::new());
    for sensor in sensors {
        let path = match sensor {
            Sensor::Counter { gauge, .. } => gauge.path(),
            Sensor::Power(path) => path.clone(),
        };
        let reading =
            root.text(&path).and_then(|text| text.parse::<u64>().map_err(io::Error::other));
        if let (Err(error), Sensor::Counter { gauge, .. }) = (&reading, sensor)
            && error.kind() == io::ErrorKind::PermissionDenied
        {
            denied.push((readings.len(), *gauge));
        }
        readings.push(reading.map_err(|error| {
            Problem::new(format!("cannot read /{path}: {error}"), "`sudo dmesg` may show why")
        }));
    }
    if !denied.is_empty() {
        let (indices, gauges): (Vec<usize>, Vec<_>) = denied.into_iter().unzip();
        for (index, reading) in indices.into_iter().zip(helper.read(&gauges)) {
            readings[index] = reading.map_err(|why| {
                Problem::new(
                    format!("the kernel lets only root read energy: {}", why.cause),
                    why.remedy,
                )
            });
        }
    }
    readings
}
