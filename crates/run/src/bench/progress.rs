//! Reports the progress of a long measurement to the caller.

use eaves_bench::BenchError;

/// Receives the name of the current stage and the fraction that is done. It is called only between
/// timed samples, possibly from one of the benchmark's threads.
pub type Progress<'a> = &'a (dyn Fn(&str, f64) + Sync);

/// Measures the items in turn, and reports progress before each.
pub fn measure_each<T, R>(
    stage: &str,
    items: &[T],
    progress: Progress,
    measure: impl Fn(&T) -> Result<R, BenchError>,
) -> Result<Vec<R>, BenchError> {
    let step = |(done, item)| {
        progress(stage, done as f64 / items.len() as f64);
        measure(item)
    };
    items.iter().enumerate().map(step).collect()
}
