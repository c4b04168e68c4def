//! Finds the in-core time of the loop that the user's compiler generates.

use eaves_ecm::Processor;
use eaves_machine::{Operation, Roofline};
use eaves_result::{Level, Problem};
use eaves_source::Nest;
use eaves_text::counted;

use super::analyser::Analyser;
use super::body::{self, AnalysisError, BodyTime};
use super::counted::outer_cycles;
use super::line_splits;
use super::recurrence::recurrence;
use super::result::{InCore, Port};
use super::table::InstructionTable;
use crate::assembly::CompiledLoop;
use crate::code::CompiledCode;
use crate::work::Work;

/// The time that L1 spends on a loop's loads, or on its stores.
#[derive(Clone, Copy)]
struct AccessTime {
    cycles: f64,
    /// The bytes that they take of L1's bandwidth, in which a split access counts twice.
    bytes: f64,
    /// The fraction of the accesses that are split across two cache lines.
    split_fraction: f64,
}

/// Analyses `found`, which is the main loop of `code`. Without an analyser, the model of the core does that.
pub fn analyse(
    analyser: Option<&Analyser>,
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
    let per_unit = f64::from(work.unit) / f64::from(found.iterations);
    let BodyTime { mut ports, in_registers, origin, method, note } = match analyser {
        Some(it) => it.time(found, code.toolchain.architecture, processor, per_unit)?,
        None => {
            body::on_core(found, processor, per_unit).ok_or(AnalysisError::UnknownInstructions)?
        }
    };
    let with_stores = processor.transfer(0).is_some_and(|row| row.with_stores);
    let table = InstructionTable { processor, precision: work.precision };
    let lanes = found.lanes(work.element_bytes);
    let is_inner = found.depth + 1 == nest.loops.len();
    let access_time = |operation: Operation| {
        let writes = operation == Operation::Store;
        let row = table
            .best(operation, (found.widest_access() / work.precision.bytes() as u32).max(1))?;
        let bytes = u64::from(row.lanes) * work.precision.bytes() as u64;
        let split_fraction = line_splits::fraction(nest, writes, bytes, processor.line_bytes);
        let accesses = found.accesses(writes, bytes) * (1.0 + split_fraction) * per_unit;
        Some(AccessTime {
            cycles: accesses / row.per_cycle,
            bytes: accesses * bytes as f64,
            split_fraction,
        })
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
    // Loads and stores share L1's banks, which the model of the core does not know.
    let l1 = Roofline::new(&processor.file).measured_bandwidth(Level::Cache(1), 1);
    let moved = [reading, writing].iter().flatten().map(|it| it.bytes).sum::<f64>();
    ports.extend(l1.filter(|_| analyser.is_none()).map(|rate| Port {
        name: "L1 bandwidth".into(),
        cycles: moved * processor.file.clock_hertz / rate,
        loads: false,
    }));
    // A dependency through a value that the next iteration reloads does not show in the registers.
    let through_memory = recurrence(
        nest,
        &|operation| table.latency(operation).filter(|_| operation != Operation::Fma),
        false,
    ) * f64::from(work.unit);
    let dependency = if in_registers > 0.0 || !is_inner { in_registers } else { through_memory };

    let method = format!(
        "{method}, on {}: {} instructions for {}",
        code.describe(),
        found.instructions.len(),
        counted(found.iterations as usize, "iteration")
    );
    let mut in_core = InCore {
        reading: reading.map(|it| it.cycles),
        assembly: found.instructions.iter().map(|it| it.text.clone()).collect(),
        is_fully_unrolled: !is_inner,
        ..InCore::from_ports(ports, Some(dependency), origin, method, lanes)
    };
    in_core.notes.extend(note);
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
