//! Energy meters. Each domain is read from the best source that this user may read: the perf power
//! PMU, powercap or hwmon, directly or through the root helper.
//!
//! A [`Meter`] gives the energy of consecutive intervals, and its owner must poll it. A [`Monitor`]
//! gives running totals to any thread, for the [`Channel`]s that a [`Survey`] has chosen.

mod accumulator;
mod domain;
mod hwmon;
mod meter;
mod monitor;
mod perf;
mod poller;
mod powercap;
mod reading;
mod sensor;
mod survey;
mod totals;

pub use domain::{Domain, Scope, Source};
pub use meter::Meter;
pub use monitor::{Joules, Monitor};
pub use powercap::{PowerLimit, Zone, zones};
pub use reading::{Energy, EnergyOrigin, Reading};
pub use survey::{Channel, Survey};
pub use totals::Totals;
