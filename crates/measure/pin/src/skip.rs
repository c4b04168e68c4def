//! The skip mask, which names the threads that get no CPU of their own by the order in which they
//! start.

use std::str::FromStr;

/// Lower-case hexadecimal digits with no leading zero, so empty if no thread is skipped.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SkipMask(String);

const MAX_DIGITS: usize = 4096;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected up to {MAX_DIGITS} hexadecimal digits, such as 0x3 for the first two threads")]
pub struct SkipMaskError;

impl SkipMask {
    pub(crate) fn digits(&self) -> Option<&str> {
        Some(self.0.as_str()).filter(|digits| !digits.is_empty())
    }
}

impl FromStr for SkipMask {
    type Err = SkipMaskError;

    fn from_str(text: &str) -> Result<Self, SkipMaskError> {
        let text = text.trim().to_ascii_lowercase();
        let digits = text.strip_prefix("0x").unwrap_or(&text);
        let is_valid = (1..=MAX_DIGITS).contains(&digits.len())
            && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_valid.then(|| Self(digits.trim_start_matches('0').to_owned())).ok_or(SkipMaskError)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_one_mask_are_equal() {
        for text in ["0x1F", "1f", " 0X001f "] {
            assert_eq!(text.parse::<SkipMask>().unwrap().digits(), Some("1f"));
        }
        assert_eq!("0x0".parse::<SkipMask>().unwrap().digits(), None);
        for text in ["", "0x", "0xg", "-1", "1 2", &"f".repeat(5000)] {
            assert_eq!(text.parse::<SkipMask>(), Err(SkipMaskError));
        }
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_mask_keeps_its_value(mask in 1u128..) {
            let parsed: SkipMask = format!("{mask:#040X}").parse().unwrap();
            prop_assert_eq!(u128::from_str_radix(parsed.digits().unwrap(), 16), Ok(mask));
        }
    }
}
