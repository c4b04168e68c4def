//! Deserialises the single values of a machine file. Each is checked as it is read, so that an error
//! has its line and column.

use eaves_result::{Named, OpenEnum};
use eaves_text::units;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The range of a number that must be above zero.
pub const POSITIVE: std::ops::RangeInclusive<f64> = 1e-9..=1e9;

/// Reads a name, whose letter case does not matter.
pub fn word<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(String::deserialize(from)?.trim().to_lowercase())
}

/// Reads a name without regard to letter case.
pub fn name<'de, D: Deserializer<'de>, T: Named>(from: D) -> Result<OpenEnum<T>, D::Error> {
    Ok(OpenEnum::new(&word(from)?))
}

pub fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    eaves_text::deserialize_text(from, "32 KiB", units::parse_bytes)
}

pub fn hertz<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    eaves_text::deserialize_text(from, "2.3 GHz", |text| units::parse(text, "Hz"))
}

pub fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    eaves_text::deserialize_text(from, "80 ns", |text| units::parse(text, "s"))
}

pub fn bytes_per_second<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    eaves_text::deserialize_text(from, "28 GB/s", |text| units::parse(text, "B/s"))
}

pub fn flops_per_second<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    eaves_text::deserialize_text(from, "48 GFLOP/s", |text| units::parse(text, "FLOP/s"))
}

pub fn positive<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let valid = Some(f64::deserialize(from)?).filter(|value| POSITIVE.contains(value));
    valid.ok_or(Error::custom("expected a number above 0: from 1e-9 to 1e9"))
}

pub fn not_negative<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let valid = Some(f64::deserialize(from)?).filter(|value| (0.0..=1e9).contains(value));
    valid.ok_or(Error::custom("expected a number from 0 up"))
}

pub fn polynomial<'de, D: Deserializer<'de>>(from: D) -> Result<[f64; 3], D::Error> {
    let factors = <[f64; 3]>::try_from(Vec::deserialize(from)?).ok();
    let valid = factors.filter(|factors| factors.iter().all(|factor| factor.abs() <= 1e9));
    valid.ok_or(Error::custom("expected three numbers: W, W/GHz and W/GHz²"))
}

pub fn count<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    let count = u32::try_from(i64::deserialize(from)?).ok();
    let valid = count.filter(|count| (1..=1 << 20).contains(count));
    valid.ok_or(Error::custom("expected a whole number from 1 to 1,048,576"))
}

/// Defines a reader of `Option<T>` for each reader of `T`.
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
