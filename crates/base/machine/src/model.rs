//! The parts of a machine file that only the models read: transfers, the target, and power.

use std::fmt::{self, Display};
use std::str::FromStr;

use eaves_result::Architecture;
use eaves_text::units;
use serde::{Deserialize, Serialize};

use crate::fields;
use eaves_result::Level;

/// Between a level and the one above it. L1's row is about the core's own loads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub level: Level,
    /// For every line, whichever way it goes.
    pub rate: Option<Rate>,
    /// On top of that, for each line that is loaded.
    #[serde(default, rename(deserialize = "load"), deserialize_with = "fields::not_negative")]
    pub load_cycles: f64,
    /// On top of that, for each changed line that is written back. For L1, what its loads lose by one.
    #[serde(default, rename(deserialize = "store"), deserialize_with = "fields::not_negative")]
    pub store_cycles: f64,
    /// Whether both directions work at the same time, each at the full rate.
    #[serde(default)]
    pub duplex: bool,
    /// Whether its time runs beside the others', and is not added to them.
    #[serde(default)]
    pub overlaps: bool,
    /// For L1: whether the core's stores count with its loads.
    #[serde(default)]
    pub with_stores: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rate {
    BytesPerCycle(f64),
    /// For memory, of one saturated NUMA node.
    BytesPerSecond(f64),
    /// The best of the file's bandwidths within one NUMA node, for the most similar kernel.
    Saturated,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub architecture: Architecture,
    /// As compilers and llvm-mca name it, such as `haswell`.
    #[serde(deserialize_with = "fields::word")]
    pub cpu: String,
}

/// The model of Hofmann, Hager and Fey, for one socket. Each polynomial is in GHz and gives watts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Power {
    /// With no core at work, against the uncore's clock.
    #[serde(deserialize_with = "fields::polynomial")]
    pub base: [f64; 3],
    /// Of one core at work, against its clock.
    #[serde(deserialize_with = "fields::polynomial")]
    pub core: [f64; 3],
    /// The exponent of the parallel efficiency, which damps the part that depends on the clock.
    #[serde(deserialize_with = "fields::not_negative")]
    pub alpha: f64,
    #[serde(rename(deserialize = "min_clock"), deserialize_with = "fields::hertz")]
    pub min_clock_hertz: f64,
    #[serde(rename(deserialize = "max_clock"), deserialize_with = "fields::hertz")]
    pub max_clock_hertz: f64,
    /// Left out where the uncore follows the cores.
    #[serde(
        default,
        rename(deserialize = "uncore_clock"),
        deserialize_with = "fields::some_hertz"
    )]
    pub uncore_clock_hertz: Option<f64>,
}

impl Transfer {
    /// It costs nothing, and does not overlap.
    pub fn new(level: Level) -> Self {
        Self {
            level,
            rate: None,
            load_cycles: 0.0,
            store_cycles: 0.0,
            duplex: false,
            overlaps: false,
            with_stores: false,
        }
    }

    pub(crate) fn flaw(&self) -> Option<String> {
        let has_cost = self.rate.is_some() || self.load_cycles > 0.0;
        let problem = match self.level {
            Level::Cache(1) if has_cost => {
                "the cost of L1 comes from the instructions, not from here"
            }
            Level::Cache(1) => return None,
            _ if !has_cost => "a transfer needs a rate, or the cycles of a load",
            _ if self.with_stores => "with_stores is only for L1",
            Level::Cache(_) if self.rate == Some(Rate::Saturated) => {
                "only memory's rate can be \"saturated\""
            }
            _ => return None,
        };
        Some(problem.into())
    }
}

impl Power {
    /// `efficiency` is the speed of the cores together, over that of as many single ones.
    pub fn watts(&self, cores: u32, clock_hertz: f64, efficiency: f64) -> f64 {
        let varying = |[_, linear, square]: [f64; 3], hertz: f64| {
            (linear + square * hertz / 1e9) * hertz / 1e9
        };
        let base =
            self.base[0] + varying(self.base, self.uncore_clock_hertz.unwrap_or(clock_hertz));
        base + f64::from(cores)
            * (self.core[0] + varying(self.core, clock_hertz) * efficiency.powf(self.alpha))
    }

    pub(crate) fn flaw(&self) -> Option<String> {
        let clocks = self.min_clock_hertz..=self.max_clock_hertz;
        (clocks.is_empty() || self.max_clock_hertz > 20e9).then(|| {
            "the clocks must rise from min_clock to max_clock, and stay below 20 GHz".into()
        })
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
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let rate = match text.strip_suffix("/cy").or(text.strip_suffix("/cycle")) {
            _ if text == "saturated" => Ok(Self::Saturated),
            Some(bytes) => units::parse(bytes, "B").map(Self::BytesPerCycle),
            None => units::parse(&text, "B/s").map(Self::BytesPerSecond),
        };
        rate.map_err(|_| {
            "expected a rate above zero, such as \"32 B/cy\" or \"28 GB/s\", or \"saturated\""
                .into()
        })
    }
}
