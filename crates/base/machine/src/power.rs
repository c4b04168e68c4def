//! The power model of a socket, which the energy predictions use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields;

/// The power model of Hofmann, Hager and Fey, for one socket. Each polynomial is in GHz and gives watts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Power {
    /// The power with no core active, as a polynomial in the uncore clock.
    #[serde(deserialize_with = "fields::polynomial")]
    pub base: [f64; 3],
    /// The power of one active core, as a polynomial in its clock.
    #[serde(deserialize_with = "fields::polynomial")]
    pub core: [f64; 3],
    /// The exponent of the parallel efficiency, which damps the part that depends on the clock.
    #[serde(deserialize_with = "fields::not_negative")]
    pub alpha: f64,
    #[serde(rename(deserialize = "min_clock"), deserialize_with = "fields::hertz")]
    pub min_clock_hertz: f64,
    #[serde(rename(deserialize = "max_clock"), deserialize_with = "fields::hertz")]
    pub max_clock_hertz: f64,
    /// The uncore clock. It is null where the uncore follows the cores.
    #[serde(
        default,
        rename(deserialize = "uncore_clock"),
        deserialize_with = "fields::some_hertz"
    )]
    #[schemars(!default)]
    pub uncore_clock_hertz: Option<f64>,
}

impl Power {
    /// The power of a socket with `cores` active cores that have the given parallel efficiency.
    pub fn watts(&self, cores: u32, clock_hertz: f64, efficiency: f64) -> f64 {
        let dynamic = |[_, linear, square]: [f64; 3], hertz: f64| {
            (linear + square * hertz / 1e9) * hertz / 1e9
        };
        let ([base_static, ..], [core_static, ..]) = (self.base, self.core);
        let base = base_static + dynamic(self.base, self.uncore_clock_hertz.unwrap_or(clock_hertz));
        let core = core_static + dynamic(self.core, clock_hertz) * efficiency.powf(self.alpha);
        base + f64::from(cores) * core
    }
}
