//! Finds the source lines that some code was compiled from, and reads their text.

use std::collections::BTreeMap;
use std::path::Path;

use eaves_binary::{Image, SourceSpan};
use eaves_profile::{Code, CodeKind, SourceLine, SourceRange};

use crate::code_map::Addresses;

/// This many instructions are enough to tell where some code comes from.
const MAX_INSTRUCTIONS: usize = 500;
const CONTEXT_LINES: u32 = 2;
const MAX_LINES: u32 = 48;
/// A long excerpt starts at least this many lines before its hottest line.
const LINES_BEFORE_HOTTEST: u32 = 8;
const MAX_COLUMNS: usize = 200;
const MAX_SOURCE_BYTES: u64 = 32 << 20;

/// Returns `None` if the code has no line information.
pub fn locate(
    image: &Image,
    code: &Code,
    addresses: &Addresses,
    with_text: bool,
) -> Option<SourceRange> {
    let sampled: Vec<u64> = addresses.sampled_seconds.keys().copied().collect();
    // Code outside loops is scattered over its function, so its samples locate it better.
    let is_scattered = code.kind == CodeKind::OutsideLoops && !sampled.is_empty();
    let instructions = if is_scattered { &sampled } else { &addresses.executed };
    let step = instructions.len().div_ceil(MAX_INSTRUCTIONS).max(1);
    let chosen: Vec<u64> = instructions.iter().copied().step_by(step).collect();
    let span = image.source_span(&chosen, addresses.latch.unwrap_or(code.address))?;
    let excerpt = with_text.then(|| excerpt(image, &span, addresses)).flatten().unwrap_or_default();
    let SourceSpan { function, file, line, callers, .. } = span;
    Some(SourceRange { function, file, line, inlined_from: callers, excerpt })
}

/// Reads the span's lines. Of a long span, it keeps the part around the hottest line.
fn excerpt(image: &Image, span: &SourceSpan, addresses: &Addresses) -> Option<Vec<SourceLine>> {
    let path = Path::new(&span.file);
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_SOURCE_BYTES)?;
    let text = eaves_text::decode_typed(&std::fs::read(path).ok()?);
    let mut seconds_by_line: BTreeMap<u32, f64> = BTreeMap::new();
    for (&address, seconds) in &addresses.sampled_seconds {
        if let Some(line) = span.line_of(&image.frames(address)) {
            *seconds_by_line.entry(line).or_default() += seconds;
        }
    }
    let inside = seconds_by_line.iter().filter(|(line, _)| span.lines.contains(line));
    let hottest =
        inside.max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(span.line, |(&line, _)| line);
    let limit = hottest.saturating_add(MAX_LINES - LINES_BEFORE_HOTTEST);
    let last = span.lines.end().saturating_add(CONTEXT_LINES).min(limit);
    let first =
        span.lines.start().saturating_sub(CONTEXT_LINES).max(last.saturating_sub(MAX_LINES));
    let wanted = (1..)
        .zip(text.lines())
        .skip_while(|&(line, _)| line < first)
        .take_while(|&(line, _)| line <= last);
    let source_line = |(line, text): (u32, &str)| SourceLine {
        line,
        text: text.chars().take(MAX_COLUMNS).collect(),
        cpu_seconds: seconds_by_line.get(&line).copied(),
    };
    Some(wanted.map(source_line).collect())
}
