//! Parsers for the values that several commands take, so that all of them accept the same forms.

use std::path::Path;
use std::time::Duration;

use eaves_text::ValueError;

const YEAR_SECONDS: f64 = 366.0 * 86_400.0;

/// Parses a time such as `500ms`, `10s`, `5min` or `2h`, between `MIN_MS` milliseconds and a year.
pub fn time<const MIN_MS: u64>(text: &str) -> Result<Duration, ValueError> {
    let seconds = eaves_text::units::parse(text, "s")?;
    match (MIN_MS as f64 / 1e3..=YEAR_SECONDS).contains(&seconds) {
        true => Ok(Duration::from_secs_f64(seconds)),
        false => Err(ValueError::new(format!("the time must be between {MIN_MS} ms and a year"))),
    }
}

/// Splits the arguments of `-g` at their commas, except for one that names a file.
pub fn group_names(words: &[String]) -> impl Iterator<Item = &str> {
    words.iter().flat_map(|word| word.split(|letter| letter == ',' && !Path::new(word).is_file()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_its_unit() {
        let milliseconds = ["100ms", "1.5 S", "2min", "2m", "1H", "2000us"]
            .map(|text| time::<1>(text).unwrap().as_millis());
        assert_eq!(milliseconds, [100, 1500, 120_000, 120_000, 3_600_000, 2]);
        for text in ["", "5", "0s", "-1s", "1us", "1e30h", "1mm", "h", "2d"] {
            assert!(time::<1>(text).is_err(), "{text}");
        }
        assert_eq!([time::<10>("10ms").is_ok(), time::<10>("9ms").is_ok()], [true, false]);
    }
}
