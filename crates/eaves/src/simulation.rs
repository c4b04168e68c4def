//! How a result describes its use of the instrumentation engine.

use eaves_count::Measurement;
use eaves_result::Simulation;

/// What the engine did beyond counting. Its fields stand at the top of a JSON document.
pub struct EngineUse {
    pub skips_waiting: bool,
    pub simulation: Option<Simulation>,
}

impl EngineUse {
    pub fn of(measurement: &Measurement) -> Self {
        let engine = measurement.engine.as_ref();
        let shared_profile = engine.and_then(|engine| engine.shared_profile());
        Self {
            skips_waiting: shared_profile.is_some_and(|it| it.header().skips_waiting.get() != 0),
            simulation: engine.and_then(|engine| engine.simulation()),
        }
    }

    /// A sentence on what was simulated.
    pub fn note(&self) -> Option<String> {
        self.simulation.as_ref().map(Simulation::description)
    }
}
