//! Finds the source lines that some code was compiled from, and what it did on each.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use eaves_binary::{LoopStatement, SourceSpan, loop_statements};
use eaves_profile::{AssemblyLine, Code, CodeKind, LineWork, SourceRange};

use crate::code_map::{Addresses, Binary};

/// This many instructions are enough to tell where some code comes from.
const MAX_INSTRUCTIONS: usize = 500;
const MAX_ASSEMBLY_LINES: usize = 400;
const MAX_COLUMNS: usize = 200;
const MAX_SOURCE_BYTES: u64 = 32 << 20;

/// The source files that have been read. One that cannot be read has no lines.
#[derive(Default)]
pub struct SourceFiles(HashMap<String, SourceFile>);

#[derive(Default)]
pub struct SourceFile {
    lines: Vec<String>,
    loops: Vec<LoopStatement>,
}

impl SourceFiles {
    pub fn read(&mut self, file: &str) -> &SourceFile {
        let read = || {
            Path::new(file)
                .metadata()
                .ok()
                .filter(|it| it.is_file() && it.len() <= MAX_SOURCE_BYTES)?;
            let text = eaves_text::decode_typed(&std::fs::read(file).ok()?);
            let lines: Vec<String> = text.lines().map(String::from).collect();
            Some(SourceFile { loops: loop_statements(file, &lines), lines })
        };
        self.0.entry(file.into()).or_insert_with(|| read().unwrap_or_default())
    }

    pub fn into_quotable(self) -> BTreeMap<String, Vec<String>> {
        let shortened = |line: String| line.chars().take(MAX_COLUMNS).collect();
        self.0
            .into_iter()
            .map(|(name, file)| (name, file.lines.into_iter().map(shortened).collect()))
            .collect()
    }
}

/// Returns `None` if the code has no line information. `inner` has the places of the loops inside it.
pub fn locate(
    binary: &Binary,
    code: &Code,
    addresses: &Addresses,
    inner: &[&SourceRange],
    files: &mut SourceFiles,
) -> Option<SourceRange> {
    let sampled: Vec<u64> = addresses.sampled_seconds.keys().copied().collect();
    // Code outside loops is scattered over its function, so its samples locate it better.
    let is_scattered = code.kind == CodeKind::OutsideLoops && !sampled.is_empty();
    let instructions = if is_scattered { &sampled } else { &addresses.executed };
    let step = instructions.len().div_ceil(MAX_INSTRUCTIONS).max(1);
    let chosen: Vec<u64> = instructions.iter().copied().step_by(step).collect();
    let mut span = binary.image.source_span(&chosen, addresses.latch.unwrap_or(code.address))?;
    let statements = &files.read(&span.file).loops;
    if code.kind.is_loop() {
        let beside =
            inner.iter().filter(|it| it.file == span.file && it.inlined_from == span.callers);
        let beside = Vec::from_iter(beside);
        let lines: Vec<u32> = beside.iter().map(|it| it.line).collect();
        span.fit_to_statement(statements, &lines);
        // Two paths through one statement look like two loops, and the outer one may have only a line of its body.
        if let Some(around) =
            beside.iter().find(|it| it.line < span.line && it.span.contains(&span.line))
        {
            (span.line, span.lines) = (around.line, around.span.clone());
        }
    }
    let lines = work_by_line(binary, code, addresses, &span);
    let SourceSpan { function, file, line, callers, lines: span, .. } = span;
    Some(SourceRange { function, file, line, inlined_from: callers, span, lines })
}

/// Divides the code's counts among its lines as its traced instructions did.
fn work_by_line(
    binary: &Binary,
    code: &Code,
    addresses: &Addresses,
    span: &SourceSpan,
) -> BTreeMap<u32, LineWork> {
    let traced =
        || addresses.executed.iter().map(|address| (address, &binary.instructions[address]));
    let factor = |all: f64, seen: f64| if seen > 0.0 { all / seen } else { 0.0 };
    let flops = factor(code.counts.mix.flops(), traced().map(|(_, it)| it.flops).sum());
    let misses = factor(code.counts.l1_misses(), traced().map(|(_, it)| it.l1_misses).sum());
    let counted = traced().filter(|(_, it)| it.flops + it.l1_misses > 0.0).map(|(address, it)| {
        (
            address,
            LineWork {
                cpu_seconds: 0.0,
                flops: flops * it.flops,
                l1_misses: misses * it.l1_misses,
            },
        )
    });
    let sampled = addresses.sampled_seconds.iter();
    let sampled = sampled
        .map(|(address, &cpu_seconds)| (address, LineWork { cpu_seconds, ..LineWork::default() }));
    let mut lines: BTreeMap<u32, LineWork> = BTreeMap::new();
    for (&address, work) in counted.chain(sampled) {
        if let Some(line) = span.line_of(&binary.image.frames(address)) {
            *lines.entry(line).or_default() += work;
        }
    }
    lines
}

/// Lists the code's traced instructions. Of many, it keeps those around the hottest.
pub fn assembly(
    binary: &Binary,
    Addresses { executed, sampled_seconds, .. }: &Addresses,
) -> Vec<AssemblyLine> {
    let seconds = |address: &u64| sampled_seconds.get(address).copied().unwrap_or(0.0);
    let hottest = (0..executed.len())
        .max_by(|&a, &b| seconds(&executed[a]).total_cmp(&seconds(&executed[b])));
    let last_start = executed.len().saturating_sub(MAX_ASSEMBLY_LINES);
    let start = hottest.unwrap_or(0).saturating_sub(MAX_ASSEMBLY_LINES / 2).min(last_start);
    let line = |address: &u64| {
        let text = binary.image.elf.disassemble(*address)?;
        Some(AssemblyLine { address: *address, text, cpu_seconds: seconds(address) })
    };
    executed[start..].iter().take(MAX_ASSEMBLY_LINES).filter_map(line).collect()
}
