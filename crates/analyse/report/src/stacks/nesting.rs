//! Decides which loop nest of the source each piece of machine code belongs to.

use std::collections::HashMap;

use eaves_profile::{Code, CodeKind, FrameKind, Module, Profile, SourceRange};

use super::counted::CountedPath;
use crate::frames::Frames;
use crate::place;
use crate::totals::Totals;

/// Samples cannot separate a loop or a call of fewer instructions from the code around it, because a core
/// has several hundred in flight.
const SHORT_INSTRUCTIONS: f64 = 2000.0;
/// Below this many, even its own ceilings are meaningless.
const BLURRED_INSTRUCTIONS: f64 = 500.0;
/// Code with this share of some other code's time is nearly all of it.
pub const NEARLY_ALL: f64 = 0.9;
/// Chance decides how fewer samples than this divide among a loop's parts.
const MIN_SAMPLES: f64 = 200.0;
/// A loop with less of its parent's time does not keep its sibling from continuing the nest.
const NEGLIGIBLE: f64 = 0.02;
/// The code outside a function's loops joins a nest whose lines have this share of its time.
const MOSTLY: f64 = 0.6;

pub struct Nesting<'a> {
    profile: &'a Profile,
    /// The code that each one joins, or itself.
    joins: Vec<usize>,
    /// Each code's time, with its inner loops and all that they call.
    inclusive: Vec<f64>,
    /// Each code's samples and instructions, with its inner loops.
    samples: Vec<f64>,
    instructions: Vec<f64>,
    function_seconds: Vec<f64>,
    has_loops: Vec<bool>,
}

fn is_short(code: &Code, instructions: f64) -> bool {
    code.entry.is_some_and(|entry| entry.instructions < instructions)
}

fn is_written_beside(a: &Option<SourceRange>, b: &Option<SourceRange>) -> bool {
    let context = |it: &'_ SourceRange| (it.file.clone(), it.inlined_from.clone());
    a.as_ref().map(context) == b.as_ref().map(context)
}

impl<'a> Nesting<'a> {
    pub fn new(frames: &Frames<'a>, paths: &[CountedPath], totals: &Totals) -> Self {
        let profile = frames.profile;
        let mut nesting = Self {
            profile,
            joins: Vec::from_iter(0..profile.code.len()),
            inclusive: inclusive_seconds(frames, paths, totals),
            samples: with_inner_loops(
                &profile.code,
                totals.code.iter().map(|it| it.sum.samples as f64).collect(),
            ),
            instructions: with_inner_loops(
                &profile.code,
                profile.code.iter().map(|it| it.counts.instructions).collect(),
            ),
            function_seconds: totals.functions.iter().map(|it| it.time.sum.cpu_seconds).collect(),
            has_loops: vec![false; profile.functions.len()],
        };
        let mut siblings: HashMap<(usize, Option<usize>), Vec<usize>> = HashMap::new();
        for (index, code) in profile.code.iter().enumerate().filter(|(_, code)| code.kind.is_loop())
        {
            let Some(function) = code.function else { continue };
            nesting.has_loops[function] = true;
            siblings.entry((function, code.parent)).or_default().push(index);
        }
        for (&(_, parent), loops) in &mut siblings {
            loops.sort_by(|&a, &b| nesting.inclusive[b].total_cmp(&nesting.inclusive[a]));
            nesting.join_siblings(parent, loops);
        }
        for (index, code) in
            profile.code.iter().enumerate().filter(|(_, code)| code.kind == CodeKind::OutsideLoops)
        {
            let loops = code.function.and_then(|function| siblings.get(&(function, None)));
            nesting.joins[index] =
                loops.and_then(|loops| nesting.loop_of_rest(index, loops)).unwrap_or(index);
        }
        nesting.join_copies();
        nesting
    }

    /// The statement that a loop was compiled from. A perf map gives only its function's.
    fn statement(&self, code: usize) -> Option<(&'a str, u32)> {
        let Code { source, function, .. } = &self.profile.code[code];
        let function = (*function)?;
        let is_generated = place::module_of(self.profile, function).path == Module::GENERATED;
        source
            .as_ref()
            .filter(|it| {
                !is_generated || Some(it.line) != self.profile.functions[function].source.line
            })
            .map(|it| (&it.file[..], it.line))
    }

    /// `loops` have the same parent, and the hottest is first.
    fn join_siblings(&mut self, parent: Option<usize>, loops: &[usize]) {
        let code = &self.profile.code;
        // A vector loop, its remainder and its other versions have one statement.
        let mut groups: Vec<(usize, f64)> = Vec::new();
        for &own in loops {
            let is_copy = |first: usize| match (self.statement(first), self.statement(own)) {
                (None, None) => {
                    parent.is_none()
                        && is_short(&code[own], SHORT_INSTRUCTIONS)
                        && self.inclusive[own] < self.inclusive[first]
                }
                (first, own) => first == own,
            };
            match groups.iter_mut().find(|(first, _)| is_copy(*first)) {
                Some((first, seconds)) => {
                    (self.joins[own], *seconds) = (*first, *seconds + self.inclusive[own])
                }
                None => groups.push((own, self.inclusive[own])),
            }
        }
        let Some(parent) = parent else { return };
        let all = self.inclusive[parent];
        let is_long = |&&(first, seconds): &&(usize, f64)| {
            !is_short(&code[first], SHORT_INSTRUCTIONS) && seconds > NEGLIGIBLE * all
        };
        let long_groups = groups.iter().filter(is_long).count();
        for &(first, seconds) in &groups {
            let is_beside = is_written_beside(&code[first].source, &code[parent].source);
            let is_nearly_all = seconds >= NEARLY_ALL * all
                || self.samples[parent] < MIN_SAMPLES
                    && self.instructions[first] > NEARLY_ALL * self.instructions[parent];
            let joins = match is_short(&code[first], SHORT_INSTRUCTIONS) {
                _ if self.statement(first).is_some()
                    && self.statement(first) == self.statement(parent) =>
                {
                    true
                }
                true => is_beside || !is_nearly_all,
                false => is_beside && is_nearly_all && long_groups <= 1,
            };
            self.joins[first] = if joins { parent } else { first };
        }
    }

    /// The loop whose peeled and unrolled copies make up a function's code outside loops.
    fn loop_of_rest(&self, rest: usize, loops: &[usize]) -> Option<usize> {
        let Some(source) =
            self.profile.code[rest].source.as_ref().filter(|_| self.statement(loops[0]).is_some())
        else {
            let all: f64 = loops.iter().map(|&it| self.inclusive[it]).sum();
            return Some(loops[0]).filter(|&hottest| {
                self.inclusive[hottest] > MOSTLY * (all + self.inclusive[rest])
            });
        };
        let all: f64 = source.lines.values().map(|it| it.cpu_seconds).sum();
        loops.iter().copied().find(|&index| {
            let own = self.profile.code[index].source.as_ref().filter(|it| it.file == source.file);
            own.is_some_and(|own| {
                source.lines.range(own.span.clone()).map(|(_, it)| it.cpu_seconds).sum::<f64>()
                    > MOSTLY * all
            })
        })
    }

    /// Joins the nests of one statement that was compiled several times, as by inlining or as a template.
    fn join_copies(&mut self) {
        let is_root =
            |&index: &usize| self.joins[index] == index && self.profile.code[index].kind.is_loop();
        let mut roots: Vec<usize> = (0..self.joins.len()).filter(is_root).collect();
        roots.sort_by(|&a, &b| self.inclusive[b].total_cmp(&self.inclusive[a]));
        let mut first = HashMap::new();
        for root in roots {
            // Several instances of a library's generic loop do different things.
            let is_own = self.profile.code[root]
                .function
                .is_some_and(|it| !self.profile.functions[it].source.is_in_library());
            if let Some(statement) = self.statement(root).filter(|_| is_own) {
                self.joins[root] = *first.entry(statement).or_insert(root);
            }
        }
    }

    /// The outermost code of the nest that some code is in.
    pub fn root(&self, mut code: usize) -> usize {
        // Copies of nests can join each other in a circle, which this leaves at its lowest index.
        let mut seen = Vec::new();
        while !seen.contains(&code) {
            seen.push(code);
            code = self.joins[code];
        }
        seen.into_iter().skip_while(|&it| it != code).min().unwrap_or(code)
    }

    /// The nest whose loop has called a stack's innermost function, if only short calls lie in between.
    pub fn calling_nest(&self, frames: &Frames<'_>, stack: Option<usize>) -> Option<usize> {
        let all = frames.stacks.frames_of(stack).map(|it| &frames.stacks.frames[it]);
        let mut compiled = all.filter(|frame| frame.kind != FrameKind::Inlined);
        let leaf = compiled.next()?.function?;
        let mut callee = leaf;
        let caller = loop {
            self.profile.functions[callee]
                .instructions_per_call
                .filter(|&it| it < SHORT_INSTRUCTIONS)?;
            let frame = compiled.next()?;
            match frame.code.filter(|&code| self.profile.code[code].kind.is_loop()) {
                Some(code) => break code,
                None => callee = frame.function?,
            }
        };
        // A kernel in a loop that only repeats it is timed well enough, and has the better name.
        let is_kernel = self.has_loops[leaf]
            && self.function_seconds[leaf] >= NEARLY_ALL * self.inclusive[caller];
        (!is_kernel).then(|| self.root(caller))
    }

    /// Marks the loops that samples cannot tell from their parents, and those parents.
    pub fn blurred(&self) -> Vec<bool> {
        let mut blurred = vec![false; self.joins.len()];
        for (index, code) in self
            .profile
            .code
            .iter()
            .enumerate()
            .filter(|(_, it)| is_short(it, BLURRED_INSTRUCTIONS))
        {
            blurred[index] = true;
            let has_weight = |&parent: &usize| {
                self.inclusive[index] > (1.0 - NEARLY_ALL) * self.inclusive[parent]
            };
            code.parent.filter(has_weight).into_iter().for_each(|parent| blurred[parent] = true);
        }
        blurred
    }
}

fn inclusive_seconds(frames: &Frames<'_>, paths: &[CountedPath], totals: &Totals) -> Vec<f64> {
    let code = &frames.profile.code;
    let mut seconds: Vec<f64> = totals.code.iter().map(|time| time.sum.cpu_seconds).collect();
    for CountedPath { path, seconds: own, .. } in paths.iter().filter(|it| it.path.work.is_some()) {
        let all = frames.stacks.frames_of(path.stack).map(|it| &frames.stacks.frames[it]);
        let mut callers: Vec<usize> = all
            .filter(|it| it.kind == FrameKind::Compiled)
            .skip(1)
            .filter_map(|it| it.code)
            .collect();
        callers.sort_unstable();
        callers.dedup();
        callers.into_iter().for_each(|caller| seconds[caller] += own);
    }
    with_inner_loops(code, seconds)
}

fn with_inner_loops(code: &[Code], mut amounts: Vec<f64>) -> Vec<f64> {
    for (index, code) in code.iter().enumerate().rev() {
        code.parent.into_iter().for_each(|parent| amounts[parent] += amounts[index]);
    }
    amounts
}
