//! Predicts the energy to solution for each core count and clock, from the machine file's power
//! model and the ECM model.

use eaves_ecm::Processor;
use eaves_result::Problem;
use schemars::JsonSchema;
use serde::Serialize;

use crate::incore::InCore;
use crate::scaling::{ScalingPoint, TeamTraffic};

const CLOCK_STEP_HERTZ: f64 = 1e8;

/// The cost of one run of the nest on one socket, at one core count and clock.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct OperatingPoint {
    pub cores: u32,
    pub clock_hertz: f64,
    pub watts: f64,
    pub seconds: f64,
    pub joules: f64,
}

/// The operating points of a socket, and the best ones among them.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Energy {
    pub least_energy: OperatingPoint,
    /// The point with the lowest energy-delay product.
    pub least_energy_delay: OperatingPoint,
    /// The point that takes the least energy among the fastest ones.
    pub fastest: OperatingPoint,
    pub points: Vec<OperatingPoint>,
}

impl Energy {
    /// `traffic` has an entry for each core count. `units` is the number of units of work in one run.
    pub fn new(
        processor: &Processor,
        in_core: &InCore,
        traffic: &[TeamTraffic],
        units: f64,
    ) -> Result<Self, Problem> {
        let power = processor.file.power.as_ref().ok_or(Problem::fixed(
            "the machine file has no power parameters",
            "run eaves power --sweep to fit them",
        ))?;
        let steps = ((power.max_clock_hertz - power.min_clock_hertz) / CLOCK_STEP_HERTZ - 1e-6)
            .ceil()
            .max(0.0) as u32;
        let mut points = Vec::new();
        for step in 0..=steps {
            let clock_hertz = (power.min_clock_hertz + f64::from(step) * CLOCK_STEP_HERTZ)
                .min(power.max_clock_hertz);
            for &TeamTraffic { team, ref lines } in
                traffic.iter().filter(|it| it.team.cores <= processor.socket_cores())
            {
                let cores = team.cores;
                let speed = ScalingPoint::new(processor, in_core, lines, team, clock_hertz)?;
                let (watts, seconds) = (
                    power.watts(cores, clock_hertz, speed.efficiency()),
                    units * speed.cycles / clock_hertz,
                );
                if watts <= 0.0 {
                    let gigahertz = clock_hertz / 1e9;
                    return Err(Problem::new(
                        format!(
                            "the power parameters give {watts:.1} W for {cores} cores at {gigahertz:.1} GHz"
                        ),
                        "correct them in the machine file",
                    ));
                }
                points.push(OperatingPoint {
                    cores,
                    clock_hertz,
                    watts,
                    seconds,
                    joules: watts * seconds,
                });
            }
        }
        let least = |cost: &dyn Fn(&OperatingPoint) -> f64| {
            points.iter().copied().min_by(|a, b| cost(a).total_cmp(&cost(b))).ok_or(Problem::fixed(
                "there is no operating point",
                "check the machine file's topology",
            ))
        };
        let shortest = least(&|it| it.seconds)?.seconds;
        Ok(Self {
            least_energy: least(&|it| it.joules)?,
            least_energy_delay: least(&|it| it.joules * it.seconds)?,
            fastest: least(&|it| {
                if it.seconds <= shortest * (1.0 + 1e-9) { it.joules } else { f64::INFINITY }
            })?,
            points,
        })
    }
}
