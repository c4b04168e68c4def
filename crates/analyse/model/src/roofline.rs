//! Applies the machine's roofline to a loop nest. Arithmetic and all transfers overlap, so the slowest
//! of them sets the speed.

use eaves_ecm::{LinkTraffic, Processor};
use eaves_machine::Roofline;
use eaves_result::Level;
use schemars::JsonSchema;
use serde::Serialize;

use crate::work::Work;

/// One ceiling of the Roofline model.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Roof {
    /// The level whose bandwidth this is. It is absent for the peak FLOP rate.
    pub level: Option<Level>,
    /// The rate of all cores together, in bytes per second or in FLOP/s.
    pub rate: f64,
    /// The arithmetic intensity at this level, in FLOPs per byte.
    pub intensity: Option<f64>,
    /// The highest speed that this ceiling allows.
    pub iterations_per_second: f64,
}

/// The ceilings that the machine file has and that apply to the nest, the lowest first.
pub fn roofs(
    processor: &Processor,
    work: &Work,
    traffic: &[LinkTraffic],
    cores: u32,
    clock_hertz: f64,
) -> Vec<Roof> {
    let roofline = Roofline::new(&processor.file).at_clock(clock_hertz);
    let flops = work.all_flops();
    let peak = roofline.peak(work.precision, cores).filter(|_| flops > 0.0);
    let arithmetic = peak.map(|rate| Roof {
        level: None,
        rate,
        intensity: None,
        iterations_per_second: rate / flops,
    });

    let bandwidth = |index: usize| {
        let level = processor.level(index);
        let (bytes, rate) = match index.checked_sub(1).map(|link| traffic[link].demanded()) {
            // L1 serves the loads and stores themselves.
            None => (work.bytes.into(), roofline.measured_bandwidth(level, cores)?),
            Some(lines) => (
                lines.total() * processor.line_bytes as f64 / f64::from(work.unit),
                roofline.bandwidth_for(level, cores, lines)?,
            ),
        };
        (bytes > 0.0).then(|| Roof {
            level: Some(level),
            rate,
            intensity: Some(flops / bytes),
            iterations_per_second: rate / bytes,
        })
    };
    let mut roofs: Vec<Roof> =
        arithmetic.into_iter().chain((0..=traffic.len()).filter_map(bandwidth)).collect();
    roofs.sort_by(|a, b| a.iterations_per_second.total_cmp(&b.iterations_per_second));
    roofs
}
