//! Finds the energy events of perf's power PMUs.

use eaves_pmu::{Event, Hardware};
use eaves_result::Problem;

use crate::domain::Domain;

/// The perf events of each domain, in the order of preference. AMD's cores have a PMU of their own.
const EVENTS: [(Domain, &str); 6] = [
    (Domain::Package, "power/energy-pkg/"),
    (Domain::Cores, "power/energy-cores/"),
    (Domain::Cores, "power_core/energy-core/"),
    (Domain::Graphics, "power/energy-gpu/"),
    (Domain::Dram, "power/energy-ram/"),
    (Domain::Platform, "power/energy-psys/"),
];

/// Resolves every energy event, or says why the kernel does not offer it.
pub(crate) fn events(
    hardware: &Hardware,
) -> impl Iterator<Item = (Domain, Result<Event, Problem>)> {
    EVENTS.into_iter().map(|(domain, text)| (domain, hardware.uncore_event(text)))
}

impl Domain {
    /// Whether the kernel has a perf event for the domain, whether or not this user may open it.
    pub fn has_event_on(self, hardware: &Hardware) -> bool {
        events(hardware).any(|(domain, event)| domain == self && event.is_ok())
    }
}

/// Adds the helper to the remedy for an event that the kernel refuses to open.
pub(crate) fn or_install_helper(Problem { cause, remedy }: Problem) -> Problem {
    Problem::new(cause, format!("{remedy}, or have root install eaves-helper; see docs/helper.md"))
}
