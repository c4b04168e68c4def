//! Numbers with units, such as `1.5MB`, `32 KiB`, `2.3 GHz` and `4 ns`.

use crate::ValueError;

const DECIMAL: [(&str, f64); 9] = [
    ("P", 1e15),
    ("T", 1e12),
    ("G", 1e9),
    ("M", 1e6),
    ("k", 1e3),
    ("", 1.0),
    ("m", 1e-3),
    ("u", 1e-6),
    ("n", 1e-9),
];
const BINARY: [(&str, u32); 5] = [("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];

/// The accepted range exceeds any machine, yet products and ratios of a few values stay finite.
const AMOUNTS: std::ops::RangeInclusive<f64> = 1e-15..=1e18;

/// Only times take the small prefixes, so letter case never matters: `1mb` is a megabyte.
fn prefixes(unit: &str) -> impl Iterator<Item = (&'static str, f64)> {
    let is_time = unit == "s";
    DECIMAL.into_iter().filter(move |&(_, scale)| if is_time { scale <= 1.0 } else { scale >= 1.0 })
}

/// Parses a positive amount of `unit`, which is `B`, `B/s`, `FLOP/s`, `Hz` or `s`, with any prefix.
/// A time may also be in `min` or `h`.
pub fn parse(text: &str, unit: &str) -> Result<f64, ValueError> {
    let typed = text.trim().to_lowercase().replace(['µ', 'μ'], "u");
    let digits = typed.trim_end_matches(|last: char| !last.is_ascii_digit() && last != '.');
    let prefix = typed[digits.len()..].trim().strip_suffix(&unit.to_lowercase());
    let binary = BINARY.into_iter().filter(|_| unit.starts_with('B'));
    let mut long_times =
        [("min", 60.0), ("m", 60.0), ("h", 3600.0)].into_iter().filter(|_| unit == "s");
    let long_time = long_times.find(|(name, _)| typed[digits.len()..].trim() == *name);
    let scale = prefixes(unit)
        .chain(binary.map(|(name, power)| (name, (1u64 << power) as f64)))
        .find(|(name, _)| prefix.is_some_and(|prefix| prefix.eq_ignore_ascii_case(name)))
        .or(long_time);
    match digits.parse::<f64>().ok().zip(scale).map(|(number, (_, scale))| number * scale) {
        Some(value) if AMOUNTS.contains(&value) => Ok(value),
        Some(_) => {
            Err(ValueError::new(format!("the value must be above zero: from 1e-15 to 1e18 {unit}")))
        }
        None => Err(ValueError::new(match unit {
            "B" => "expected a size with its unit, such as 20kB, 1.5MB or 32KiB".into(),
            "s" => "expected a time with its unit, such as 50ms, 2s or 5min".into(),
            _ => format!("expected a number with its unit, such as 2.5 G{unit}"),
        })),
    }
}

pub fn parse_bytes(text: &str) -> Result<u64, ValueError> {
    match parse(text, "B")?.round() {
        ..1.0 => Err(ValueError::new("the size is less than a byte")),
        bytes => Ok(bytes as u64),
    }
}

/// Formats with four significant digits, in a form that [`parse`] reads.
pub fn format(value: f64, unit: &str) -> String {
    let fitting = prefixes(unit).find(|&(_, scale)| value >= scale);
    let (prefix, scale) = fitting.or(prefixes(unit).last()).unwrap_or(("", 1.0));
    format!("{} {prefix}{unit}", significant(value / scale))
}

/// Rounds to four significant digits.
pub fn significant(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

/// Formats a size exactly, in the largest binary unit that needs at most two decimals.
pub fn format_bytes(bytes: u64) -> String {
    let fits =
        |&(_, power): &(&str, u32)| bytes >> power > 0 && bytes.trailing_zeros() + 2 >= power;
    let (prefix, power) = BINARY.into_iter().find(fits).unwrap_or(("", 0));
    format!("{} {prefix}B", bytes as f64 / (1u64 << power) as f64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn decimal_and_binary_sizes_differ() {
        let sizes = ["1.5MB", "32KiB", "20kB", "20 KB", "1gib", "7B", "1e3kB"].map(parse_bytes);
        assert_eq!(sizes, [1_500_000, 32_768, 20_000, 20_000, 1 << 30, 7, 1_000_000].map(Ok));
        for text in ["", "12", "MB", "-1MB", "0kB", "1M", "1,5MB", "0.1B", "1e99GB", "nanB"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn m_is_milli_only_for_times() {
        assert_eq!(parse("2 MS", "s"), Ok(2e-3));
        assert_eq!([parse("5min", "s"), parse("1.5 H", "s")], [Ok(300.0), Ok(5400.0)]);
        assert_eq!(parse("2µs", "s"), Ok(2e-6));
        assert_eq!(parse("2 mhz", "Hz"), Ok(2e6));
        assert!(parse("1e-300 Hz", "Hz").is_err() && parse("1e300 s", "s").is_err());
        assert_eq!(format(28.123e9, "B/s"), "28.12 GB/s");
        assert_eq!(format_bytes(35 << 19), "17.5 MiB");
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn what_is_written_is_read_back(bytes in 1u64..1 << 30, shift in 0..20, time in 1e-10..1e3) {
            prop_assert_eq!(parse_bytes(&format_bytes(bytes << shift)), Ok(bytes << shift));
            prop_assert!((parse(&format(time, "s"), "s").unwrap() / time - 1.0).abs() < 6e-4);
        }

        #[test]
        fn any_text_is_a_positive_amount_or_refused(text in "[-0-9.eé ]{0,6}[kKMiİµ]{0,2}B?") {
            prop_assert!(parse(&text, "B").ok().is_none_or(|value| value > 0.0 && value.is_finite()));
        }
    }
}
