//! Finds the in-core time by running llvm-mca on the loop that the user's compiler generates.

use std::path::PathBuf;

use eaves_ecm::Processor;
use eaves_machine::Operation;
use eaves_result::{Architecture, Problem};
use eaves_source::Nest;
use eaves_text::counted;

use super::counted::outer_cycles;
use super::mca::{self, McaError};
use super::recurrence::recurrence;
use super::result::{InCore, InCoreOrigin, Port};
use super::table::InstructionTable;
use super::{line_splits, measured};
use crate::assembly::{CompiledLoop, Latencies};
use crate::code::{CodeError, CompiledCode};
use crate::tool;
use crate::toolchain::Toolchain;
use crate::work::Work;

/// Later x86-64 cores eliminate register moves by renaming, but llvm-mca models that only for some.
const WITHOUT_MOVE_ELIMINATION: [&str; 4] = ["core2", "nehalem", "westmere", "sandybridge"];

/// This model has every x86-64 instruction that compilers use in loops, and LLVM 11 knows it.
const LAST_SUBSTITUTE: &str = "icelake-server";

/// Why llvm-mca gave no in-core time for a loop.
#[derive(Debug, thiserror::Error)]
pub enum AnalysisError {
    #[error("the machine file names no target")]
    NoTarget,
    #[error("llvm-mca is not installed (Debian's package is llvm)")]
    NotInstalled,
    #[error(transparent)]
    Code(#[from] CodeError),
    #[error(transparent)]
    Mca(#[from] McaError),
    /// The loop calls a function. Operation counts would be wrong too, so they are no fallback.
    #[error(transparent)]
    OpaqueCall(Problem),
}

/// The time that L1 spends on a loop's loads, or on its stores.
#[derive(Clone, Copy)]
struct AccessTime {
    cycles: f64,
    /// The fraction of the accesses that are split across two cache lines.
    split_fraction: f64,
}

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

    /// Analyses `found`, which is the main loop of `code`.
    pub fn analyse(
        &self,
        nest: &Nest,
        work: &Work,
        processor: &Processor,
        code: &CompiledCode,
        found: &CompiledLoop,
    ) -> Result<InCore, AnalysisError> {
        if let Some(callee) = &found.callee {
            return Err(AnalysisError::OpaqueCall(Problem::new(
                format!("the compiled loop calls {callee}, whose time is unknown"),
                "build with flags that inline it, such as -ffast-math, or give --incore OL,NOL",
            )));
        }
        let architecture = code.toolchain.architecture;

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

        let per_unit = f64::from(work.unit) / f64::from(found.iterations);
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
        let table = InstructionTable { processor, precision: work.precision };
        // The figures that were measured on this host are more accurate than those of a substitute.
        let mut own_latencies = register_forms.latencies;
        let is_substitute = cpu != self.cpu;
        if is_substitute {
            let measured = measured::MeasuredInstructions { processor, found };
            measured.replace_latencies(&mut own_latencies);
            measured.replace_divider(&mut ports, per_unit);
        }
        let lanes = found.lanes(work.element_bytes);
        let is_inner = found.depth + 1 == nest.loops.len();
        let access_time = |operation: Operation| {
            let writes = operation == Operation::Store;
            let row = table
                .best(operation, (found.widest_access() / work.precision.bytes() as u32).max(1))?;
            let bytes = u64::from(row.lanes) * work.precision.bytes() as u64;
            let split_fraction = line_splits::fraction(nest, writes, bytes, processor.line_bytes);
            let cycles =
                found.accesses(writes, bytes) * (1.0 + split_fraction) * per_unit / row.per_cycle;
            Some(AccessTime { cycles, split_fraction })
        };
        let [reading, writing] = [Operation::Load, Operation::Store].map(access_time);
        for (name, time, loads) in [("loads", reading, true), ("stores", writing, with_stores)] {
            let with_splits = time.filter(|it| it.split_fraction > 0.0 && is_inner);
            ports.extend(with_splits.map(|it| Port {
                name: format!("unaligned {name}"),
                cycles: it.cycles,
                loads,
            }));
        }
        // A dependency through a value that the next iteration reloads does not show in the registers.
        let through_memory = recurrence(
            nest,
            &|operation| table.latency(operation).filter(|_| operation != Operation::Fma),
            false,
        ) * f64::from(work.unit);
        let latencies = Latencies {
            instructions: &own_latencies,
            integer_load: probed_integer.latencies[0],
            vector_load: probed.latencies[0],
            eliminates_moves: !WITHOUT_MOVE_ELIMINATION.contains(&cpu),
        };
        let in_registers = found.dependency(&latencies) * per_unit;
        let dependency =
            if in_registers > 0.0 || !is_inner { in_registers } else { through_memory };

        let method = format!(
            "llvm-mca for {cpu}, on {}: {} instructions for {}",
            code.describe(),
            text.len(),
            counted(found.iterations as usize, "iteration")
        );
        let mut in_core = InCore {
            reading: reading.map(|it| it.cycles),
            assembly: text,
            is_fully_unrolled: !is_inner,
            ..InCore::from_ports(ports, Some(dependency), InCoreOrigin::LlvmMca, method, lanes)
        };
        if is_substitute {
            in_core.notes.push(format!(
"llvm-mca is older than this processor, so the port model is that of {cpu}. Floating-point latencies and the divider's throughput come from the machine file."
            ));
        }
        if !is_inner {
            let line = nest.loops[found.depth + 1].line;
            in_core.notes.push(format!(
"The compiler fully unrolled the loop at line {line}, so the enclosing loop was analysed."
        ));
        }
        match outer_cycles(nest, work, processor, found.depth) {
            Ok(outer) => outer.add_to(&mut in_core, processor),
            Err(problem) => in_core.notes.push(format!(
                "The arithmetic of the outer loops is left out, since {}.",
                problem.on_one_line()
            )),
        }
        if lanes == 1 {
            in_core.notes.push("The compiler did not vectorise this loop.".into());
        }
        Ok(in_core)
    }
}
