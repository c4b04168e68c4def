//! The numbers of one interval, as `likwid-perfctr -t` and `likwid-perfscope` print them.

use super::TranslatedSet;
use super::columns::Columns;
use crate::sets::Constants;

/// Returns a value per column for each of the set's metrics, or for each event if it has no
/// metrics.
pub fn series(
    set: &TranslatedSet,
    columns: &Columns,
    constants: &Constants,
) -> Vec<Vec<Option<f64>>> {
    let counts = columns.counts(set);
    if set.events.metrics.is_empty() {
        let of_counter = |index: usize| counts.iter().map(|all| all[index]).collect();
        return (0..set.events.counters.len()).map(of_counter).collect();
    }
    set.events
        .metrics
        .iter()
        .map(|metric| columns.metric(set, metric, &counts, constants))
        .collect()
}

/// Formats a value with all its digits. A missing one is `nan`, which plotting programs draw as a
/// gap.
pub fn cell(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map_or("nan".into(), |value| (value + 0.0).to_string())
}
