//! `eaves prefetch`: reads and switches the hardware prefetchers.

use eaves_control::prefetch::{self, State};
use eaves_control::{HelperConnection, Prefetcher, Request};
use eaves_result::Problem;
use eaves_topo::{IdSet, Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use super::change::{Change, Made};

/// The state of each prefetcher that the chosen CPUs have.
#[derive(Serialize, JsonSchema)]
pub struct PrefetcherStates {
    pub prefetchers: Vec<State>,
}

pub fn read(machine: &Machine, cpus: &IdSet) -> Result<PrefetcherStates, Problem> {
    let prefetchers =
        prefetch::read(&Root::live(), machine, cpus, &mut HelperConnection::default())?;
    Ok(PrefetcherStates { prefetchers })
}

/// Prepares to switch prefetchers on the cores of these CPUs. An empty `names` means all prefetchers.
pub fn switch(
    machine: Machine,
    cpus: &IdSet,
    names: &[Prefetcher],
    on: bool,
) -> Result<Change<PrefetcherStates>, Problem> {
    let (root, cpus) = (Root::live(), prefetch::whole_cores(&machine, cpus));
    let settings = prefetch::settings(&root, &machine, &cpus, names, on)?;
    Ok(Change::new(move |helper| {
        let warnings = helper.execute(&Request::Set(settings))?;
        let prefetchers = prefetch::read(&root, &machine, &cpus, helper)?;
        Ok(Made { warnings, state: PrefetcherStates { prefetchers } })
    }))
}
