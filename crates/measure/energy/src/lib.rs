//! Energy meters. Each domain is read from the best source that this user may read: the perf power
//! PMU, powercap or hwmon, directly or through the root helper.
//!
//! A [`Meter`] gives the energy of consecutive intervals, and its owner must poll it. A [`Monitor`]
//! polls a meter in the background, and gives running totals to any thread.

mod accumulator;
mod domain;
mod hwmon;
mod meter;
mod monitor;
mod powercap;
mod reading;
mod sensor;

pub use domain::{Domain, Scope, Source};
pub use meter::Meter;
pub use monitor::{Monitor, Totals};
pub use powercap::{PowerLimit, Zone, zones};
pub use reading::{Energy, EnergyOrigin, Reading};
