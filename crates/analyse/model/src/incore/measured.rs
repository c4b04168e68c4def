//! Replaces llvm-mca's figures by those of the machine file, for a host that llvm-mca does not know.

use eaves_ecm::Processor;
use eaves_machine::Operation;

use super::result::Port;
use crate::assembly::{CompiledLoop, Instruction};

/// The machine file's rows for the instructions of one compiled loop.
pub(super) struct MeasuredInstructions<'a> {
    pub processor: &'a Processor,
    pub found: &'a CompiledLoop,
}

impl MeasuredInstructions<'_> {
    fn of(&self, instruction: &Instruction) -> Option<&eaves_machine::Instruction> {
        let arithmetic = instruction.arithmetic?;
        self.processor.file.instructions.iter().find(|row| {
            (row.operation.known(), row.precision, row.lanes)
                == (Some(arithmetic.operation), arithmetic.precision, arithmetic.lanes)
        })
    }

    /// `latencies` has an entry for each instruction of the loop.
    pub fn replace_latencies(&self, latencies: &mut [f64]) {
        for (instruction, latency) in self.found.instructions.iter().zip(latencies) {
            *latency = self.of(instruction).and_then(|row| row.latency_cycles).unwrap_or(*latency);
        }
    }

    pub fn replace_divider(&self, ports: &mut Vec<Port>, trips_per_unit: f64) {
        let divides = |it: &&Instruction| {
            it.arithmetic.is_some_and(|it| matches!(it.operation, Operation::Div | Operation::Sqrt))
        };
        let each = self.found.instructions.iter().filter(divides);
        let all: Option<f64> = each.map(|it| Some(trips_per_unit / self.of(it)?.per_cycle)).sum();
        if let Some(cycles) = all.filter(|&cycles| cycles > 0.0) {
            ports.retain(|port| !port.name.contains("Divider"));
            ports.push(Port { name: "divider".into(), cycles, loads: false });
        }
    }
}
