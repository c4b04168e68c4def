//! Describes measurements that were disturbed.

use eaves_bench::Disturbance;

pub const DISTURBED: &str = "A disturbed figure had a thread off its CPU for at least 5% of the time \
(preempted), a spread of at least 10% (unsteady), or less than 1 ms of passes (too brief). Stop other \
work, or measure for longer.";

/// Lists a measurement's disturbances, as in "preempted 7%, unsteady".
pub fn describe_disturbances(disturbed: &[Disturbance]) -> String {
    let mut words: Vec<String> = disturbed.iter().map(Disturbance::to_string).collect();
    words.dedup();
    words.join(", ")
}

/// Returns one warning if any measurement was disturbed, and none otherwise.
pub fn disturbance_warning<'a>(
    mut each: impl Iterator<Item = &'a Vec<Disturbance>>,
) -> Vec<String> {
    each.any(|disturbed| !disturbed.is_empty()).then(|| DISTURBED.into()).into_iter().collect()
}
