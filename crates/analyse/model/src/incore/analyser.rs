//! Times a compiled loop's body with llvm-mca.

use std::path::PathBuf;

use eaves_ecm::Processor;
use eaves_result::Architecture;

use super::body::{AnalysisError, BodyTime};
use super::mca::{self, McaError};
use super::measured;
use super::result::{InCoreOrigin, Port};
use crate::assembly::{CompiledLoop, Latencies};
use crate::tool;
use crate::toolchain::Toolchain;

/// Later x86-64 cores eliminate register moves by renaming, but llvm-mca models that only for some.
const WITHOUT_MOVE_ELIMINATION: [&str; 4] = ["core2", "nehalem", "westmere", "sandybridge"];

/// This model has every x86-64 instruction that compilers use in loops, and LLVM 11 knows it.
const LAST_SUBSTITUTE: &str = "icelake-server";

/// An installed llvm-mca, and the processor that it models.
pub struct Analyser {
    program: PathBuf,
    cpu: String,
    /// Substitutes for a host that this llvm-mca does not know, the most similar first.
    substitutes: Vec<String>,
}

impl Analyser {
    /// Looks for llvm-mca, and chooses its model of the toolchain's processor.
    pub fn find(toolchain: &Toolchain) -> Result<Self, AnalysisError> {
        let cpu = toolchain.cpu.clone().ok_or(AnalysisError::NoTarget)?;
        let program = mca::find().ok_or(AnalysisError::NotInstalled)?;
        let is_unknown = cpu == "native"
            && toolchain.architecture == Architecture::X86_64
            && !mca::knows_host(&program);
        let substitutes = match is_unknown {
            true => toolchain.host_name().into_iter().chain([LAST_SUBSTITUTE.into()]).collect(),
            false => Vec::new(),
        };
        Ok(Self { program, cpu, substitutes })
    }

    /// Returns the first processor that has all the instructions, and its report for each region.
    fn run<const N: usize>(
        &self,
        architecture: Architecture,
        regions: [&[String]; N],
    ) -> Result<(&str, [mca::Report; N]), McaError> {
        let scratch = tool::scratch()?;
        let on =
            |cpu| Ok((cpu, mca::run(&self.program, architecture, cpu, regions, scratch.path())?));
        self.substitutes.iter().find_map(|cpu| on(cpu).ok()).map_or_else(|| on(&self.cpu), Ok)
    }

    pub fn knows_processor(&self) -> bool {
        self.substitutes.is_empty()
    }

    /// `per_unit` is the number of trips in a unit of work.
    pub(super) fn time(
        &self,
        found: &CompiledLoop,
        architecture: Architecture,
        processor: &Processor,
        per_unit: f64,
    ) -> Result<BodyTime, AnalysisError> {
        // A single load shows which of the ports are load ports.
        let [load, store, integer_load] = match architecture {
            Architecture::X86_64 => {
                ["movups (%rax), %xmm0", "movups %xmm0, (%rax)", "movq (%rax), %rcx"]
            }
            Architecture::Aarch64 => ["ldr q0, [x0]", "str q0, [x0]", "ldr x1, [x0]"],
        };
        let with_stores = processor.transfer(0).is_some_and(|row| row.with_stores);
        let probe: Vec<String> =
            [load].into_iter().chain(with_stores.then_some(store)).map(String::from).collect();
        let text: Vec<String> = found.instructions.iter().map(|it| it.text.clone()).collect();
        // The dependency chain does not wait for loads, so it needs the latencies of the register forms.
        let register_form: Vec<String> = found
            .instructions
            .iter()
            .map(|it| it.register_form.as_ref().unwrap_or(&it.text).clone())
            .collect();
        let (cpu, [report, probed, register_forms, probed_integer]) =
            self.run(architecture, [&text, &probe, &register_form, &[integer_load.to_owned()]])?;

        let port = |(name, cycles): (&String, &f64)| Port {
            name: name.clone(),
            cycles: cycles * per_unit,
            loads: probed.pressure.contains_key(name),
        };
        let mut ports: Vec<Port> = report
            .pressure
            .iter()
            .chain([(&"dispatch".to_owned(), &report.dispatch)])
            .map(port)
            .collect();
        // The figures that were measured on this host are more accurate than those of a substitute.
        let mut own_latencies = register_forms.latencies;
        let is_substitute = cpu != self.cpu;
        if is_substitute {
            let measured = measured::MeasuredInstructions { processor, found };
            measured.replace_latencies(&mut own_latencies);
            measured.replace_divider(&mut ports, per_unit);
        }
        let latencies = Latencies {
            instructions: &own_latencies,
            integer_load: probed_integer.latencies[0],
            vector_load: probed.latencies[0],
            eliminates_moves: !WITHOUT_MOVE_ELIMINATION.contains(&cpu),
        };
        let in_registers = found.dependency(&latencies) * per_unit;
        let note = format!(
            "llvm-mca is older than this processor, so the port model is that of {cpu}. Floating-point latencies and the divider's throughput come from the machine file."
        );
        let (origin, method) = (InCoreOrigin::LlvmMca, format!("llvm-mca for {cpu}"));
        Ok(BodyTime { ports, in_registers, origin, method, note: is_substitute.then_some(note) })
    }
}
