//! Parses the macro definitions and sizes that `-D` gives.

use std::str::FromStr;

use eaves_text::ValueError;

/// A macro or a size with its value, as in `-D NAME=VALUE`.
#[derive(Debug, Clone, PartialEq)]
pub struct Define {
    pub name: String,
    pub value: String,
}

/// Parses a whole number such as `5000`, `5_000` or `5e3`.
pub fn whole_number(text: &str) -> Option<i64> {
    let digits = Some(text.trim().replace('_', "")).filter(|it| {
        it.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
    })?;
    let exponential = || {
        digits
            .parse::<f64>()
            .ok()
            .filter(|it| digits.contains(['e', 'E']) && it.fract() == 0.0 && it.abs() < 9e18)
    };
    digits.parse().ok().or_else(|| exponential().map(|it| it as i64))
}

/// Checks the name of a size. A member may be written with `.`, `->` or `%`, and is returned with `.`.
pub fn size_name(text: &str) -> Result<String, ValueError> {
    let name = text.trim().replace("->", ".").replace('%', ".");
    let is_valid = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_alphanumeric() || "_.[](),".contains(it));
    is_valid.then_some(name).ok_or_else(|| ValueError::new(format!("`{text}` is not a name")))
}

impl FromStr for Define {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        let is_number_like = value.trim().starts_with(|first: char| first.is_ascii_digit());
        let value = match whole_number(value) {
            Some(number) => number.to_string(),
            None if is_number_like && value.contains(',') && value.contains('=') => {
                let separate = text.replace(',', " -D ");
                return Err(ValueError::new(format!("give each name its own -D: -D {separate}")));
            }
            None if is_number_like
                && (value.contains(',') || value.trim().ends_with(['k', 'K', 'M', 'G'])) =>
            {
                return Err(ValueError::new("write a size as 5000, 5_000 or 5e3"));
            }
            None => value.trim().to_owned(),
        };
        Ok(Self { name: size_name(name)?, value })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_a_whole_number_and_anything_else_a_macro() {
        let value = |text: &str| text.parse::<Define>().map(|define| define.value);
        assert_eq!(
            ["N=1e6", "N=1_000", "N", "T=float", "H=1.0"].map(|text| value(text).unwrap()),
            ["1000000", "1000", "1", "float", "1.0"]
        );
        assert!(value("N=1,000").is_err() && value("N=10M").is_err() && value("1=1").is_err());
    }
}
