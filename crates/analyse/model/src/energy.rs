//! Energy to solution against cores and clock: the machine file's power model on top of ECM.

use serde::Serialize;

use crate::Processor;
use crate::incore::InCore;
use crate::scaling::Point;
use crate::team::Team;
use crate::traffic::Lines;

const CLOCK_STEP_HERTZ: f64 = 1e8;

/// For one run of the nest on one socket.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct OperatingPoint {
    pub cores: u32,
    pub clock_hertz: f64,
    pub watts: f64,
    pub seconds: f64,
    pub joules: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Energy {
    pub least_energy: OperatingPoint,
    /// The least product of energy and time.
    pub least_energy_delay: OperatingPoint,
    /// Of the fastest, the one that takes the least energy.
    pub fastest: OperatingPoint,
    pub points: Vec<OperatingPoint>,
}

impl Energy {
    /// `traffic` is by count of cores. `units` is the work of one run. Fails with the cause and its remedy.
    pub fn new(
        processor: &Processor,
        in_core: &InCore,
        traffic: &[(Team, Vec<Lines>)],
        units: f64,
    ) -> Result<Self, String> {
        let power = processor
            .file
            .power
            .as_ref()
            .ok_or("the machine file has no power parameters; eaves power --sweep fits them")?;
        let steps = ((power.max_clock_hertz - power.min_clock_hertz) / CLOCK_STEP_HERTZ - 1e-6)
            .ceil()
            .max(0.0) as u32;
        let mut points = Vec::new();
        for step in 0..=steps {
            let clock_hertz = (power.min_clock_hertz + f64::from(step) * CLOCK_STEP_HERTZ)
                .min(power.max_clock_hertz);
            for &(team @ Team { cores, .. }, ref lines) in
                traffic.iter().filter(|(team, _)| team.cores <= processor.socket_cores())
            {
                let speed = Point::new(processor, in_core, lines, team, clock_hertz)?;
                let (watts, seconds) = (
                    power.watts(cores, clock_hertz, speed.efficiency()),
                    units * speed.cycles / clock_hertz,
                );
                if watts <= 0.0 {
                    return Err(format!(
                        "the power parameters give {watts:.1} W for {cores} cores at {:.1} GHz; correct them",
                        clock_hertz / 1e9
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
            points
                .iter()
                .copied()
                .min_by(|a, b| cost(a).total_cmp(&cost(b)))
                .ok_or("there is no operating point")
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
