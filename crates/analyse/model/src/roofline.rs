//! The Roofline model: the slowest of the arithmetic and of each level's bandwidth, all overlapping.

use eaves_machine::Rate;
use eaves_result::Level;
use serde::Serialize;

use crate::ecm::memory_rate;
use crate::traffic::Lines;
use crate::{Processor, Work};

#[derive(Debug, Clone, Serialize)]
pub struct Roof {
    /// `None` for the arithmetic.
    pub level: Option<Level>,
    /// Of all the cores: bytes per second, or FLOP/s.
    pub rate: f64,
    /// FLOPs per byte.
    pub intensity: Option<f64>,
    pub iterations_per_second: f64,
}

/// The roofs that the machine file knows and the nest can reach, the lowest first.
pub fn roofs(
    processor: &Processor,
    work: &Work,
    traffic: &[Lines],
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
        // On a full-duplex link, the lines of the lesser direction come on top of the rate.
        let both_ways = lines.map_or(1.0, |it| {
            let demanded = Lines { victims: 0.0, ..*it };
            demanded.total() / demanded.occupying(processor.is_duplex(index))
        });
        let link = processor.transfer(index).and_then(|row| row.rate);
        let rate = match (file.bandwidth_roof(level, cores), level) {
            // This link takes the measured bandwidth for its rate.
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
