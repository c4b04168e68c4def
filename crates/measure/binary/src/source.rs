//! Source lines from DWARF, and the passage that a loop's instructions have in common.

use std::collections::BTreeMap;

use crate::names;

/// Instructions that the compiler moved into a loop from elsewhere may be this share of it.
const STRAYS: f64 = 0.15;
/// Lines further than this from the rest belong to such instructions.
const LARGEST_GAP: u32 = 12;

/// A line in a function: the instruction's own, or that of the call that was inlined.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Frame {
    /// Whether it is in the source of a language's own library.
    fn is_in_library(&self) -> bool {
        let parts = ["/include/c++/", "/rustc/", "/rustlib/src/"];
        self.file.as_ref().is_some_and(|file| parts.iter().any(|part| file.contains(part)))
    }
}

pub fn frames(lines: &addr2line::Loader, address: u64) -> Vec<Frame> {
    let Ok(mut found) = lines.find_frames(address) else { return Vec::new() };
    let mut frames = Vec::new();
    while let Ok(Some(frame)) = found.next() {
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        frames.push(Frame {
            function: name.map(|name| names::readable(&name)),
            file: frame.location.as_ref().and_then(|it| it.file).map(str::to_owned),
            line: frame.location.and_then(|it| it.line).filter(|&line| line != 0),
        });
    }
    frames.reverse();
    frames
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Passage {
    pub function: Option<String>,
    pub file: String,
    pub line: u32,
    pub lines: std::ops::RangeInclusive<u32>,
    /// The calls through which it was inlined, the outermost first.
    pub callers: Vec<Frame>,
}

fn commonest<T: Ord>(items: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_iter().rev().max_by_key(|&(_, count)| count)
}

impl Passage {
    /// Goes down into an inlined function while nearly all instructions are in it. So a loop is
    /// found in the function that has it, and not in an iterator or an intrinsic that it calls.
    /// A loop of the standard library is found at its call.
    pub(crate) fn of(stacks: &[Vec<Frame>], anchor: &[Frame]) -> Option<Self> {
        let mut inside: Vec<&[Frame]> =
            stacks.iter().map(Vec::as_slice).filter(|it| !it.is_empty()).collect();
        let mut callers: Vec<Frame> = Vec::new();
        while let Some(((call, _), count)) =
            commonest(inside.iter().filter_map(|stack| Some((&stack[0], &stack.get(1)?.function))))
            && count as f64 >= (1.0 - STRAYS) * inside.len() as f64
            && anchor.get(callers.len()) == Some(call)
            && anchor.len() > callers.len() + 1
            && (call.is_in_library() || !anchor[callers.len() + 1].is_in_library())
        {
            inside = inside
                .iter()
                .filter(|it| it.len() > 1 && it[0] == *call)
                .map(|it| &it[1..])
                .collect();
            callers.push(call.clone());
        }
        let here = || inside.iter().map(|stack| &stack[0]).filter(|frame| frame.line.is_some());
        let ((function, file), _) = commonest(here().map(|frame| (&frame.function, &frame.file)))?;
        let mut lines: Vec<u32> =
            here().filter(|it| it.file == *file).filter_map(|it| it.line).collect();
        lines.sort_unstable();
        let run = lines.chunk_by(|a, b| b - a <= LARGEST_GAP).max_by_key(|run| run.len())?;
        let lines = run[0]..=run[run.len() - 1];
        let anchored =
            anchor.get(callers.len()).filter(|it| it.file == *file).and_then(|it| it.line);
        let line = anchored.filter(|line| lines.contains(line)).unwrap_or(run[0]);
        Some(Self { function: function.clone(), file: file.clone()?, line, lines, callers })
    }

    /// The line of this passage that an instruction with these frames belongs to.
    pub fn line_of(&self, frames: &[Frame]) -> Option<u32> {
        frames.get(self.callers.len()).filter(|frame| frame.file.as_ref() == Some(&self.file))?.line
    }
}
