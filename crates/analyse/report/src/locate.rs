//! Names a piece of code, and fetches its source.

use std::collections::BTreeMap;
use std::path::Path;

use eaves_binary::{Image, Passage};

use crate::pieces::{Kind, Module, Piece};
use crate::{Place, SourceLine};

/// Enough to tell where a piece comes from.
const MAX_INSTRUCTIONS: usize = 500;
const CONTEXT_LINES: u32 = 2;
const MAX_LINES: u32 = 48;
const MAX_COLUMNS: usize = 200;
const MAX_SOURCE_BYTES: u64 = 32 << 20;

fn by_address(module: &Module, address: u64) -> String {
    format!("{}+{address:#x}", module.path.file_name().unwrap_or_default().to_string_lossy())
}

/// The name and the place of the function that begins at `start`.
pub fn function(module: &Module, start: u64) -> (String, Place) {
    let (symbol, first) =
        (module.image.function(start).name, module.image.frames(start).into_iter().next());
    let first = first.unwrap_or_default();
    let function = symbol.or(first.function);
    let name = function.clone().unwrap_or_else(|| by_address(module, start));
    let module = module.path.to_string_lossy().into_owned();
    (
        name,
        Place {
            module,
            address: start,
            function,
            file: first.file,
            line: first.line,
            ..Place::default()
        },
    )
}

/// A loop that was inlined has the name of the function that it was written in.
pub fn piece(module: &Module, start: u64, piece: &Piece, with_source: bool) -> (String, Place) {
    let (mut name, mut place) = function(module, start);
    let (anchor, depth) = match piece.kind {
        Kind::Loop { latch, depth } => (latch, depth),
        _ => (start, 0),
    };
    (place.address, place.depth) = (piece.address, depth);
    if place.function.is_none() {
        name = by_address(module, piece.address);
    }
    let sampled = piece.time.by_address.keys().copied().collect::<Vec<_>>();
    // The rest of a function lies all over it, so its samples say more.
    let addresses = if piece.kind == Kind::OutsideLoops && !sampled.is_empty() {
        &sampled
    } else {
        &piece.instructions
    };
    let spread =
        addresses.iter().copied().step_by(addresses.len().div_ceil(MAX_INSTRUCTIONS).max(1));
    let Some(passage) = module.image.passage(&spread.collect::<Vec<_>>(), anchor) else {
        return (name, Place { file: None, line: None, ..place });
    };
    if let Some(inlined) = passage.function.as_ref().filter(|_| !passage.callers.is_empty()) {
        name = inlined.clone();
    }
    let caller = |frame: &eaves_binary::Frame| {
        let (function, file) =
            (frame.function.as_deref().unwrap_or("?"), frame.file.as_deref().unwrap_or("?"));
        let line = frame.line.map_or(String::new(), |line| format!(":{line}"));
        format!("{function} at {}{line}", file.rsplit('/').next().unwrap_or(file))
    };
    place.inlined_from = passage.callers.iter().map(caller).collect();
    if with_source {
        place.source = excerpt(&module.image, &passage, piece).unwrap_or_default();
    }
    (name, Place { file: Some(passage.file), line: Some(passage.line), ..place })
}

fn excerpt(image: &Image, passage: &Passage, piece: &Piece) -> Option<Vec<SourceLine>> {
    let path = Path::new(&passage.file);
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_SOURCE_BYTES)?;
    let text = eaves_text::decode_typed(&std::fs::read(path).ok()?);
    let mut shares: BTreeMap<u32, f64> = BTreeMap::new();
    for (&address, seconds) in &piece.time.by_address {
        if let Some(line) = passage.line_of(&image.frames(address)) {
            *shares.entry(line).or_default() += 100.0 * seconds / piece.time.sum.cpu_seconds;
        }
    }
    let inside = shares.iter().filter(|(line, _)| passage.lines.contains(line));
    let hottest = inside.max_by(|a, b| a.1.total_cmp(b.1)).map_or(passage.line, |(&line, _)| line);
    let last = passage
        .lines
        .end()
        .saturating_add(CONTEXT_LINES)
        .min(hottest.saturating_add(MAX_LINES - 8));
    let first =
        passage.lines.start().saturating_sub(CONTEXT_LINES).max(last.saturating_sub(MAX_LINES));
    let wanted = (1..)
        .zip(text.lines())
        .skip_while(|&(line, _)| line < first)
        .take_while(|&(line, _)| line <= last);
    let line = |(line, text): (u32, &str)| SourceLine {
        line,
        text: text.chars().take(MAX_COLUMNS).collect(),
        time_share: shares.get(&line).copied(),
    };
    Some(wanted.map(line).collect())
}
