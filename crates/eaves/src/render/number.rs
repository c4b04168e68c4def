//! Numbers in text reports. One style serves a whole row, so that its figures compare at a glance.

use eaves_result::stat::Source;

/// What stands for a figure that cannot be had.
pub const NA: &str = "n/a";

pub struct NumberStyle {
    /// The unit, including its SI prefix.
    pub unit: String,
    scale: f64,
    decimals: usize,
}

const PREFIXES: [(f64, &str); 9] = [
    (1e15, "P"),
    (1e12, "T"),
    (1e9, "G"),
    (1e6, "M"),
    (1e3, "k"),
    (1.0, ""),
    (1e-3, "m"),
    (1e-6, "µ"),
    (1e-9, "n"),
];

impl NumberStyle {
    /// A style for counts, which shows every digit.
    pub fn whole(unit: &str) -> Self {
        Self { unit: unit.into(), scale: 1.0, decimals: 0 }
    }

    /// A style that shows four significant digits of the largest value. Times and rates get a prefix.
    pub fn rounded(unit: &str, largest: f64) -> Self {
        let allowed = |&(scale, _): &(f64, &str)| match unit {
            "s" => scale <= 1.0,
            _ => {
                scale == 1.0
                    || scale > 1.0 && (unit == "Hz" || unit.ends_with("/s") && !has_prefix(unit))
            }
        };
        let (scale, prefix) = PREFIXES
            .into_iter()
            .filter(allowed)
            .find(|&(scale, _)| largest >= scale)
            .unwrap_or((1.0, ""));
        let decimals = if largest == 0.0 { 0.0 } else { 3.0 - (largest / scale).log10().floor() };
        // Thousands of "1/s" are "k/s".
        let unit = if unit == "1/s" && scale > 1.0 { "/s" } else { unit };
        Self { unit: format!("{prefix}{unit}"), scale, decimals: decimals.clamp(0.0, 9.0) as usize }
    }

    /// Formats one value with its own prefix and the unit.
    pub fn with_unit(unit: &str, value: f64) -> String {
        let style = Self::rounded(unit, value);
        format!("{} {}", style.format(value), style.unit)
    }

    /// Formats a value without trailing zeros, as on an axis.
    pub fn brief(&self, value: f64) -> String {
        eaves_text::units::significant(value / self.scale).to_string()
    }

    pub fn format(&self, value: f64) -> String {
        let scaled = value / self.scale;
        // The mean of small counts has a fraction that matters.
        let decimals = self.decimals.max((scaled.fract() != 0.0 && scaled.abs() < 100.0).into());
        let digits = format!("{:.decimals$}", scaled.abs());
        if scaled.abs() >= 1e21
            || scaled != 0.0 && !digits.contains(|digit| matches!(digit, '1'..='9'))
        {
            // A value that is not zero must never be shown as 0.
            return format!("{scaled:.1e}");
        }
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        let groups: Vec<_> =
            whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        format!("{}{}{fraction}", if scaled < 0.0 { "-" } else { "" }, groups.join(","))
    }
}

/// Whether a user's unit already has a prefix, as "MB/s" and "GFLOP/s" do.
fn has_prefix(unit: &str) -> bool {
    unit.strip_prefix(['k', 'K', 'M', 'G', 'T'])
        .is_some_and(|rest| rest.starts_with(|letter: char| letter.is_uppercase() || letter == 'i'))
}

/// What the origin `estimated` means for the figures of `stat`.
/// Explains the origin `estimated` for a run whose figures have these sources.
pub fn meaning_of_estimates(mut sources: impl Iterator<Item = Source>) -> &'static str {
    match sources.any(|source| source == Source::Windows) {
        true => "scaled up from short instrumented windows, whose delay is in no time",
        false => "the cost of exact counting is taken out of the times",
    }
}

/// Formats an estimate's relative error. It is rounded up, so that it promises no more than it should.
pub fn plus_minus(error: f64) -> String {
    match (100.0 * error).ceil().max(1.0) {
        percent @ ..1000.0 => format!("±{percent}%"),
        _ => "±>999%".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(unit: &str, largest: f64, value: f64) -> String {
        let style = NumberStyle::rounded(unit, largest);
        format!("{} {}", style.format(value), style.unit)
    }

    #[test]
    fn a_row_shares_its_prefix_and_decimals() {
        assert_eq!(shown("FLOP/s", 12.345e9, 0.5e9), "0.50 GFLOP/s");
        assert_eq!(shown("s", 0.0123, 0.0123), "12.30 ms");
        assert_eq!(shown("s", 7200.0, 7200.0), "7,200 s");
        assert_eq!(shown("MB/s", 5000.0, 5000.0), "5,000 MB/s");
        assert_eq!([12.0, 12e3].map(|rate| shown("1/s", rate, rate)), ["12.00 1/s", "12.00 k/s"]);
        assert_eq!(shown("%", 100.0, -0.25), "-0.2 %");
        assert_eq!(NumberStyle::whole("").format(16_032_000_005.0), "16,032,000,005");
    }

    #[test]
    fn a_small_value_is_not_rounded_to_zero() {
        assert_eq!(shown("s", 10.0, 2e-6), "2.0e-6 s");
        assert_eq!(shown("s", 10.0, 0.0), "0.00 s");
    }
}
