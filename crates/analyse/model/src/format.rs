//! Formats the numbers that appear in the models' notes and tables.

/// A fraction as a rounded percentage, such as `42%`.
pub(crate) fn whole_percent(fraction: f64) -> String {
    format!("{}%", (100.0 * fraction).round())
}

/// Formats cycles or cache lines with one decimal, or more for small values, and no trailing zeros.
pub fn amount(value: f64) -> String {
    let decimals = match value {
        0.0 | 10.0.. => 1,
        0.1.. => 2,
        0.001.. => 4,
        _ => return format!("{value:.1e}"),
    };
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
