//! The Roofline model. Arithmetic and all transfers overlap, so the slowest of them sets the speed.

use eaves_machine::Rate;
use eaves_result::Level;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ecm::memory_rate;
use crate::processor::Processor;
use crate::traffic::LinkTraffic;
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
    let (file, flops) = (&processor.file, work.all_flops());
    let (pace, all_cores) = (clock_hertz / file.clock_hertz, f64::from(cores));
    let from_instructions = || {
        let rate = |operation: &str| {
            let rows = file
                .instructions
                .iter()
                .filter(|row| row.operation == operation && row.precision == work.precision);
            rows.map(|row| row.per_cycle * f64::from(row.lanes)).reduce(f64::max)
        };
        rate("fma")
            .map(|fma| 2.0 * fma)
            .or_else(|| Some(rate("add")? + rate("mul")?))
            .map(|per_cycle| per_cycle * file.clock_hertz)
    };
    let one_core = || {
        file.best_peak(work.precision, None)
            .map(|peak| peak.flops_per_second)
            .or_else(from_instructions)
    };
    let peak = file
        .peak_roof(work.precision, cores)
        .or_else(|| Some(one_core()? * all_cores))
        .filter(|_| flops > 0.0);
    let arithmetic = peak.map(|peak| Roof {
        level: None,
        rate: peak * pace,
        intensity: None,
        iterations_per_second: peak * pace / flops,
    });

    let bandwidth = |index: usize| {
        let level = processor.level(index);
        let lines = index.checked_sub(1).map(|link| &traffic[link]);
        let bytes = lines.map_or(work.bytes.into(), |it| {
            (it.loaded + it.written) * processor.line_bytes as f64 / f64::from(work.unit)
        });
        let nodes = all_cores / f64::from(cores.min(file.node_cores()));
        // On a full-duplex link, the lines of the less busy direction come on top of the rate.
        let both_ways = lines.map_or(1.0, |it| {
            let demanded = LinkTraffic { victims: 0.0, ..*it };
            demanded.total() / demanded.occupying(processor.is_duplex(index))
        });
        let link = processor.transfer(index).and_then(|row| row.rate);
        let rate = match (file.bandwidth_roof(level, cores), level) {
            // The rate of this link is the measured bandwidth.
            (Some(measured), Level::Memory) if link == Some(Rate::Saturated) => {
                measured * both_ways
            }
            (Some(measured), Level::Memory) => measured,
            (Some(measured), _) => measured * pace,
            (None, Level::Memory) => {
                memory_rate(processor, lines?, clock_hertz)? * nodes * both_ways
            }
            (None, _) => match link? {
                Rate::BytesPerCycle(bytes) => bytes * clock_hertz * all_cores * both_ways,
                Rate::BytesPerSecond(rate) => rate * all_cores * both_ways,
                Rate::Saturated => return None,
            },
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
