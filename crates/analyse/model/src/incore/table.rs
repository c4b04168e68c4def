//! Looks up the throughput and latency of instructions in the machine file.

use eaves_ecm::Processor;
use eaves_machine::{Instruction, Mix, Operation};
use eaves_result::{Precision, Problem};

/// If mixing additions with FMAs raises the peak by this factor, the core has separate adders.
const SEPARATE_ADDERS_GAIN: f64 = 1.15;

/// The machine file's instruction rows for one precision.
pub(super) struct InstructionTable<'a> {
    pub processor: &'a Processor,
    pub precision: Precision,
}

impl InstructionTable<'_> {
    pub fn rows(&self, operation: Operation) -> impl Iterator<Item = &Instruction> {
        self.processor
            .file
            .instructions
            .iter()
            .filter(move |row| row.operation == operation && row.precision == self.precision)
    }

    /// The row with the most elements per cycle, among those with at most `max_lanes` lanes.
    pub fn best(&self, operation: Operation, max_lanes: u32) -> Option<&Instruction> {
        let elements = |row: &Instruction| row.per_cycle * f64::from(row.lanes);
        self.rows(operation)
            .filter(|row| row.lanes <= max_lanes)
            .max_by(|a, b| elements(a).total_cmp(&elements(b)))
    }

    pub fn latency(&self, operation: Operation) -> Option<f64> {
        self.rows(operation).filter_map(|row| row.latency_cycles).reduce(f64::min)
    }

    /// The cycles that an operation takes for this many elements, at its highest throughput.
    pub fn cycles(
        &self,
        operation: Operation,
        elements: f64,
        max_lanes: u32,
    ) -> Result<f64, Problem> {
        match self.best(operation, max_lanes) {
            _ if elements == 0.0 => Ok(0.0),
            Some(row) => Ok(elements / row.per_cycle / f64::from(row.lanes)),
            None => Err(Problem::new(
                format!(
                    "the machine file has no instruction row for {operation} in {} precision",
                    self.precision
                ),
                "add one, or give the overlapping and non-overlapping cycles with --incore OL,NOL",
            )),
        }
    }

    /// Whether additions have their own execution units, and so do not compete with FMAs.
    pub fn has_separate_adders(&self) -> bool {
        let peak = |mix: Mix| {
            let rows =
                self.processor.file.peaks.iter().filter(|row| {
                    row.mix == mix && row.cores == 1 && row.precision == self.precision
                });
            rows.map(|row| row.flops_per_second).reduce(f64::max)
        };
        self.rows(Operation::Fma).next().is_none()
            || peak(Mix::FmaAdd)
                .zip(peak(Mix::Fma))
                .is_some_and(|(both, fma)| both > SEPARATE_ADDERS_GAIN * fma)
    }
}
