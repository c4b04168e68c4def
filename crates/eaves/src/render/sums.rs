//! The note that explains which time a total over threads or ranks refers to.

/// Whether the time during which any thread was in a region is visibly more than the slowest one's.
pub fn is_out_of_step(slowest: Option<f64>, active: Option<f64>) -> bool {
    slowest.zip(active).is_some_and(|(slowest, active)| active > 1.01 * slowest)
}

pub fn meaning_of_sums(is_out_of_step: bool) -> String {
    let time = " and active_seconds, the time during which any thread was in the region";
    let time = if is_out_of_step { time } else { "" };
    format!("seconds are the slowest thread's, and metrics come from the summed counts{time}")
}
