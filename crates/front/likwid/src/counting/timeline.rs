//! Following the intervals that `eaves stat -t` writes, while it runs.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use super::Set;
use super::columns::Columns;
use super::result::{Counted, Region};
use crate::own::{self, Eaves};
use crate::sets::Constants;

/// How late an interval may be passed on.
const POLL: Duration = Duration::from_millis(50);

/// Gives the exit status and the report of the whole time. The program runs on if `each` fails.
pub fn follow(
    stat: Eaves,
    program: &[OsString],
    mut each: impl FnMut(Region) -> anyhow::Result<()>,
) -> anyhow::Result<(u8, Counted)> {
    let directory = eaves_launch::scratch()?;
    let (mut reader, mut line) = (None::<BufReader<File>>, Vec::new());
    let (mut last, mut failure) = (None, Ok(()));
    let mut take = |line: &[u8]| -> anyhow::Result<()> {
        match serde_json::from_slice::<Region>(line)? {
            interval if interval.time.is_some() => return each(interval),
            _ => last = Some(serde_json::from_slice(line)?),
        }
        Ok(())
    };
    let mut catch_up = || {
        reader = reader.take().or_else(|| own::report_in(directory.path()).map(BufReader::new));
        while failure.is_ok()
            && reader.as_mut().is_some_and(|it| it.read_until(b'\n', &mut line).is_ok())
            && line.ends_with(b"\n")
        {
            failure = take(&std::mem::take(&mut line));
        }
        Some(POLL)
    };
    let status = stat.reporting_into(directory.path()).program(program)?.wait(&mut catch_up)?;
    catch_up();
    failure?;
    Ok((status, last.ok_or_else(|| own::no_result(status))?))
}

/// For each of a set's metrics, or if it has none its events, a value for each column.
pub fn series(set: &Set, columns: &Columns, constants: &Constants) -> Vec<Vec<Option<f64>>> {
    let counts = columns.counts(set);
    if set.set.metrics.is_empty() {
        let of_counter = |index: usize| counts.iter().map(|all| all[index]).collect();
        return (0..set.set.counters.len()).map(of_counter).collect();
    }
    set.set.metrics.iter().map(|metric| columns.metric(set, metric, &counts, constants)).collect()
}

/// With every digit. Plotting programs take `nan` for a gap.
pub fn cell(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map_or("nan".into(), |value| (value + 0.0).to_string())
}
