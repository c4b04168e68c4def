//! The time of a compiled loop's body, and how the model of the core finds it.

use eaves_ecm::Processor;
use eaves_ecm::core::{Cycles, Stall, simulate};
use eaves_result::Problem;

use super::mca::McaError;
use super::result::{InCoreOrigin, Port};
use crate::assembly::CompiledLoop;
use crate::code::CodeError;

/// A chain limits a loop if that is this many times as fast without it.
const MIN_CHAIN_FACTOR: f64 = 1.02;

/// Why a compiled loop has no in-core time.
#[derive(Debug, thiserror::Error)]
pub enum AnalysisError {
    #[error("the machine file names no target")]
    NoTarget,
    #[error("llvm-mca is not installed (Debian's package is llvm)")]
    NotInstalled,
    #[error(transparent)]
    Code(#[from] CodeError),
    #[error(transparent)]
    Mca(#[from] McaError),
    #[error("the model of the core lacks some of the loop's instructions, or their figures")]
    UnknownInstructions,
    /// The loop calls a function. Operation counts would be wrong too, so they are no fallback.
    #[error(transparent)]
    OpaqueCall(Problem),
}

/// All times are in cycles per unit of work.
pub(super) struct BodyTime {
    pub ports: Vec<Port>,
    /// The longest loop-carried dependency that the instructions show, or 0.
    pub in_registers: f64,
    pub origin: InCoreOrigin,
    pub method: String,
    pub note: Option<String>,
}

/// Runs an x86-64 loop through the model that a report uses. `per_unit` is the number of trips in a unit of work.
pub(super) fn on_core(
    found: &CompiledLoop,
    processor: &Processor,
    per_unit: f64,
) -> Option<BodyTime> {
    let (simulation, mut trip) = (simulate(&found.snippet()?, processor).ok()?, Cycles::default());
    simulation.cycles.iter().for_each(|own| trip.add_scaled(own, per_unit / own.steps));
    let unchained = trip.without[Stall::Chain as usize];
    let port = |name: &str, cycles, loads| Port { name: name.into(), cycles, loads };
    Some(BodyTime {
        ports: vec![
            port("dispatch and all ports", unchained, false),
            port("loads", trip.loading, true),
        ],
        in_registers: if trip.all > MIN_CHAIN_FACTOR * unchained { trip.all } else { 0.0 },
        origin: InCoreOrigin::Core,
        method: "the model of the core".into(),
        note: None,
    })
}
