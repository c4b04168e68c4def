//! The Execution-Cache-Memory model of one core.

use eaves_machine::{Rate, Transfer};
use eaves_result::Level;
use serde::Serialize;

use crate::Processor;
use crate::incore::InCore;
use crate::traffic::Lines;

/// In cycles per unit of work.
#[derive(Debug, Clone, Serialize)]
pub struct Ecm {
    pub overlap: f64,
    pub non_overlap: f64,
    /// By link, from L1-L2 on.
    pub transfers: Vec<f64>,
    /// For `non_overlap` and then each transfer: whether it runs beside the rest on this machine.
    pub overlapping: Vec<bool>,
    /// If the data came from each level, from L1 to memory.
    pub by_level: Vec<f64>,
    pub cycles: f64,
}

/// What takes the most time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bottleneck {
    Execution,
    Loads,
    /// With the index of the link.
    Transfer(usize),
}

/// The bytes per second that one NUMA node's memory gives to all its cores. A full-duplex link
/// gives them in each direction.
pub(crate) fn memory_rate(processor: &Processor, lines: &Lines, clock_hertz: f64) -> Option<f64> {
    let measured = || {
        processor
            .file
            .saturated_bandwidth(lines.written / lines.total().max(f64::MIN_POSITIVE))
            .map(|(rate, _)| rate)
    };
    match processor.transfer(processor.caches.len()).and_then(|row| row.rate) {
        Some(Rate::BytesPerSecond(rate)) => Some(rate),
        Some(Rate::BytesPerCycle(bytes)) => Some(bytes * clock_hertz),
        Some(Rate::Saturated) | None => measured(),
    }
}

fn transfer_cycles(
    processor: &Processor,
    row: &Transfer,
    lines: &Lines,
    clock_hertz: f64,
) -> Option<f64> {
    let bytes_per_cycle = match row.rate {
        Some(Rate::BytesPerCycle(bytes)) => bytes,
        Some(Rate::BytesPerSecond(rate)) => rate / clock_hertz,
        Some(Rate::Saturated) => memory_rate(processor, lines, clock_hertz)? / clock_hertz,
        None => f64::INFINITY,
    };
    let per_line = processor.line_bytes as f64 / bytes_per_cycle;
    // Memory takes its time whatever the core's clock.
    let stretch =
        if row.level == Level::Memory { clock_hertz / processor.file.clock_hertz } else { 1.0 };
    let loading = lines.loaded * row.load_cycles * stretch;
    let storing = lines.written * row.store_cycles * stretch;
    // Beside a rate these cycles are penalties, which the other direction does not hide.
    let extra =
        if row.duplex && row.rate.is_none() { loading.max(storing) } else { loading + storing };
    Some(lines.occupying(row.duplex) * per_line + extra)
}

impl Ecm {
    /// Fails with the cause and its remedy.
    pub fn new(
        processor: &Processor,
        in_core: &InCore,
        traffic: &[Lines],
        clock_hertz: f64,
    ) -> Result<Self, String> {
        let cycles = |(index, lines): (usize, &Lines)| {
            let known = processor
                .transfer(index + 1)
                .and_then(|row| transfer_cycles(processor, row, lines, clock_hertz));
            known.or((lines.total() == 0.0).then_some(0.0)).ok_or_else(|| {
                format!("the machine file has no transfer or bandwidth for {}; add one, or run eaves machine", processor.level(index + 1))
            })
        };
        let transfers: Vec<f64> =
            traffic.iter().enumerate().map(cycles).collect::<Result<_, _>>()?;
        let overlapping: Vec<bool> = (0..=traffic.len())
            .map(|index| processor.transfer(index).is_some_and(|row| row.overlaps))
            .collect();
        // L1 cannot serve loads while it reads out a changed line.
        let evicting =
            processor.transfer(0).map_or(0.0, |row| row.store_cycles * traffic[0].written);
        let non_overlap = match in_core.reading {
            Some(reading) if evicting > 0.0 => in_core.non_overlap.max(reading + evicting),
            _ => in_core.non_overlap,
        };
        let (mut longest, mut sum) = (in_core.overlap, 0.0);
        let so_far = |(&cycles, &overlaps): (&f64, &bool)| {
            if overlaps {
                longest = longest.max(cycles)
            } else {
                sum += cycles
            }
            longest.max(sum)
        };
        let mut by_level: Vec<f64> =
            [&non_overlap].into_iter().chain(&transfers).zip(&overlapping).map(so_far).collect();
        by_level[0] = in_core.overlap.max(in_core.non_overlap);
        Ok(Self {
            overlap: in_core.overlap,
            non_overlap,
            cycles: by_level[traffic.len()],
            transfers,
            overlapping,
            by_level,
        })
    }

    /// All that makes up the prediction: one part that runs beside the rest, or those that add up.
    pub fn critical_path(&self) -> Vec<(Bottleneck, f64)> {
        let transfers = self
            .transfers
            .iter()
            .enumerate()
            .map(|(index, &cycles)| (Bottleneck::Transfer(index), cycles));
        let parts = [(Bottleneck::Loads, self.non_overlap)]
            .into_iter()
            .chain(transfers)
            .zip(self.overlapping.iter().copied());
        let beside =
            [((Bottleneck::Execution, self.overlap), true)].into_iter().chain(parts.clone());
        match beside.filter(|&((_, cycles), overlaps)| overlaps && cycles >= self.cycles).last() {
            Some((part, _)) => vec![part],
            None => parts.filter(|(_, overlaps)| !overlaps).map(|(part, _)| part).collect(),
        }
    }
}
