//! The cost of moving a cache line between two levels, which the ECM model uses.

use std::fmt::{self, Display};
use std::str::FromStr;

use eaves_result::Level;
use eaves_text::{ValueError, units};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::fields;

/// The link between a level and the one above it. The row of L1 describes the core's own loads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub level: Level,
    /// The rate of every line, in either direction, as text: "32 B/cy", "40 GB/s" or "saturated".
    #[schemars(with = "Option<String>")]
    pub rate: Option<Rate>,
    /// The cycles that each loaded line costs on top of the rate.
    #[serde(default, rename(deserialize = "load"), deserialize_with = "fields::not_negative")]
    #[schemars(!default)]
    pub load_cycles: f64,
    /// The cycles that each write-back costs on top of the rate. For L1, they are the cycles for which
    /// a write-back blocks the core's loads.
    #[serde(default, rename(deserialize = "store"), deserialize_with = "fields::not_negative")]
    #[schemars(!default)]
    pub store_cycles: f64,
    /// Whether both directions work at the same time, each at the full rate.
    #[serde(default)]
    #[schemars(!default)]
    pub duplex: bool,
    /// Whether this link's time overlaps with that of the others, instead of adding to it.
    #[serde(default)]
    #[schemars(!default)]
    pub overlaps: bool,
    /// For a link that overlaps, the share of the time for hits in the caches above that adds to it all the same.
    #[serde(default, deserialize_with = "fields::not_negative")]
    pub exposed: f64,
    /// For L1, whether the core's stores count together with its loads.
    #[serde(default)]
    #[schemars(!default)]
    pub with_stores: bool,
}

/// The bandwidth of a link. It is that of one core for a cache, and of one NUMA node for memory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rate {
    BytesPerCycle(f64),
    BytesPerSecond(f64),
    /// The file's best memory bandwidth within one NUMA node, for the most similar kernel.
    Saturated,
}

impl Transfer {
    /// A link that costs nothing and does not overlap.
    pub fn new(level: Level) -> Self {
        Self {
            level,
            rate: None,
            load_cycles: 0.0,
            store_cycles: 0.0,
            duplex: false,
            overlaps: false,
            exposed: 0.0,
            with_stores: false,
        }
    }

    /// Whether the link has a rate, and that rate holds in both directions at once.
    pub fn has_duplex_rate(&self) -> bool {
        self.duplex && self.rate.is_some()
    }
}

impl Rate {
    /// Returns `None` for `Saturated`, which depends on the measured bandwidths.
    pub(crate) fn bytes_per_second(self, clock_hertz: f64) -> Option<f64> {
        match self {
            Self::BytesPerCycle(bytes) => Some(bytes * clock_hertz),
            Self::BytesPerSecond(rate) => Some(rate),
            Self::Saturated => None,
        }
    }
}

impl Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::BytesPerCycle(bytes) => write!(f, "{} B/cy", units::significant(bytes)),
            Self::BytesPerSecond(bytes) => f.write_str(&units::format(bytes, "B/s")),
            Self::Saturated => f.write_str("saturated"),
        }
    }
}

impl FromStr for Rate {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let text = text.trim().to_lowercase();
        let rate = match text.strip_suffix("/cy").or(text.strip_suffix("/cycle")) {
            _ if text == "saturated" => Ok(Self::Saturated),
            Some(bytes) => units::parse(bytes, "B").map(Self::BytesPerCycle),
            None => units::parse(&text, "B/s").map(Self::BytesPerSecond),
        };
        rate.map_err(|_| {
            ValueError::new(
                "expected a rate above zero, such as \"32 B/cy\" or \"28 GB/s\", or \"saturated\"",
            )
        })
    }
}

eaves_text::stored_as_text!(Rate: "32 B/cy");

/// A transfer, with its rate repeated as a number so that readers need not parse the text.
#[derive(Serialize, JsonSchema)]
pub(crate) struct TransferWithNumbers<'a> {
    #[serde(flatten)]
    transfer: &'a Transfer,
    /// The value of `rate`, if it is given in this unit.
    #[serde(default)]
    bytes_per_cycle: Option<f64>,
    /// The value of `rate`, if it is given in this unit.
    #[serde(default)]
    bytes_per_second: Option<f64>,
}

pub(crate) fn serialize_with_numbers<S: Serializer>(
    transfers: &[Transfer],
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_seq(transfers.iter().map(|transfer| {
        let (bytes_per_cycle, bytes_per_second) = match transfer.rate {
            Some(Rate::BytesPerCycle(bytes)) => (Some(bytes), None),
            Some(Rate::BytesPerSecond(bytes)) => (None, Some(bytes)),
            Some(Rate::Saturated) | None => (None, None),
        };
        TransferWithNumbers { transfer, bytes_per_cycle, bytes_per_second }
    }))
}
