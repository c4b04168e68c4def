//! The PMUs of the machine that a plan is made for.

use eaves_pmu::{Hardware, Probe, TableError};

/// The machine that a plan is made for.
pub struct Host {
    pub hardware: Hardware,
    /// The probe that tells which events can be counted. `None` asks the running kernel.
    pub kernel: Option<Box<dyn Probe>>,
}

/// Describes this machine.
pub fn probe() -> Result<Host, TableError> {
    Ok(Host { hardware: Hardware::live()?, kernel: None })
}
