//! Reads source lines from DWARF, and finds the span of source that a loop's instructions share.

use std::collections::BTreeMap;

use eaves_profile::SourceLocation;

use crate::names;
use crate::statements::LoopStatement;

/// Up to this share of a loop may be instructions that the compiler moved in from elsewhere.
const MAX_MOVED_SHARE: f64 = 0.15;
/// Lines further than this from the rest belong to such instructions.
const MAX_LINE_GAP: u32 = 12;
/// An OpenMP loop's branch may belong to its directive, up to this many lines above it.
const MAX_DIRECTIVE_LINES: u32 = 2;

/// The inline stack at an address, the outermost function first. The last frame has the
/// instruction's own line, and each other frame has the line of the call that was inlined.
pub fn frames(lines: &addr2line::Loader, address: u64) -> Vec<(SourceLocation, Option<u32>)> {
    let Ok(mut found) = lines.find_frames(address) else { return Vec::new() };
    let mut frames = Vec::new();
    while let Ok(Some(frame)) = found.next() {
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        let column = frame.location.as_ref().and_then(|it| it.column);
        frames.push((
            SourceLocation {
                function: name.map(|name| names::demangle(&name)),
                file: frame.location.as_ref().and_then(|it| it.file).map(str::to_owned),
                line: frame.location.and_then(|it| it.line).filter(|&line| line != 0),
            },
            column,
        ));
    }
    frames.reverse();
    frames
}

/// The lines of one source function that some instructions were compiled from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceSpan {
    pub function: Option<String>,
    pub file: String,
    /// The line that identifies the instructions, such as a loop's `for`.
    pub line: u32,
    pub lines: std::ops::RangeInclusive<u32>,
    /// The calls through which it was inlined, the outermost first.
    pub callers: Vec<SourceLocation>,
    /// The line of each instruction, and that of the anchor.
    instruction_lines: Vec<u32>,
    anchor_line: Option<u32>,
}

fn most_common<T: Ord>(items: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_iter().rev().max_by_key(|&(_, count)| count)
}

impl SourceSpan {
    /// Descends into an inlined function as long as nearly all instructions are in it. So a loop is
    /// found in the function that contains it, and not in an iterator or an intrinsic that it calls.
    /// A loop of the standard library is found at its call.
    pub(crate) fn of(stacks: &[Vec<SourceLocation>], anchor: &[SourceLocation]) -> Option<Self> {
        let mut inside: Vec<&[SourceLocation]> =
            stacks.iter().map(Vec::as_slice).filter(|it| !it.is_empty()).collect();
        let mut callers: Vec<SourceLocation> = Vec::new();
        while let Some(((call, _), count)) = most_common(
            inside.iter().filter_map(|stack| Some((&stack[0], &stack.get(1)?.function))),
        ) && count as f64 >= (1.0 - MAX_MOVED_SHARE) * inside.len() as f64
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
        let ((function, file), _) =
            most_common(here().map(|frame| (&frame.function, &frame.file)))?;
        let mut lines: Vec<u32> =
            here().filter(|it| it.file == *file).filter_map(|it| it.line).collect();
        lines.sort_unstable();
        let run = lines.chunk_by(|a, b| b - a <= MAX_LINE_GAP).max_by_key(|run| run.len())?;
        let main = run[0]..=run[run.len() - 1];
        let anchored =
            anchor.get(callers.len()).filter(|it| it.file == *file).and_then(|it| it.line);
        // A loop's own statement comes before its body, though perhaps long before.
        let line = anchored.filter(|line| line <= main.end()).unwrap_or(run[0]);
        Some(Self {
            function: function.clone(),
            file: file.clone()?,
            line,
            lines: line.min(run[0])..=*main.end(),
            callers,
            instruction_lines: lines,
            anchor_line: anchored,
        })
    }

    /// Moves a loop to the statement that it was compiled from, if one of these is. `inner` has the lines
    /// of the loops inside it. A loop without a statement, such as an array assignment, stays as it is.
    pub fn fit_to_statement(&mut self, statements: &[LoopStatement], inner: &[u32]) {
        let share = |statement: &LoopStatement| {
            let inside = self.instruction_lines.iter().filter(|it| statement.lines().contains(it));
            inside.count() as f64 / self.instruction_lines.len() as f64
        };
        let controls = |statement: &LoopStatement, line: u32| {
            let directives = statement.header.start().saturating_sub(MAX_DIRECTIVE_LINES);
            (directives..=*statement.header.end()).contains(&line) || statement.last_line == line
        };
        let innermost =
            |test: &dyn Fn(&LoopStatement) -> bool| statements.iter().rfind(|it| test(it));
        let anchored = self.anchor_line.and_then(|anchor| {
            let below = anchor + 1..=anchor.saturating_add(MAX_DIRECTIVE_LINES);
            let is_below =
                |it: &&LoopStatement| below.contains(it.header.start()) && share(it) > 0.5;
            innermost(&|it| it.header.contains(&anchor)).or(statements.iter().find(is_below))
        });
        let enclosing = || {
            let encloses = |it: &LoopStatement, line: &u32| {
                it.lines().contains(line) && line != it.header.start()
            };
            let found = innermost(&|it| {
                share(it) >= 1.0 - MAX_MOVED_SHARE && inner.iter().all(|line| encloses(it, line))
            })?;
            let mut inside = self.instruction_lines.iter().filter(|it| found.lines().contains(it));
            let first = inside.next()?;
            let extent = inside.next_back().unwrap_or(first) - first + 1;
            let is_most_of_it = found.lines().count() as u32 <= 2 * extent + 4;
            let is_controlled = self.instruction_lines.iter().any(|&line| controls(found, line));
            (is_most_of_it || is_controlled).then_some(found)
        };
        if let Some(statement) = anchored.or_else(enclosing) {
            (self.line, self.lines) = (*statement.header.start(), statement.lines());
        }
    }

    /// The line of this span that an instruction with these frames belongs to.
    pub fn line_of(&self, frames: &[SourceLocation]) -> Option<u32> {
        frames.get(self.callers.len()).filter(|frame| frame.file.as_ref() == Some(&self.file))?.line
    }
}
