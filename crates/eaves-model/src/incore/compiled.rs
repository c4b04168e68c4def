//! In-core time from the loop as the user's compiler builds it, through llvm-mca.

use std::path::{Path, PathBuf};

use eaves_loops::Nest;
use eaves_loops::lift::lift;
use eaves_machine::Architecture;

use super::counted::{Table, outer_ports};
use super::recurrence::recurrence;
use super::{InCore, Origin, Port, assembly, mca, straddling};
use crate::toolchain::{self, Toolchain};
use crate::{Processor, Work};

/// What is analysed.
pub enum Code<'a> {
    /// The listing of the user's own file. The loop stands in `file`, which may be a header.
    Source { listing: &'a str, file: &'a Path },
    /// The nest as a procedure of its own.
    Lifted,
}

const TO_LISTING: [&str; 4] = ["-g1", "-S", "-o", "-"];

/// The processor's name and the analyser, or why there can be no analysis.
fn means(toolchain: &Toolchain) -> Result<(&str, PathBuf), String> {
    let cpu = toolchain.cpu.as_deref().ok_or("the machine file names no target")?;
    Ok((cpu, mca::find().ok_or("llvm-mca is not installed (Debian's package is llvm)")?))
}

/// The assembly of a whole file, with its lines.
pub fn listing(toolchain: &Toolchain, path: &Path, arguments: &[String]) -> Result<String, String> {
    means(toolchain)?;
    let scratch = toolchain::scratch()?;
    // A name that starts with a dash must not be taken for an option.
    toolchain::run(
        toolchain
            .command(scratch.path())
            .args(arguments)
            .arg(Path::new(".").join(path))
            .args(TO_LISTING),
    )
}

fn main_loop(
    nest: &Nest,
    work: &Work,
    toolchain: &Toolchain,
    code: &Code,
    directory: &Path,
) -> Result<assembly::Loop, String> {
    let find = |listing: &str, file: &str, lines: &_| {
        assembly::main_loop(listing, toolchain.architecture, file, lines, nest, work)
    };
    match code {
        Code::Source { listing, file } => {
            let file = file.file_name().unwrap_or_default().to_string_lossy();
            find(listing, &file, &(nest.inner().line..=nest.inner().last_line))
        }
        Code::Lifted => {
            let lifted = lift(nest, toolchain.language);
            let (mut command, file) = toolchain.command_for(&lifted, directory)?;
            find(&toolchain::run(command.args(TO_LISTING))?, file, &lifted.inner_lines)
        }
    }
}

/// Fails with the cause.
pub fn analyse(
    nest: &Nest,
    work: &Work,
    processor: &Processor,
    toolchain: &Toolchain,
    code: &Code,
) -> Result<InCore, String> {
    let ((cpu, analyser), scratch) = (means(toolchain)?, toolchain::scratch()?);
    let found = main_loop(nest, work, toolchain, code, scratch.path())?;

    // The ports that loads use are those that a lone load uses.
    let [load, store] = match toolchain.architecture {
        Architecture::X86_64 => ["movups (%rax), %xmm0", "movups %xmm0, (%rax)"],
        Architecture::Aarch64 => ["ldr q0, [x0]", "str q0, [x0]"],
    };
    let with_stores = processor.transfer(0).is_some_and(|row| row.with_stores);
    let probe: Vec<String> =
        [load].into_iter().chain(with_stores.then_some(store)).map(String::from).collect();
    let text: Vec<String> = found.instructions.iter().map(|it| it.text.clone()).collect();
    // The chain does not wait for loads, so its latencies are those without operands in memory.
    let unloaded: Vec<String> = found
        .instructions
        .iter()
        .map(|it| it.unloaded.as_ref().unwrap_or(&it.text).clone())
        .collect();
    let reports = mca::run(
        &analyser,
        toolchain.architecture,
        cpu,
        &[&text, &probe, &unloaded],
        scratch.path(),
    )?;
    let (report, probed) = (&reports[0], &reports[1]);

    let per_unit = f64::from(work.unit) / f64::from(found.iterations);
    let port = |(name, cycles): &(String, f64)| Port {
        name: name.clone(),
        cycles: cycles * per_unit,
        loads: probed.pressure.iter().any(|it| it.0 == *name),
    };
    let mut ports: Vec<Port> = report
        .pressure
        .iter()
        .chain([&("dispatch".to_owned(), report.dispatch)])
        .map(port)
        .collect();
    let table = Table { processor, precision: work.precision };
    let lanes = found.lanes(work.precision.bytes() as u32);
    let is_inner = found.depth + 1 == nest.loops.len();
    let turns = |operation: &str, writes: bool| {
        let row = table.best(operation, lanes)?;
        let bytes = u64::from(row.lanes) * work.precision.bytes() as u64;
        let share = straddling::share(nest, writes, bytes, processor.line_bytes);
        Some((found.accesses(writes, bytes) * (1.0 + share) * per_unit / row.per_cycle, share))
    };
    let [reading, writing] = [turns("load", false), turns("store", true)];
    for (name, turns, loads) in [("loads", reading, true), ("stores", writing, with_stores)] {
        let straddling = turns.filter(|&(_, share)| share > 0.0 && is_inner);
        ports.extend(straddling.map(|(cycles, _)| Port {
            name: format!("unaligned {name}"),
            cycles,
            loads,
        }));
    }
    // A value that the next iteration loads again is not seen in the registers.
    let through_memory =
        recurrence(nest, &|operation| table.latency(operation).filter(|_| operation != "fma"))
            * f64::from(work.unit);
    let in_registers = found.dependency(&reports[2].latencies, probed.latencies[0]) * per_unit;
    let dependency = if in_registers > 0.0 || !is_inner { in_registers } else { through_memory };

    let what = if matches!(code, Code::Lifted) { "the nest by itself" } else { "the file" };
    let method = format!(
        "llvm-mca for {cpu}, on {what} as `{}` builds it: {} instructions for {} iterations",
        toolchain.describe(),
        text.len(),
        found.iterations
    );
    let mut in_core = InCore {
        reading: reading.map(|(cycles, _)| cycles),
        assembly: text,
        has_outer_loop: !is_inner,
        ..InCore::from_ports(ports, Some(dependency), Origin::LlvmMca, method, lanes)
    };
    if !is_inner {
        let line = nest.loops[found.depth + 1].line;
        in_core.notes.push(format!(
            "The compiler wrote the loop at line {line} out, so the one around it was analysed."
        ));
    }
    match outer_ports(nest, work, processor, found.depth) {
        Ok(outer) => in_core.add_outer(&outer),
        Err(why) => in_core
            .notes
            .push(format!("The arithmetic of the outer loops is left out, since {why}.")),
    }
    if lanes == 1 {
        in_core.notes.push("The compiler did not vectorise this loop.".into());
    }
    Ok(in_core)
}
