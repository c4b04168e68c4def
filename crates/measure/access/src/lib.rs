//! Access to what the kernel shows to root only, and the reasons why a figure is out of reach. The
//! energy meters and the controls of the machine share it.

mod connection;
pub mod platform;
mod unavailable;

pub use connection::{Helper, HelperConnection, NoHelper, to_problem};
pub use unavailable::{MissingFigures, Unavailable};
