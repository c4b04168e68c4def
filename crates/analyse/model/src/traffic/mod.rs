//! Predicts the cache lines that a nest moves between the levels of the memory hierarchy.

mod analytic;
mod conditions;
mod conflicts;
mod footprint;
mod simulated;

pub use conditions::{ConditionInLevel, LayerCondition, SizeLimit, conditions};
pub use footprint::AccessPattern;
pub use simulated::{SimulationError, simulate};
