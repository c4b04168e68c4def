//! How single values are spelt. Each is checked as it is read, so that an error has its place.

use std::fmt::{self, Display};
use std::str::FromStr;

use eaves_text::units;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Architecture, Level, Precision, Rate};

pub const POSITIVE: std::ops::RangeInclusive<f64> = 1e-9..=1e9;

/// A string that is checked inside the visitor, where the error gets the value's own place.
fn text<'de, D: Deserializer<'de>, T>(
    from: D,
    example: &str,
    read: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Text<'a, F>(&'a str, F);
    impl<T, F: FnOnce(&str) -> Result<T, String>> Visitor<'_> for Text<'_, F> {
        type Value = T;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "text in quotes, such as \"{}\"", self.0)
        }
        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            self.1(text).map_err(E::custom)
        }
    }
    from.deserialize_str(Text(example, read))
}

pub fn word<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(String::deserialize(from)?.trim().to_lowercase())
}

pub fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    text(from, "32 KiB", units::parse_bytes)
}

pub fn hertz<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    text(from, "2.3 GHz", |text| units::parse(text, "Hz"))
}

pub fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    text(from, "80 ns", |text| units::parse(text, "s"))
}

pub fn bytes_per_second<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    text(from, "28 GB/s", |text| units::parse(text, "B/s"))
}

pub fn flops_per_second<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    text(from, "48 GFLOP/s", |text| units::parse(text, "FLOP/s"))
}

pub fn positive<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let fit = Some(f64::deserialize(from)?).filter(|value| POSITIVE.contains(value));
    fit.ok_or(Error::custom("expected a number above 0: from 1e-9 to 1e9"))
}

pub fn not_negative<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let fit = Some(f64::deserialize(from)?).filter(|value| (0.0..=1e9).contains(value));
    fit.ok_or(Error::custom("expected a number from 0 up"))
}

pub fn polynomial<'de, D: Deserializer<'de>>(from: D) -> Result<[f64; 3], D::Error> {
    let factors = <[f64; 3]>::try_from(Vec::deserialize(from)?).ok();
    let fit = factors.filter(|factors| factors.iter().all(|factor| factor.abs() <= 1e9));
    fit.ok_or(Error::custom("expected three numbers: W, W/GHz and W/GHz²"))
}

pub fn count<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    let count = u32::try_from(i64::deserialize(from)?).ok();
    let fit = count.filter(|count| (1..=1 << 20).contains(count));
    fit.ok_or(Error::custom("expected a whole number from 1 to 1,048,576"))
}

macro_rules! optional {
    ($($name:ident: $read:ident -> $type:ty),*) => {$(
        pub fn $name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<$type>, D::Error> {
            $read(from).map(Some)
        }
    )*};
}

optional!(
    some_bytes: bytes -> u64,
    some_hertz: hertz -> f64,
    some_bytes_per_second: bytes_per_second -> f64,
    some_positive: positive -> f64,
    some_count: count -> u32
);

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cache(level) => write!(f, "L{level}"),
            Self::Memory => f.write_str("MEM"),
        }
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_bytes() {
            b"mem" | b"memory" => Ok(Self::Memory),
            [b'l', digit @ b'1'..=b'9'] => Ok(Self::Cache(u32::from(digit - b'0'))),
            _ => Err("expected a level: L1, L2, L3 and so on, or MEM".into()),
        }
    }
}

impl Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Double => "double",
            Self::Single => "single",
        })
    }
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "double" | "dp" => Ok(Self::Double),
            "single" | "sp" | "float" => Ok(Self::Single),
            _ => Err("expected double or single".into()),
        }
    }
}

macro_rules! stored_as_text {
    ($($type:ty: $example:literal),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                text(from, $example, str::parse)
            }
        }
    )*};
}

stored_as_text!(Level: "L1", Precision: "double", Rate: "32 B/cy", Architecture: "x86-64");
