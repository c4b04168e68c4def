//! In-core time from the loop as the user's compiler builds it, through llvm-mca.

use std::path::PathBuf;

use eaves_result::Architecture;
use eaves_source::Nest;
use eaves_text::counted;

use super::assembly::{Latencies, Loop};
use super::counted::{Table, outer_ports};
use super::recurrence::recurrence;
use super::{InCore, Origin, Port, mca, measured, straddling};
use crate::code::Code;
use crate::toolchain::{self, Toolchain};
use crate::{Processor, Work};

/// Later x86-64 cores copy a register by renaming it, which llvm-mca knows only of some.
const WITHOUT_MOVE_ELIMINATION: [&str; 4] = ["core2", "nehalem", "westmere", "sandybridge"];

/// It has every x86-64 instruction that compilers use in loops, and LLVM 11 knows it.
const LAST_STAND_IN: &str = "icelake-server";

/// llvm-mca, and the processor that it is asked about.
pub struct Analyser {
    program: PathBuf,
    cpu: String,
    /// For a host that it does not know, the processors that may take its place, the nearest first.
    stand_ins: Vec<String>,
}

impl Analyser {
    /// Fails with why there can be no analysis.
    pub fn find(toolchain: &Toolchain) -> Result<Self, String> {
        let cpu = toolchain.cpu.clone().ok_or("the machine file names no target")?;
        let program = mca::find().ok_or("llvm-mca is not installed (Debian's package is llvm)")?;
        let is_unknown = cpu == "native"
            && toolchain.architecture == Architecture::X86_64
            && !mca::knows_host(&program);
        let stand_ins = match is_unknown {
            true => toolchain.host_name().into_iter().chain([LAST_STAND_IN.into()]).collect(),
            false => Vec::new(),
        };
        Ok(Self { program, cpu, stand_ins })
    }

    /// One report for each piece, from the first processor that has all their instructions.
    fn run(
        &self,
        architecture: Architecture,
        pieces: &[&[String]],
    ) -> Result<(&str, Vec<mca::Report>), String> {
        let scratch = toolchain::scratch()?;
        let on =
            |cpu| Ok((cpu, mca::run(&self.program, architecture, cpu, pieces, scratch.path())?));
        self.stand_ins.iter().find_map(|cpu| on(cpu).ok()).map_or_else(|| on(&self.cpu), Ok)
    }

    /// `found` is the loop in `code`. Fails with the cause.
    pub fn analyse(
        &self,
        nest: &Nest,
        work: &Work,
        processor: &Processor,
        code: &Code,
        found: &Loop,
    ) -> Result<InCore, String> {
        let architecture = code.toolchain.architecture;

        // The ports that loads use are those that a lone load uses.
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
        // The chain does not wait for loads, so its latencies are those without operands in memory.
        let unloaded: Vec<String> = found
            .instructions
            .iter()
            .map(|it| it.unloaded.as_ref().unwrap_or(&it.text).clone())
            .collect();
        let (cpu, reports) =
            self.run(architecture, &[&text, &probe, &unloaded, &[integer_load.to_owned()]])?;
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
        // What was measured on this host is nearer to it than the figures of a stand-in.
        let mut own_latencies = reports[2].latencies.clone();
        let is_stand_in = cpu != self.cpu;
        if is_stand_in {
            let measured = measured::Rows { processor, found };
            measured.replace_latencies(&mut own_latencies);
            measured.replace_divider(&mut ports, per_unit);
        }
        let lanes = found.lanes(work.element_bytes);
        let is_inner = found.depth + 1 == nest.loops.len();
        let turns = |operation: &str, writes: bool| {
            let row = table
                .best(operation, (found.widest_access() / work.precision.bytes() as u32).max(1))?;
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
        let through_memory = recurrence(
            nest,
            &|operation| table.latency(operation).filter(|_| operation != "fma"),
            false,
        ) * f64::from(work.unit);
        let latencies = Latencies {
            instructions: &own_latencies,
            integer_load: reports[3].latencies[0],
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
            reading: reading.map(|(cycles, _)| cycles),
            assembly: text,
            has_outer_loop: !is_inner,
            ..InCore::from_ports(ports, Some(dependency), Origin::LlvmMca, method, lanes)
        };
        if is_stand_in {
            in_core.notes.push(format!(
                "llvm-mca is older than this processor, so the ports are those of {cpu}. Floating-point latencies and the divider are from the machine file."
            ));
        }
        if !is_inner {
            let line = nest.loops[found.depth + 1].line;
            in_core.notes.push(format!(
            "The compiler fully unrolled the loop at line {line}, so the one around it was analysed."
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
}
