//! The clock that cores really run at under each width of arithmetic. It needs no counters.

use eaves_kernel::{Chains, Operation, Target};
use eaves_result::{Isa, Precision};
use serde::Serialize;

use crate::{BenchError, Budget, Host, Quality, Routine, team};

/// For the governor to react, and for the core to leave the state of the load before.
const WARM_UP_SECONDS: f64 = 0.05;

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub isa: Isa,
    pub cores: usize,
    /// The median over time of the cores' mean.
    pub hertz: f64,
    #[serde(flatten)]
    pub quality: Quality,
}

/// One for each width, with FMA if it is there, as that draws the most power.
pub fn loads(host: &Host) -> Vec<Target> {
    let lanes = |target: &Target| target.lanes(Precision::Double);
    host.targets
        .chunk_by(|a, b| lanes(a) == lanes(b))
        .filter_map(|same| same.last().copied())
        .collect()
}

pub fn measure(cpus: &[u32], target: Target, budget: Budget) -> Result<Point, BenchError> {
    let operation = if target.isa.has_fma() { Operation::Fma } else { Operation::Mul };
    let routine = Routine::probe(operation, target, Precision::Double, Chains::Many)?;
    let routine = &routine.expect("the operation was chosen for this ISA");
    let hire = |_| {
        let mut frame = routine.code.frame();
        Ok(move |&passes: &u64| routine.run(&mut frame, None, passes))
    };
    let [_, estimate] = team::run(cpus, hire, |team| {
        Ok([Budget::exactly(WARM_UP_SECONDS), budget]
            .map(|budget| budget.per_repeat(|passes| team.time(passes))))
    })?;
    Ok(Point {
        isa: target.isa,
        cores: cpus.len(),
        hertz: estimate.clock_hertz,
        quality: estimate.quality,
    })
}
