//! Measures the actual core clock under arithmetic of each vector width, without hardware counters.

use eaves_kernel::{Chains, Operation, Target};
use eaves_result::{Isa, Precision};
use serde::Serialize;

use crate::{BenchError, Budget, Host, Quality, Routine, team};

/// The governor needs this time to react, and the core to recover from the previous load.
const WARM_UP_SECONDS: f64 = 0.05;

/// The clock of some cores that all run arithmetic in one ISA.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct ClockUnderLoad {
    /// The ISA of the load.
    pub isa: Isa,
    /// The number of loaded cores.
    pub cores: usize,
    /// The mean clock of the cores, as the median over time.
    pub hertz: f64,
    #[serde(flatten)]
    pub quality: Quality,
}

/// Chooses one ISA for each vector width. It prefers FMA, which draws the most power.
pub fn loads(host: &Host) -> Vec<Target> {
    let lanes = |target: &Target| target.lanes(Precision::Double);
    host.targets
        .chunk_by(|a, b| lanes(a) == lanes(b))
        .filter_map(|same| same.last().copied())
        .collect()
}

pub fn measure(cpus: &[u32], target: Target, budget: Budget) -> Result<ClockUnderLoad, BenchError> {
    let operation = if target.isa.has_fma() { Operation::Fma } else { Operation::Mul };
    let routine = Routine::probe(operation, target, Precision::Double, Chains::Many)?;
    let routine = &routine.expect("the operation was chosen for this ISA");
    let prepare = |_| {
        let mut frame = routine.code.frame();
        Ok(move |&passes: &u64| routine.run(&mut frame, None, passes))
    };
    let [_, estimate] = team::run(cpus, prepare, |team| {
        Ok([Budget::exactly(WARM_UP_SECONDS), budget]
            .map(|budget| budget.per_repeat(|passes| team.time(passes))))
    })?;
    Ok(ClockUnderLoad {
        isa: target.isa,
        cores: cpus.len(),
        hertz: estimate.clock_hertz,
        quality: estimate.quality,
    })
}
