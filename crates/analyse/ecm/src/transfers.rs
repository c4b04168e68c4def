//! The Execution-Cache-Memory (ECM) model, which combines the in-core time of one core with the times
//! of its cache-line transfers.

use eaves_machine::{Rate, Roofline, Transfer};
use eaves_result::{Level, Problem};
use schemars::JsonSchema;
use serde::Serialize;

use crate::lines::LinkTraffic;
use crate::link::Link;
use crate::processor::Processor;

/// Hits expose at most this many times a link's own time.
const MAX_EXPOSURE: f64 = 2.0;

/// The cycles that some work takes if the caches deliver its lines in time.
#[derive(Debug, Clone, Copy)]
pub struct InCoreTime {
    /// The time that overlaps with cache-line transfers.
    pub overlap: f64,
    /// The time that does not: the loads, and on some machines the stores.
    pub non_overlap: f64,
    /// The part of that in which L1 serves loads, if it is known.
    pub reading: Option<f64>,
}

/// The ECM model of one core, in cycles per unit of work.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Ecm {
    /// The in-core time that overlaps with data transfers.
    pub overlap: f64,
    /// The time of the loads from L1.
    pub non_overlap: f64,
    /// The transfer time of each link, starting with L1-L2.
    pub transfers: Vec<f64>,
    /// For `non_overlap` and then each transfer, whether it overlaps with the others on this machine.
    pub overlapping: Vec<bool>,
    /// The total time if the data came from each level, from L1 to memory.
    pub by_level: Vec<f64>,
    /// The predicted total time.
    pub cycles: f64,
}

/// A term of the ECM model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Component {
    Execution,
    Loads,
    Transfer(Link),
}

/// The time of one term, in cycles per unit of work.
#[derive(Debug, Clone, Copy)]
pub struct Contribution {
    pub component: Component,
    pub cycles: f64,
    /// Whether it overlaps with the other terms. Those that do not overlap add up.
    pub overlaps: bool,
}

/// The saturated memory bandwidth of one NUMA node, in bytes per second. On a full-duplex link it
/// applies to each direction.
pub fn memory_rate(processor: &Processor, lines: &LinkTraffic, clock_hertz: f64) -> Option<f64> {
    Roofline::new(&processor.file).at_clock(clock_hertz).node_bandwidth(lines.demanded())
}

fn transfer_cycles(
    processor: &Processor,
    row: &Transfer,
    lines: &LinkTraffic,
    clock_hertz: f64,
) -> Option<f64> {
    let bytes_per_cycle = match row.rate {
        Some(Rate::BytesPerCycle(bytes)) => bytes,
        Some(Rate::BytesPerSecond(rate)) => rate / clock_hertz,
        Some(Rate::Saturated) => memory_rate(processor, lines, clock_hertz)? / clock_hertz,
        None => f64::INFINITY,
    };
    let per_line = processor.line_bytes as f64 / bytes_per_cycle;
    // The time that memory takes does not depend on the core's clock.
    let stretch =
        if row.level == Level::Memory { clock_hertz / processor.file.clock_hertz } else { 1.0 };
    let loading = lines.loaded * row.load_cycles * stretch;
    let storing = lines.written * row.store_cycles * stretch;
    // If the link also has a rate, these cycles are penalties that the other direction cannot hide.
    let extra =
        if row.duplex && row.rate.is_none() { loading.max(storing) } else { loading + storing };
    Some(lines.occupying(row.duplex) * per_line + extra)
}

/// Loads that hit take room in the core's load queue, so it keeps fewer misses in flight. This is the time that they
/// add to a link whose own time is `plain[index]`. The one load that asks for a line is in that time already.
fn exposed_cycles(
    processor: &Processor,
    index: usize,
    reading: f64,
    traffic: &[LinkTraffic],
    plain: &[f64],
) -> f64 {
    let Some(row) = processor.transfer(index + 1).filter(|it| it.overlaps && it.exposed > 0.0)
    else {
        return 0.0;
    };
    let (file, own) = (&processor.file, traffic[index]);
    let l1 = Roofline::new(file).measured_read_bandwidth(Level::Cache(1), 1);
    let per_line = l1.map_or(0.0, |it| processor.line_bytes as f64 * file.clock_hertz / it);
    let in_l1 = (reading - per_line * (own.loaded - own.written)).max(0.0);
    let above = traffic.iter().zip(plain).take(index).filter(|(it, _)| it.loaded > own.loaded);
    let beyond_l1 =
        above.map(|(it, cycles)| cycles * (1.0 - own.loaded / it.loaded)).fold(0.0, f64::max);
    row.exposed * (in_l1 + beyond_l1).min(MAX_EXPOSURE * plain[index])
}

impl Ecm {
    /// Fails if the machine file has no rate for a link that carries traffic.
    pub fn new(
        processor: &Processor,
        in_core: InCoreTime,
        traffic: &[LinkTraffic],
        clock_hertz: f64,
    ) -> Result<Self, Problem> {
        let cycles = |(index, lines): (usize, &LinkTraffic)| {
            let known = processor
                .transfer(index + 1)
                .and_then(|row| transfer_cycles(processor, row, lines, clock_hertz));
            known.or((lines.total() == 0.0).then_some(0.0)).ok_or_else(|| {
                let level = processor.level(index + 1);
                Problem::new(
                    format!("the machine file has no transfer or bandwidth for {level}"),
                    "add one, or run eaves machine",
                )
            })
        };
        let plain: Vec<f64> = traffic.iter().enumerate().map(cycles).collect::<Result<_, _>>()?;
        let reading = in_core.reading.unwrap_or(in_core.non_overlap);
        let exposed = |index| exposed_cycles(processor, index, reading, traffic, &plain);
        let transfers = Vec::from_iter((0..plain.len()).map(|it| plain[it] + exposed(it)));
        let overlapping: Vec<bool> = (0..=traffic.len())
            .map(|index| processor.transfer(index).is_some_and(|row| row.overlaps))
            .collect();
        // L1 cannot serve loads while it writes back a dirty line.
        let evicting =
            processor.transfer(0).map_or(0.0, |row| row.store_cycles * traffic[0].written);
        let non_overlap = match in_core.reading {
            Some(reading) if evicting > 0.0 => in_core.non_overlap.max(reading + evicting),
            _ => in_core.non_overlap,
        };
        let (mut longest, mut sum) = (in_core.overlap, 0.0);
        let running_total = |(&cycles, &overlaps): (&f64, &bool)| {
            if overlaps {
                longest = longest.max(cycles)
            } else {
                sum += cycles
            }
            longest.max(sum)
        };
        let mut by_level: Vec<f64> = [&non_overlap]
            .into_iter()
            .chain(&transfers)
            .zip(&overlapping)
            .map(running_total)
            .collect();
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

    /// Lists the terms in the order of the ECM notation: execution, loads, and each transfer.
    pub fn contributions(&self) -> Vec<Contribution> {
        let links = Link::all(self.transfers.len()).map(Component::Transfer);
        let transfers = links.zip(self.transfers.iter().copied());
        let data = [(Component::Loads, self.non_overlap)]
            .into_iter()
            .chain(transfers)
            .zip(&self.overlapping)
            .map(|((component, cycles), &overlaps)| Contribution { component, cycles, overlaps });
        let execution =
            Contribution { component: Component::Execution, cycles: self.overlap, overlaps: true };
        [execution].into_iter().chain(data).collect()
    }

    /// The terms that determine the prediction: one that overlaps with the rest, or all that add up.
    pub fn critical_path(&self) -> Vec<Contribution> {
        let all = self.contributions();
        match all.iter().rfind(|term| term.overlaps && term.cycles >= self.cycles) {
            Some(&longest) => vec![longest],
            None => all.into_iter().filter(|term| !term.overlaps).collect(),
        }
    }
}
