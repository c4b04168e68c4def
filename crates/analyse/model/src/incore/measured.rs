//! The machine file's figures for the instructions of a compiled loop, where llvm-mca has none.

use super::Port;
use super::assembly::{Instruction, Loop};
use crate::Processor;

pub(super) struct Rows<'a> {
    pub processor: &'a Processor,
    pub found: &'a Loop,
}

impl Rows<'_> {
    fn of(&self, instruction: &Instruction) -> Option<&eaves_machine::Instruction> {
        let arithmetic = instruction.arithmetic?;
        self.processor.file.instructions.iter().find(|row| {
            (row.operation.as_str(), row.precision, row.lanes)
                == (arithmetic.operation, arithmetic.precision, arithmetic.lanes)
        })
    }

    /// `latencies` are by instruction.
    pub fn replace_latencies(&self, latencies: &mut [f64]) {
        for (instruction, latency) in self.found.instructions.iter().zip(latencies) {
            *latency = self.of(instruction).and_then(|row| row.latency_cycles).unwrap_or(*latency);
        }
    }

    pub fn replace_divider(&self, ports: &mut Vec<Port>, trips_per_unit: f64) {
        let divides = |it: &&Instruction| {
            it.arithmetic.is_some_and(|it| matches!(it.operation, "div" | "sqrt"))
        };
        let each = self.found.instructions.iter().filter(divides);
        let all: Option<f64> = each.map(|it| Some(trips_per_unit / self.of(it)?.per_cycle)).sum();
        if let Some(cycles) = all.filter(|&cycles| cycles > 0.0) {
            ports.retain(|port| !port.name.contains("Divider"));
            ports.push(Port { name: "divider".into(), cycles, loads: false });
        }
    }
}
